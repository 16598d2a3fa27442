//! Transports move frames between processes, in order. They know nothing of tags or datatypes.

mod arena;
mod census;
mod directory;
mod pipe;
mod router;
pub mod shm;
pub mod socket;
pub mod verbs;

use std::ops::Range;

pub use arena::Arena;
pub use census::{are_like_us, note_representation, representation};
pub use directory::{Identity, any_foreign, is_foreign, job_size, job_spans_nodes, node_of, start};
pub use router::Router;

/// A process's rank in our job, or a higher number for one of another. Messages carry an
/// [`Identity`] instead.
pub type Process = u32;

/// Threads on different lanes share no rings, queues or locks.
pub const LANES: usize = 4;
/// One more, without rings, that windows use between nodes.
pub const SERVICE_LANE: usize = LANES;

/// The part of a frame that the protocols above define.
pub type HeaderBytes = [u8; 28];

/// The rest of a message.
pub struct Part {
    pub bytes: Range<usize>,
    /// Where the message starts in memory. Copies are fastest between addresses that are alike.
    pub address: usize,
}

impl Part {
    #[inline(always)]
    pub fn whole(len: usize) -> Self {
        Self { bytes: 0..len, address: 0 }
    }
}

/// One lane's connections to every process.
pub trait Transport {
    /// A part up to this size always travels in one frame.
    const WHOLE: usize;
    /// Whether every frame is as a sound peer sent it.
    const IS_TRUSTED: bool;

    /// Sends a frame with the first bytes of `part`. `fill` writes
    /// them, and their number is returned. `None` means that there is no room now.
    fn send(
        &mut self,
        peer: Process,
        header: &HeaderBytes,
        part: Part,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<usize>;

    /// The header and payload of the next frame from `peer`, if it has arrived.
    fn peek(&self, peer: Process) -> Option<(&HeaderBytes, &[u8])>;

    /// Looks for a frame from `peer` up to `glances` times, in the tightest loop there is, if
    /// frames show by themselves.
    fn linger(&self, _peer: Process, _glances: usize) {}

    /// Lets go of the frame that [`Self::peek`] has shown.
    fn consume(&mut self, peer: Process);

    /// Gives up on a peer whose next frame makes no sense.
    fn reject(&mut self, _peer: Process) {}

    /// The processes that have sent anything, in the order of their first frames. Frames show only
    /// once their sender has been listed.
    fn sender(&mut self, index: usize) -> Option<Process>;
}
