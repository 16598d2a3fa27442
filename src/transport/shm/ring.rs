//! A queue of cache lines from one writer to one reader.
//!
//! Each line carries its own flag, so a small message moves one line. The writer reads the
//! reader's position only when it seems to be out of room.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::primitives::{AtomicU32, AtomicU64, UnsafeCell};

/// The flag holds the low bits of the line's position, and above them a number of the writer's.
const POSITION_BITS: u32 = 12;
pub const MOST_CELLS: usize = 1 << (POSITION_BITS - 1);

#[repr(C, align(64))]
pub struct Cell<Body> {
    pub flag: AtomicU32,
    pub body: UnsafeCell<Body>,
}

/// Zeroed memory is an empty ring. The number of cells is a power of two, up to [`MOST_CELLS`].
pub struct Ring<Body: 'static> {
    pub cells: &'static [Cell<Body>],
    pub consumed: &'static AtomicU64,
}

// SAFETY: a body belongs to the writer until its flag is set, and then to the reader.
unsafe impl<Body: Send> Send for Ring<Body> {}

impl<Body> Ring<Body> {
    #[inline(always)]
    fn cell(&self, position: u64) -> &Cell<Body> {
        // SAFETY: the number of cells is a power of two.
        unsafe { self.cells.get_unchecked(position as usize & (self.cells.len() - 1)) }
    }
}

#[inline(always)]
fn low_bits(position: u64) -> u32 {
    position as u32 % (1 << POSITION_BITS)
}

pub struct Writer<Body: 'static> {
    ring: Ring<Body>,
    written: u64,
    known_consumed: u64,
}

impl<Body> Writer<Body> {
    /// # Safety
    /// The ring is empty and gets no other writer.
    pub unsafe fn new(ring: Ring<Body>) -> Self {
        assert!(ring.cells.len().is_power_of_two());
        Self { ring, written: 0, known_consumed: 0 }
    }

    #[inline(always)]
    pub fn written(&self) -> u64 {
        self.written
    }

    /// The cell that is written after `count` others.
    #[inline(always)]
    pub fn ahead(&self, count: u64) -> *const Cell<Body> {
        self.ring.cell(self.written + count)
    }

    /// Whether the reader is done with the first `count` cells.
    #[inline(always)]
    pub fn has_consumed(&mut self, count: u64) -> bool {
        if self.known_consumed < count {
            self.known_consumed = self.ring.consumed.load(Acquire);
        }
        self.known_consumed >= count
    }

    #[inline(always)]
    pub fn has_room(&mut self) -> bool {
        let cells = self.ring.cells.len() as u64;
        self.written < self.known_consumed + cells || self.has_consumed(self.written + 1 - cells)
    }

    /// The next cell's body, if there is room.
    #[inline(always)]
    pub fn draft(&mut self) -> Option<&mut Body> {
        // SAFETY: the reader is done with this cell.
        self.has_room()
            .then(|| self.ring.cell(self.written).body.with_mut(|body| unsafe { &mut *body }))
    }

    /// Publishes the [`Self::draft`], with a `number` below 2^20.
    #[inline(always)]
    pub fn publish(&mut self, number: u32) {
        let flag = number << POSITION_BITS | low_bits(self.written + 1);
        self.ring.cell(self.written).flag.store(flag, Release);
        self.written += 1;
    }
}

pub struct Reader<Body: 'static> {
    ring: Ring<Body>,
    consumed: u64,
}

impl<Body> Reader<Body> {
    /// # Safety
    /// The ring has had no reader and gets no other.
    pub unsafe fn new(ring: Ring<Body>) -> Self {
        assert!(ring.cells.len().is_power_of_two());
        Self { ring, consumed: 0 }
    }

    /// The cell after the next.
    #[inline(always)]
    pub fn following(&self) -> *const Cell<Body> {
        self.ring.cell(self.consumed + 1)
    }

    /// The next cell and its number, if it is there.
    #[inline(always)]
    pub fn peek(&self) -> Option<(u32, &Body)> {
        let cell = self.ring.cell(self.consumed);
        let flag = cell.flag.load(Acquire);
        // SAFETY: the writer leaves a published cell alone until it is consumed.
        let read = || (flag >> POSITION_BITS, cell.body.with(|body| unsafe { &*body }));
        (low_bits(flag.into()) == low_bits(self.consumed + 1)).then(read)
    }

    /// Gives back the cell that [`Self::peek`] has shown.
    #[inline(always)]
    pub fn consume(&mut self) {
        self.consumed += 1;
        self.ring.consumed.store(self.consumed, Release);
    }
}
