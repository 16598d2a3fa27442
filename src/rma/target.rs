//! One rank's part of a window, and the operations on it.
//!
//! A *place* is a buffer at an address from [`Target::locate`], which may be another process's.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, fence};

use super::Operation;
use super::order::{Access, PIECE, Staging};
use super::regions::Regions;
use super::remote::Remote;
use super::segment::Control;
use crate::datatype::{Buffer, Datatype, Run};
use crate::error::Result;
use crate::sync::threaded;
use crate::{ensure, fail};

pub struct Target {
    pub(super) rank: usize,
    /// An address in this process, unless the target is `remote`.
    pub(super) base: usize,
    pub size: usize,
    pub unit: usize,
    /// Our way through its gates.
    pub(super) door: usize,
    pub(super) control: &'static Control,
    pub(super) regions: Option<&'static Regions>,
    pub(super) remote: Option<Remote>,
    /// Our own access epoch to it; see [`super::epoch`].
    pub(super) access: AtomicU8,
    /// Whether plain stores to it may still be on their way. Only a lone thread keeps track.
    pub(super) unflushed: AtomicBool,
}

impl Target {
    /// Where loads and stores reach it, if they do.
    pub fn address(&self) -> Option<*mut u8> {
        self.remote.is_none().then(|| with_exposed_provenance_mut(self.base))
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
        let Some(regions) = self.regions else {
            let within = start >= 0 && end <= size as i128;
            ensure!(
                within,
                RmaRange,
                "the access spans bytes {start} to {end}, but rank {rank} exposes {size}"
            );
            return Ok(());
        };
        let covers = |start: usize, len| regions.cover(self.door, start..start + len);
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
    fn note_stores(&self) {
        if !threaded() {
            self.unflushed.store(true, Relaxed);
        }
    }

    /// Gets and processor atomics need no full fence, which would cost as much as they do.
    #[inline(always)]
    pub(super) fn flush(&self) {
        if self.unflushed.load(Relaxed) {
            self.unflushed.store(false, Relaxed);
        } else if !threaded() {
            return fence(Acquire);
        }
        fence(SeqCst);
    }

    #[inline(always)]
    pub fn put(&self, place: &Buffer, origin: &Buffer) -> Result {
        ensure_room(origin, "origin", place, "target")?;
        self.note_stores();
        match &self.remote {
            None => copy(origin, place),
            Some(remote) => {
                let (len, wanted) = (origin.len(), &Buffer::EMPTY);
                let access = Access { place, len, given: origin, wanted, operation: None };
                remote.perform(&access, &self.control.gate)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn get(&self, place: &Buffer, origin: &Buffer) -> Result {
        ensure_room(place, "target", origin, "origin")?;
        match &self.remote {
            None => copy(place, origin),
            Some(remote) => {
                let (len, given) = (place.len(), &Buffer::EMPTY);
                let access = Access { place, len, given, wanted: origin, operation: None };
                remote.perform(&access, &self.control.gate)?;
            }
        }
        Ok(())
    }

    /// Updates each element atomically. `origin` is empty for an operation that only reads.
    #[inline(always)]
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
        let gate = (&self.control.gate, self.door);
        if let (None, Some(element)) = (&self.remote, place.contiguous())
            && len == place.len()
            // SAFETY: the place is within the window, and every update passes the gate.
            && unsafe { operation.try_atomically(element, len, gate, origin, result) }
        {
            return Ok(());
        }
        let wanted = result.unwrap_or(&Buffer::EMPTY);
        self.update_in_pieces(&Access {
            place,
            len,
            given: origin,
            wanted,
            operation: Some(operation),
        })
    }

    #[inline(never)]
    fn update_in_pieces(&self, access: &Access) -> Result {
        let (&Access { place, len, .. }, gate) = (access, &self.control.gate);
        let operation = access.operation.expect("it is an update");
        ensure!(
            len.is_multiple_of(operation.unit),
            Type,
            "the origin ends within an element of the target"
        );
        if len < place.len() && !access.wanted.is_empty() {
            // The result holds all of the target, even where the origin is shorter.
            let fetch = Operation::fetch(place.datatype())?;
            self.update(place, &fetch, &Buffer::EMPTY, Some(access.wanted))?;
        }
        self.note_stores();
        if let Some(remote) = &self.remote {
            return remote.perform(access, gate);
        }
        let (mut staging, mut packed, mut offset) = (Staging::default(), Vec::new(), 0);
        while offset < len {
            let piece = access.piece(offset, PIECE);
            let mut update = |operand: &[u8], result: &mut [u8]| match place.contiguous() {
                Some(start) => {
                    // SAFETY: the piece is within the place, and the gate makes it ours.
                    let elements =
                        unsafe { std::slice::from_raw_parts_mut(start.add(offset), piece.len()) };
                    operation.apply(elements, operand, result);
                }
                None => {
                    packed.resize(piece.len(), 0);
                    place.pack(offset, &mut packed);
                    operation.apply(&mut packed, operand, result);
                    if !operation.only_reads() {
                        place.unpack(offset, &packed);
                    }
                }
            };
            access.staged(&mut staging, piece.clone(), |operand, result| {
                gate.exclusive(|| update(operand, result));
                Ok(true)
            })?;
            offset = piece.end;
        }
        Ok(())
    }
}

/// One word is the commonest access, and at a known length it needs no call.
#[inline(always)]
fn copy(from: &Buffer, to: &Buffer) {
    let mut word = [0; size_of::<u64>()];
    if from.len() == word.len() {
        from.pack(0, &mut word);
        to.unpack(0, &word);
    } else {
        to.copy_from(from);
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
