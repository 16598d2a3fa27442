//! Where things lie in a node's one segment. The segment is sparse: a page costs memory only once
//! it is touched.

use super::ring::MOST_CELLS;
use crate::transport::LANES;

pub const LINE: usize = 64;
const PAGE: usize = 4096;
/// The most CPUs that are told apart.
pub const CPU_BITS: usize = 4096;
/// A sender's space for payloads, to all peers.
pub const POOL: usize = 1 << 20;
/// A pair's own space for payloads, used while a slow third process holds up the pool.
pub const SPILL: usize = 32 << 10;
/// Space for a stretch of one message, which belongs to whoever read it last. It has a page to spare.
pub const SHUTTLE: usize = 256 << 10;
/// How many a sender starts with.
pub const SHUTTLES: usize = 4;
/// One member's part of a communicator's board.
pub const PANEL: usize = 1 << 20;
const PANELS_PER_PROCESS: usize = 32;

/// Equal items side by side.
#[derive(Clone, Copy)]
pub struct Region {
    start: usize,
    stride: usize,
    pub count: usize,
}

impl Region {
    #[inline(always)]
    pub fn offset(&self, index: usize) -> usize {
        assert!(index < self.count);
        self.start + index * self.stride
    }
}

pub struct Layout {
    pub processes: usize,
    pub cells_per_ring: usize,
    /// How many CPUs the processes may use between them, and which.
    pub cpu_count: Region,
    pub cpu_words: Region,
    pub seats: Region,
    /// How many processes have attached, and then the representation of each.
    pub roll: Region,
    pub doorbells: Region,
    pub panel_claims: Region,
    /// Per receiver and lane: a count, and then the senders in order of first contact.
    pub sender_lists: Region,
    /// These three are per lane, receiver and sender.
    pub positions: Region,
    pub rings: Region,
    pub spills: Region,
    pub pools: Region,
    pub panels: Region,
    pub shuttles: Region,
    pub size: usize,
}

impl Layout {
    pub fn new(processes: usize) -> Self {
        // Rings shrink as processes multiply, to bound the memory that one process touches.
        let cells_per_ring = (16384 / processes.next_power_of_two()).clamp(PAGE / LINE, 256);
        assert!(cells_per_ring <= MOST_CELLS);
        let (ends, panels) = (LANES * processes, PANELS_PER_PROCESS * processes);
        let mut size = 0usize;
        let mut region = |stride: usize, count: usize| {
            let start = size.next_multiple_of(if stride < PAGE { 2 * LINE } else { PAGE });
            size = start + stride * count;
            Region { start, stride, count }
        };
        Self {
            processes,
            cells_per_ring,
            cpu_count: region(4, 1),
            cpu_words: region(8, CPU_BITS / 64),
            roll: region(4, 1 + processes),
            doorbells: region(4, processes),
            seats: region(4, CPU_BITS),
            panel_claims: region(4, panels),
            sender_lists: region((4 * (1 + processes)).next_multiple_of(LINE), ends),
            positions: region(2 * LINE, ends * processes),
            rings: region(cells_per_ring * LINE, ends * processes),
            spills: region(SPILL, ends * processes),
            pools: region(POOL, ends),
            panels: region(PANEL, panels),
            shuttles: region(SHUTTLE + PAGE, SHUTTLES * ends),
            size,
        }
    }

    /// The index of what the member at `place` has one of per lane.
    pub fn end(&self, lane: usize, place: usize) -> usize {
        lane * self.processes + place
    }

    pub fn pair(&self, lane: usize, sender: usize, receiver: usize) -> usize {
        self.end(lane, receiver) * self.processes + sender
    }
}
