//! One rank's part of a window, and the operations on it.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicU8;

use super::Operation;
use super::order::{Access, PIECE, Staging};
use super::regions::Regions;
use super::remote::Remote;
use super::segment::Control;
use crate::datatype::{Buffer, Datatype};
use crate::error::Result;
use crate::sync::Shared;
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
}

impl Target {
    /// Where loads and stores reach it, if they do.
    pub fn address(&self) -> Option<*mut u8> {
        self.remote.is_none().then(|| with_exposed_provenance_mut(self.base))
    }

    /// `count` items at `displacement`, if they lie within the window. Only this target's
    /// operations may use the buffer.
    #[inline(always)]
    pub fn place(
        &self,
        displacement: i64,
        count: usize,
        datatype: &Shared<Datatype>,
    ) -> Result<Buffer> {
        let Some(len) = count.checked_mul(datatype.size()).filter(|&len| len as isize >= 0) else {
            fail!(Count, "{count} elements are more than a window can hold");
        };
        if len == 0 {
            return Ok(Buffer::EMPTY);
        }
        let (start, bounds) =
            (i128::from(displacement) * self.unit as i128, datatype.true_bounds());
        let last_item = (count - 1) as i128 * datatype.extent() as i128;
        let span = start + bounds.lower as i128 + last_item.min(0)
            ..start + bounds.upper as i128 + last_item.max(0);
        let base = with_exposed_provenance_mut(self.base.wrapping_add(start as usize));
        // SAFETY: it is returned only if the program has exposed all of it.
        let place = unsafe { Buffer::new(base, count, datatype) };
        if span.start < 0 || span.end > self.size as i128 || displacement < 0 {
            self.check_attached(displacement, span, &place)?;
        }
        Ok(place)
    }

    /// A dynamic window has no size, so every access to one comes here.
    #[inline(never)]
    fn check_attached(&self, displacement: i64, span: Range<i128>, place: &Buffer) -> Result {
        let (Self { rank, size, .. }, Range { start, end }) = (self, span);
        let Some(regions) = self.regions else {
            ensure!(displacement >= 0, Disp, "target_disp is {displacement}, which is negative");
            fail!(
                RmaRange,
                "the access spans bytes {start} to {end}, but rank {rank} exposes {size}"
            );
        };
        let covers = |start: usize, len| regions.cover(self.door, start..start + len);
        let mut runs = place.datatype().runs(0, place.len());
        let attached = start >= 0
            && end <= isize::MAX as i128
            && (covers(start as usize, (end - start) as usize)
                || runs.all(|run| {
                    covers(place.base().addr().wrapping_add_signed(run.offset), run.len)
                }));
        ensure!(
            attached,
            RmaRange,
            "rank {rank} has not attached all that the access touches between {start:#x} and {end:#x}"
        );
        Ok(())
    }

    #[inline(always)]
    pub fn put(&self, place: &Buffer, origin: &Buffer) -> Result {
        ensure_room(origin, "origin", place, "target")?;
        match &self.remote {
            None => place.copy_from(origin),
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
            None => origin.copy_from(place),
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
        let wanted = result.unwrap_or(&Buffer::EMPTY);
        let len = if operation.only_reads() { place.len() } else { origin.len() };
        if len < place.len() && result.is_some() {
            self.fetch(place, wanted)?;
        }
        match place.contiguous() {
            Some(element) if self.remote.is_none() && operation.is_atomic_on(element, len) => {
                let mut operand = [0; 8];
                origin.pack(0, &mut operand[..origin.len()]);
                // SAFETY: it has just been checked, and the gate keeps other updates out.
                let update = || unsafe { operation.apply_atomically(element, operand) };
                let old = self.control.gate.shared(self.door, update);
                result.inspect(|result| result.unpack(0, &old[..len]));
                Ok(())
            }
            _ => self.update_in_pieces(&Access {
                place,
                len,
                given: origin,
                wanted,
                operation: Some(operation),
            }),
        }
    }

    /// The result holds all of the target, even where the origin is shorter.
    #[cold]
    #[inline(never)]
    fn fetch(&self, place: &Buffer, result: &Buffer) -> Result {
        self.update(place, &Operation::fetch(place.datatype())?, &Buffer::EMPTY, Some(result))
    }

    #[inline(never)]
    fn update_in_pieces(&self, access: &Access) -> Result {
        let (&Access { place, len, .. }, gate) = (access, &self.control.gate);
        let operation = access.operation.expect("it is an update");
        ensure!(
            len % operation.unit() == 0,
            Type,
            "the origin ends within an element of the target"
        );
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
            });
            offset = piece.end;
        }
        Ok(())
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
