//! Copying within device memory by way of the host, which takes only the copy engines.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::copy::Way;
use super::device::{Device, Queue};
use super::driver::{Handle, driver, event};
use super::{Gpu, Move};
use crate::error::Result;

/// The pinned memory that copies bounce off. Only our stream touches it.
pub(super) struct Wall {
    address: usize,
    /// Follows the latest copy to it.
    reached: Handle,
}

/// How far all bounces have come.
#[derive(Clone, Copy)]
pub enum Stage {
    Reading,
    Writing,
    Done,
}

impl Wall {
    pub const BYTES: usize = 2 << 20;

    pub fn at(address: usize) -> Result<Self> {
        Ok(Self { address, reached: event()? })
    }

    /// # Safety
    /// As for [`Gpu::start_bounce`].
    unsafe fn bounce(
        &self,
        queue: &mut Queue,
        len: usize,
        [from, to]: [impl Iterator<Item = Move>; 2],
    ) -> Result {
        // SAFETY: passed on from the caller. The event and the stream are ours.
        unsafe {
            queue.start(Way::ToHost, from)?;
            let due = Instant::now() + head_start(len);
            driver().record_event(self.reached, queue.stream)?;
            while Instant::now() < due {}
            queue.start(Way::FromHost, to.map(Move::reversed))
        }
    }
}

/// An engine that finds the other still busy looks again only after 9 µs. So the first half of a
/// bounce gets the time that it takes on PCIe 5, as far as that is worth waiting for.
fn head_start(len: usize) -> Duration {
    const BYTES_PER_NANOSECOND: usize = 50;
    Duration::from_nanos((len.min(256 << 10) / BYTES_PER_NANOSECOND) as u64)
}

impl Gpu {
    /// Starts on `len` bytes. `ends` are like `gather` for [`Self::download`], the source's first.
    ///
    /// # Safety
    /// The moves may read the one's memory and write the other's, until those stages are over.
    pub unsafe fn start_bounce<I: Iterator<Item = Move>>(
        self,
        len: usize,
        ends: [impl Fn(Range<usize>, usize) -> I; 2],
    ) -> Result {
        self.with(|Device { queue, wall, .. }| {
            let started = (0..len).step_by(Wall::BYTES).try_for_each(|start| {
                let piece = start..len.min(start + Wall::BYTES);
                let moves = ends.each_ref().map(|gather| gather(piece.clone(), wall.address));
                // SAFETY: passed on from the caller.
                unsafe { wall.bounce(queue, piece.len(), moves) }
            });
            started.inspect_err(|_| _ = queue.finish())
        })
    }

    pub fn bounce_stage(self) -> Result<Stage> {
        // SAFETY: the event and the stream are ours.
        self.with(|Device { queue, wall, .. }| unsafe {
            Ok(match driver().has_happened(wall.reached)? {
                false => Stage::Reading,
                true if driver().is_idle(queue.stream)? => Stage::Done,
                true => Stage::Writing,
            })
        })
    }

    pub fn finish_bounces(self) -> Result {
        self.with(|device| device.queue.finish())
    }
}
