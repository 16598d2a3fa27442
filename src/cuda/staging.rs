//! The pinned slots through which data passes between the host and a GPU.
//!
//! Slots are taken in turn, and nobody owns one: data that was read ahead and has lost its slot is
//! read again. So any number of transfers share a few slots, and none waits for another.

use std::num::NonZeroU32;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::copy::Way;
use super::device::{Device, Queue};
use super::driver::{Handle, driver, event};
use super::{Gpu, Move};
use crate::error::Result;

const SLOTS: usize = 16;
const SLOT_BYTES: usize = 256 << 10;
const SLOTS_AHEAD: usize = 2;

/// Names one trip through a buffer from start to end, during which nobody else touches it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pass(NonZeroU32);

impl Pass {
    pub fn fresh() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self(NonZeroU32::MIN.saturating_add(COUNT.fetch_add(1, Relaxed)))
    }
}

pub(super) struct Pool {
    slots: Vec<Slot>,
    next: usize,
}

struct Slot {
    address: usize,
    /// Follows the last copy that used the slot.
    event: Handle,
    is_busy: bool,
    /// The pass for which it has been filled, and from which offset.
    holds: Option<(Pass, usize)>,
}

impl Pool {
    pub const BYTES: usize = SLOTS * SLOT_BYTES;

    pub fn at(memory: usize) -> Result<Self> {
        let slot = |index| {
            Ok(Slot {
                address: memory + index * SLOT_BYTES,
                event: event()?,
                is_busy: false,
                holds: None,
            })
        };
        Ok(Self { slots: (0..SLOTS).map(slot).collect::<Result<_>>()?, next: 0 })
    }

    fn take(&mut self) -> Result<&mut Slot> {
        self.next = (self.next + 1) % SLOTS;
        let slot = &mut self.slots[self.next];
        slot.holds = None;
        slot.wait().map(|_| slot)
    }

    fn find(&mut self, pass: Pass, start: usize) -> Option<&mut Slot> {
        self.slots.iter_mut().find(|slot| slot.holds == Some((pass, start)))
    }
}

impl Slot {
    fn wait(&mut self) -> Result<*mut u8> {
        if self.is_busy {
            // SAFETY: the event is ours.
            unsafe { driver().synchronize_event(self.event)? };
            self.is_busy = false;
        }
        Ok(with_exposed_provenance_mut(self.address))
    }

    /// Keeps the slot until what has been started is done.
    fn occupy(&mut self, queue: &Queue) -> Result {
        self.is_busy = true;
        // SAFETY: the event and the stream are ours.
        unsafe { driver().record_event(self.event, queue.stream) }
    }
}

/// Pinned memory from which a kernel reads what the host gives it.
pub(super) struct Operand(pub usize);

impl Operand {
    pub const BYTES: usize = 32 << 10;
}

impl Gpu {
    /// Runs `work` with the address of a copy of `data`, of at most 32 KiB, that kernels reach.
    pub fn showing<T>(self, data: &[u8], work: impl FnOnce(usize) -> T) -> T {
        assert!(data.len() <= Operand::BYTES);
        let operand = self.context().operand.lock().unwrap();
        // SAFETY: there is room, and the lock makes it ours.
        unsafe { data.as_ptr().copy_to(with_exposed_provenance_mut(operand.0), data.len()) };
        work(operand.0)
    }

    /// Fills `out` from a stream's byte `offset` on, and reads ahead up to the length of a `pass`.
    /// `gather` gives the moves that pack a range of the stream at an address.
    ///
    /// # Safety
    /// The moves may read their memory.
    pub unsafe fn download<I: Iterator<Item = Move>>(
        self,
        pass: Option<(Pass, usize)>,
        mut offset: usize,
        out: &mut [u8],
        gather: impl Fn(Range<usize>, usize) -> I,
    ) -> Result {
        let (pass, whole) = match pass {
            Some((pass, len)) => (pass, 0..len),
            None => (Pass::fresh(), offset..offset + out.len()),
        };
        self.with(|Device { queue, pool, .. }| {
            let mut out = out;
            while !out.is_empty() {
                let skip = (offset - whole.start) % SLOT_BYTES;
                let starts = (offset - skip..whole.end).step_by(SLOT_BYTES);
                for start in starts.take(1 + SLOTS_AHEAD) {
                    if pool.find(pass, start).is_none() {
                        let slot = pool.take()?;
                        let moves = gather(start..whole.end.min(start + SLOT_BYTES), slot.address);
                        // SAFETY: passed on from the caller.
                        unsafe { queue.start(Way::ToHost, moves) }.and(slot.occupy(queue))?;
                        slot.holds = Some((pass, start));
                    }
                }
                // Reading ahead may just have taken the slot that we need.
                let Some(slot) = pool.find(pass, offset - skip) else { continue };
                let len = out.len().min(SLOT_BYTES - skip);
                // SAFETY: the slot holds these bytes once its copy is done.
                unsafe { slot.wait()?.add(skip).copy_to_nonoverlapping(out.as_mut_ptr(), len) };
                (offset, out) = (offset + len, &mut out[len..]);
            }
            Ok(())
        })
    }

    /// Stores `data` from a stream's byte `offset` on. It is sure to have arrived, with all that
    /// went before, only if `is_last`. `gather` is as for [`Self::download`].
    ///
    /// # Safety
    /// The moves may write their memory.
    pub unsafe fn upload<I: Iterator<Item = Move>>(
        self,
        offset: usize,
        data: &[u8],
        is_last: bool,
        gather: impl Fn(Range<usize>, usize) -> I,
    ) -> Result {
        self.with(|Device { queue, pool, .. }| {
            for (piece, start) in data.chunks(SLOT_BYTES).zip((offset..).step_by(SLOT_BYTES)) {
                let slot = pool.take()?;
                let moves = gather(start..start + piece.len(), slot.address).map(Move::reversed);
                // SAFETY: the slot is idle and has room. The rest is passed on from the caller.
                unsafe {
                    with_exposed_provenance_mut::<u8>(slot.address)
                        .copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                    queue.start(Way::FromHost, moves)?;
                }
                if !is_last || data.len() > SLOT_BYTES {
                    slot.occupy(queue)?;
                }
            }
            if is_last { queue.finish() } else { Ok(()) }
        })
    }
}
