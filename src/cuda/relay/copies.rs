//! Copies between device memory and rooms, on the program's stream.
//!
//! A message's length is known only when it has come. So a kernel stores it, and the thread writes
//! that kernel's table at the last moment.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;

use super::{Relay, Room};
use crate::cuda::Move;
use crate::cuda::copy::Table;
use crate::cuda::device::launch;
use crate::cuda::driver::Handle;
use crate::error::Result;

const SLOT_BYTES: usize = 4 << 20;

pub(super) struct Copies {
    kernel: Handle,
    table: usize,
    /// How many the next step writes, for the kernel that follows it.
    pub entries: usize,
    /// Pinned memory on the way to and from rooms on the heap.
    slot: usize,
    /// Whether the thread may still be reading the slot when the stream comes to its present end.
    pub is_slot_in_use: bool,
}

impl Copies {
    pub const BYTES: usize = Table::BYTES + SLOT_BYTES;

    pub fn at(table: usize, kernel: Handle) -> Self {
        Self { kernel, table, entries: 0, slot: table + Table::BYTES, is_slot_in_use: false }
    }

    /// The moves for as much of `room` from `offset` on as fits the slot and the table, and its bytes.
    fn part<I: Iterator<Item = Move>>(
        &self,
        room: &Room,
        offset: usize,
        gather: impl Fn(Range<usize>, usize) -> I,
    ) -> (usize, Vec<Move>) {
        let packed = room.pinned().map_or(self.slot, |start| start + offset);
        let mut left = Table::ENTRIES - 1;
        let fits = |one: &Move| {
            left.checked_sub(one.blocks().count()).inspect(|&rest| left = rest).is_some()
        };
        let moves = gather(offset..room.len.min(offset + SLOT_BYTES), packed);
        let moves: Vec<_> = moves.take_while(fits).collect();
        (moves.iter().map(|one| one.bytes()).sum(), moves)
    }
}

impl Relay {
    /// Has the next kernel do the moves, as far as the bytes that `prepare` gives at that time.
    fn add_copy(
        &mut self,
        moves: impl Iterator<Item = Move>,
        prepare: impl FnOnce() -> usize + Send + 'static,
    ) -> Result {
        let blocks: Vec<_> = moves.flat_map(Move::blocks).collect();
        // Stopping within a block may split it in two.
        let entries = blocks.len() + 1;
        if self.copies.entries + entries > Table::ENTRIES {
            self.launch_copies()?;
        }
        let mut table = Table::at(self.copies.table, self.copies.entries);
        self.copies.entries += entries;
        self.then(move || {
            let mut left = prepare();
            let mut blocks = blocks.into_iter().flat_map(|block| {
                let rest = left.saturating_sub(block.bytes());
                block.truncated(std::mem::replace(&mut left, rest))
            });
            (0..entries).for_each(|_| table.push(blocks.next()));
            Ok(())
        });
        Ok(())
    }

    /// Puts the next step on the stream, and then the copies that have been added.
    pub(super) fn launch_copies(&mut self) -> Result {
        self.step()?;
        let Copies { kernel, table, .. } = self.copies;
        match std::mem::take(&mut self.copies.entries) {
            0 => Ok(()),
            // SAFETY: whoever added the copies vouched for them.
            entries => unsafe { launch(kernel, entries, &[table], self.stream) },
        }
    }

    /// Fills `room`. `gather` is as for [`crate::cuda::Gpu::download`].
    ///
    /// # Safety
    /// The moves may read their memory when the stream comes to them.
    pub unsafe fn download<I: Iterator<Item = Move>>(
        &mut self,
        room: &Arc<Room>,
        gather: impl Fn(Range<usize>, usize) -> I,
    ) -> Result {
        let (slot, mut offset) = (self.copies.slot, 0);
        while offset < room.len {
            let (bytes, moves) = self.copies.part(room, offset, &gather);
            match moves[..] {
                [only] if only.is_one_copy() => {
                    if self.copies.is_slot_in_use && room.pinned().is_none() {
                        self.then(|| Ok(()));
                    }
                    self.launch_copies()?;
                    // SAFETY: passed on from the caller.
                    unsafe { only.start(self.stream)? }
                }
                _ => {
                    self.add_copy(moves.into_iter(), || usize::MAX)?;
                    self.launch_copies()?;
                }
            }
            if room.pinned().is_none() {
                let (room, slot) = (room.clone(), move || with_exposed_provenance(slot));
                self.copies.is_slot_in_use = true;
                // SAFETY: the stream has filled the slot, and waits for this before it does again.
                let keep =
                    move |start: *mut u8| unsafe { start.add(offset).copy_from(slot(), bytes) };
                self.after(move || room.start().map(keep));
            }
            offset += bytes;
        }
        Ok(())
    }

    /// Stores what has arrived in `room` by then. One kernel serves many pinned rooms.
    ///
    /// # Safety
    /// The moves may write their memory when the stream comes to them.
    pub unsafe fn upload<I: Iterator<Item = Move>>(
        &mut self,
        room: &Arc<Room>,
        gather: impl Fn(Range<usize>, usize) -> I,
    ) -> Result {
        let (slot, mut offset) = (room.pinned().is_none().then_some(self.copies.slot), 0);
        while offset < room.len {
            let ((bytes, moves), room) = (self.copies.part(room, offset, &gather), room.clone());
            self.add_copy(moves.into_iter().map(Move::reversed), move || {
                let rest = room.arrived().get(offset..).unwrap_or_default();
                let bytes = bytes.min(rest.len());
                if let Some(slot) = slot {
                    // SAFETY: the slot has room, and the kernel that last used it has ended.
                    unsafe { rest.as_ptr().copy_to(with_exposed_provenance_mut(slot), bytes) };
                }
                bytes
            })?;
            if slot.is_some() {
                self.launch_copies()?;
            }
            offset += bytes;
        }
        Ok(())
    }
}
