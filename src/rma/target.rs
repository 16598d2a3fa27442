//! One rank's part of a window, and the operations on it.
//!
//! A *place* is a buffer at an address from [`Target::locate`], which may be another process's.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::Operation;
use super::access::Access;
use super::epoch::DEFERRED;
use super::far::{Far, Outstanding};
use super::ledger::Completion;
use super::near::Near;
use super::order::PIECE;
use super::segment::Part;
use crate::datatype::{Buffer, Datatype, Representation, Run};
use crate::error::Result;
use crate::{ensure, fail};

pub struct Target {
    pub(super) rank: usize,
    /// An address in this process if the target is mapped, and otherwise in its own.
    pub(super) base: usize,
    pub size: usize,
    pub unit: usize,
    pub(super) is_dynamic: bool,
    pub(super) reach: Reach,
    /// Our own access epoch to it; see [`super::epoch`].
    pub(super) access: AtomicU8,
}

pub(super) enum Reach {
    Mapped(Part),
    Near(Box<Near>),
    Far(Far),
}

impl Target {
    /// Where loads and stores reach it, if they do.
    pub fn address(&self) -> Option<*mut u8> {
        matches!(self.reach, Reach::Mapped(_)).then(|| with_exposed_provenance_mut(self.base))
    }

    /// `None` if it is far.
    pub(super) fn part(&self) -> Option<&Part> {
        match &self.reach {
            Reach::Mapped(part) => Some(part),
            Reach::Near(near) => Some(&near.part),
            Reach::Far(_) => None,
        }
    }

    #[inline(always)]
    pub(super) fn far(&self) -> Option<&Far> {
        if let Reach::Far(far) = &self.reach { Some(far) } else { None }
    }

    #[inline(always)]
    pub fn representation(&self) -> Representation {
        self.far().map_or(Representation::NATIVE, |far| far.representation)
    }

    /// The answers that are still to come from it.
    #[inline(always)]
    pub fn unanswered(&self) -> Option<Outstanding> {
        self.far().map(|far| far.outstanding(Completion::Local))
    }

    /// Checks that `count` items at `displacement` lie within the window, and gives their address.
    #[inline(always)]
    pub fn locate(&self, displacement: i64, count: usize, datatype: &Datatype) -> Result<*mut u8> {
        let Some(len) = count.checked_mul(datatype.size()).filter(|&len| len as isize >= 0) else {
            fail!(Count, "{count} elements are more than a window can hold");
        };
        let offset = (displacement as usize).checked_mul(self.unit);
        let end = offset.and_then(|offset| offset.checked_add(len));
        let is_plain = datatype.is_dense() && datatype.true_bounds().lower == 0;
        if !(is_plain && end.is_some_and(|end| end <= self.size)) && len > 0 {
            self.check_bounds(displacement, count, datatype)?;
        }
        Ok(with_exposed_provenance_mut(self.base.wrapping_add(offset.unwrap_or(0))))
    }

    /// A dynamic window has no size, so every access to one comes here.
    #[inline(never)]
    fn check_bounds(&self, displacement: i64, count: usize, datatype: &Datatype) -> Result {
        let Self { rank, size, unit, .. } = *self;
        ensure!(displacement >= 0, Disp, "target_disp is {displacement}, which is negative");
        let (offset, bounds) = (i128::from(displacement) * unit as i128, datatype.true_bounds());
        let last_item = (count - 1) as i128 * datatype.extent() as i128;
        let start = offset + bounds.lower as i128 + last_item.min(0);
        let end = offset + bounds.upper as i128 + last_item.max(0);
        if !self.is_dynamic {
            let within = start >= 0 && end <= size as i128;
            ensure!(
                within,
                RmaRange,
                "the access spans bytes {start} to {end}, but rank {rank} exposes {size}"
            );
            return Ok(());
        }
        // A far target checks for itself.
        let list = self.part().and_then(|part| Some((part.regions?, part.door)));
        let covers = |start: usize, len| {
            list.is_none_or(|(regions, door)| regions.cover(door, start..start + len))
        };
        let covers_run =
            |run: Run| covers((offset as usize).wrapping_add_signed(run.offset), run.len);
        let attached = start >= 0
            && end <= isize::MAX as i128
            && (covers(start as usize, (end - start) as usize)
                || datatype.runs(0, count * datatype.size()).all(covers_run));
        ensure!(
            attached,
            RmaRange,
            "rank {rank} has not attached all that the access touches from {start:#x} to {end:#x}"
        );
        Ok(())
    }

    #[inline(always)]
    pub fn put(&self, place: &Buffer, origin: &Buffer) -> Result {
        ensure_room(origin, "origin", place, "target")?;
        if let Reach::Mapped(_) = self.reach {
            place.copy_from(origin);
            return Ok(());
        }
        let (len, wanted) = (origin.len(), &Buffer::EMPTY);
        self.perform(&Access { place, len, given: origin, wanted, operation: None })
    }

    #[inline(always)]
    pub fn get(&self, place: &Buffer, origin: &Buffer) -> Result {
        ensure_room(place, "target", origin, "origin")?;
        if let Reach::Mapped(_) = self.reach {
            origin.copy_from(place);
            return Ok(());
        }
        let (len, given) = (place.len(), &Buffer::EMPTY);
        self.perform(&Access { place, len, given, wanted: origin, operation: None })
    }

    /// Updates each element atomically. `origin` is empty for an operation that only reads.
    pub fn update(
        &self,
        place: &Buffer,
        operation: &Operation,
        origin: &Buffer,
        result: Option<&Buffer>,
    ) -> Result {
        ensure_room(origin, "origin", place, "target")?;
        result.map_or(Ok(()), |result| ensure_room(place, "target", result, "result"))?;
        let len = if operation.only_reads() { place.len() } else { origin.len() };
        if len < place.len() {
            let is_whole = len.is_multiple_of(operation.unit);
            ensure!(is_whole, Type, "the origin ends within an element of the target");
            if result.is_some() {
                // The result holds all of the target, even where the origin is shorter.
                self.update(place, &Operation::fetch(place.datatype())?, &Buffer::EMPTY, result)?;
            }
        }
        let wanted = result.unwrap_or(&Buffer::EMPTY);
        self.perform(&Access { place, len, given: origin, wanted, operation: Some(operation) })
    }

    #[inline(never)]
    fn perform(&self, access: &Access) -> Result {
        match &self.reach {
            Reach::Mapped(part) => update_mapped(access, part),
            // An active target looks in its mailbox before its epoch ends.
            Reach::Near(near) => near.perform(access, self.access.load(Relaxed) < DEFERRED),
            Reach::Far(far) => return far.perform(access),
        }
        Ok(())
    }
}

/// It holds the gate for one piece at a time.
fn update_mapped(access: &Access, part: &Part) {
    let Access { place, len, given, wanted, operation } = *access;
    let operation = operation.expect("puts and gets are plain copies");
    let (mut staged, step) = ([const { Vec::new() }; 3], access.whole(PIECE));
    for piece in (0..len).step_by(step).map(|start| start..len.min(start + step)) {
        let [given_room, place_room, wanted_room] = &mut staged;
        // The standard forbids one buffer for both, but programs do it.
        let given_start = given.contiguous().filter(|&start| Some(start) != wanted.contiguous());
        // SAFETY: the program leaves its buffers to us, and the gate makes the place ours.
        let [operand, elements, result] = unsafe {
            [
                bytes_of(given, given_start, &piece, given_room),
                bytes_of(place, place.contiguous(), &piece, place_room),
                bytes_of(wanted, wanted.contiguous(), &piece, wanted_room),
            ]
        };
        if given_start.is_none() && !given.is_empty() {
            given.pack(piece.start, operand);
        }
        part.control.gate.exclusive(|| {
            if place.contiguous().is_some() {
                return operation.apply(elements, operand, result);
            }
            // SAFETY: the piece is within the place, which the gate makes ours.
            let by_kernel = |(gpu, start)| unsafe {
                operation.apply_by_kernel((gpu, start + piece.start), operand, result)
            };
            if place.device_run().is_some_and(by_kernel) {
                return;
            }
            place.pack(piece.start, elements);
            operation.apply(elements, operand, result);
            if !operation.only_reads() {
                place.unpack(piece.start, elements);
            }
        });
        if wanted.contiguous().is_none() {
            wanted.unpack(piece.start, result);
        }
    }
}

/// A piece of a buffer's own bytes if they have a `start`, and otherwise `room` for it.
///
/// # Safety
/// Nobody else uses the buffer's bytes while the caller does.
unsafe fn bytes_of<'piece>(
    buffer: &Buffer,
    start: Option<*mut u8>,
    piece: &Range<usize>,
    room: &'piece mut Vec<u8>,
) -> &'piece mut [u8] {
    match start {
        _ if buffer.is_empty() => &mut [],
        // SAFETY: the piece is within the buffer; the rest is passed on from the caller.
        Some(start) => unsafe {
            std::slice::from_raw_parts_mut(start.add(piece.start), piece.len())
        },
        None => {
            room.resize(piece.len(), 0);
            room
        }
    }
}

#[inline(always)]
fn ensure_room(from: &Buffer, giver: &str, to: &Buffer, taker: &str) -> Result {
    let (bytes, room) = (from.len(), to.len());
    ensure!(
        bytes <= room,
        Truncate,
        "the {giver} has {bytes} bytes, but the {taker} has room for {room}"
    );
    Ok(())
}
