//! Moving runs of bytes: by the driver's copies where they are few, and otherwise by one kernel.
//!
//! Copies to and from the host keep to the copy engines if they can: see [`super::sharing`].

use std::ptr::with_exposed_provenance_mut;

use smallvec::SmallVec;

use super::Gpu;
use super::device::{Device, Queue, launch};
use super::driver::{Copy2d, Handle, Plane, driver};
use crate::error::Result;

/// So many moves to or from the host are started one by one.
const FEW: usize = 4;
/// So is any run of this length.
const LONG_RUN: usize = 4 << 20;
/// See [`Move::start_in_rows`].
const SHORT_RUN: usize = 32 << 10;
/// What one block of the kernel moves.
const BLOCK_BYTES: usize = 16 << 10;

/// `count` runs of `len` bytes, at addresses that the GPU reaches. Neither number is zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Move {
    pub from: usize,
    pub to: usize,
    pub from_stride: isize,
    pub to_stride: isize,
    pub len: usize,
    pub count: usize,
}

impl Move {
    pub fn run(from: usize, to: usize, len: usize) -> Self {
        Self { from, to, from_stride: 0, to_stride: 0, len, count: 1 }
    }

    pub fn reversed(self) -> Self {
        let Self { from, to, from_stride, to_stride, .. } = self;
        Self { from: to, to: from, from_stride: to_stride, to_stride: from_stride, ..self }
    }

    pub(super) fn bytes(self) -> usize {
        self.len * self.count
    }

    /// `count` runs from the `first` on, and of each only `len` bytes from `skip` on.
    fn part(self, first: usize, count: usize, skip: usize, len: usize) -> Self {
        let start = |address: usize, stride: isize| {
            address.wrapping_add_signed(stride.wrapping_mul(first as isize)) + skip
        };
        let (from, to) = (start(self.from, self.from_stride), start(self.to, self.to_stride));
        Self { from, to, len, count, ..self }
    }

    /// At most the first `bytes`.
    pub(super) fn truncated(self, bytes: usize) -> impl Iterator<Item = Self> {
        let bytes = bytes.min(self.bytes());
        let (whole, rest) = (bytes / self.len, bytes % self.len);
        let parts = [self.part(0, whole, 0, self.len), self.part(whole, 1, 0, rest)];
        parts.into_iter().filter(|part| part.bytes() > 0)
    }

    /// The same bytes in the same order, in parts that suit a block of the kernel.
    pub(super) fn blocks(self) -> impl Iterator<Item = Self> {
        let runs = (BLOCK_BYTES / self.len).max(1);
        (0..self.count).step_by(runs).flat_map(move |first| {
            (0..self.len).step_by(BLOCK_BYTES).map(move |skip| {
                self.part(
                    first,
                    runs.min(self.count - first),
                    skip,
                    BLOCK_BYTES.min(self.len - skip),
                )
            })
        })
    }

    /// Whether the driver can do it as one copy to or from the host.
    pub(super) fn is_one_copy(self) -> bool {
        let pitches = self.len as isize..=i32::MAX as isize;
        self.count == 1 || pitches.contains(&self.from_stride) && pitches.contains(&self.to_stride)
    }

    pub(super) unsafe fn start(self, stream: Handle) -> Result {
        let Self { from, to, from_stride, to_stride, len: width, count: height } = self;
        let planes = (Plane::new(from, from_stride as usize), Plane::new(to, to_stride as usize));
        // SAFETY: passed on from the caller.
        unsafe {
            match height {
                1 => driver().copy(to, from, width, stream),
                _ => driver()
                    .copy_2d(&Copy2d { from: planes.0, to: planes.1, width, height }, stream),
            }
        }
    }

    /// The driver does a short copy from the host as it would a kernel, unless it has two rows.
    unsafe fn start_in_rows(self, stream: Handle) -> Result {
        let rows = |skip, len: usize| Self {
            from_stride: len as isize,
            to_stride: len as isize,
            ..self.part(0, 2, skip, len)
        };
        // SAFETY: the rows lie within the run.
        unsafe {
            if self.count > 1 || !(2..SHORT_RUN).contains(&self.len) {
                return self.start(stream);
            } else if self.len % 2 == 1 {
                rows(self.len - 2, 1).start(stream)?;
            }
            rows(0, self.len / 2).start(stream)
        }
    }
}

/// A block's [`Move`], as copy.ptx reads it. A word has `1 << shift` bytes.
#[derive(Default)]
#[repr(C)]
struct Entry {
    ends: [usize; 2],
    strides: [isize; 2],
    words: u32,
    words_per_run: u32,
    shift: u32,
}

impl From<Move> for Entry {
    fn from(Move { from, to, from_stride, to_stride, len, count }: Move) -> Self {
        let strides = if count > 1 { (from_stride | to_stride) as usize } else { 0 };
        let shift = (from | to | len | strides | 16).trailing_zeros();
        let words_per_run = (len >> shift) as u32;
        let words = words_per_run * count as u32;
        Self { ends: [from, to], strides: [from_stride, to_stride], words, words_per_run, shift }
    }
}

/// Pinned memory for the kernel's entries.
pub(super) struct Table {
    address: usize,
    used: usize,
}

impl Table {
    pub const ENTRIES: usize = 1 << 14;
    pub const BYTES: usize = Self::ENTRIES * size_of::<Entry>();

    pub fn at(address: usize, used: usize) -> Self {
        Self { address, used }
    }

    pub fn clear(&mut self) {
        self.used = 0;
    }

    /// Where the next entry goes.
    fn end(&self) -> usize {
        self.address + self.used * size_of::<Entry>()
    }

    /// Adds one of [`Move::blocks`], or an entry that does nothing.
    pub fn push(&mut self, block: Option<Move>) {
        assert!(self.used < Self::ENTRIES);
        let place = with_exposed_provenance_mut::<Entry>(self.end());
        // SAFETY: the place is within the table, and no kernel is reading it.
        unsafe { place.write(block.map(Entry::from).unwrap_or_default()) };
        self.used += 1;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    ToHost,
    FromHost,
    OnDevice,
}

impl Queue {
    pub fn copy_kernel(&mut self) -> Result<Handle> {
        self.kernel("copy", || include_str!("copy.ptx").into())
    }

    /// # Safety
    /// The moves stay within memory that they may read and write, and do not overlap.
    pub unsafe fn start(&mut self, way: Way, moves: impl Iterator<Item = Move>) -> Result {
        let mut moves = moves.fuse();
        let first: SmallVec<[Move; FEW + 1]> = moves.by_ref().take(FEW + 1).collect();
        let one_by_one = match way {
            // The driver would launch a kernel for each.
            Way::OnDevice => matches!(first[..], [Move { count: 1, .. }]),
            _ => first.len() <= FEW && first.iter().all(|one| one.is_one_copy()),
        };
        let mut launched = self.table.used;
        // SAFETY: passed on from the caller.
        unsafe {
            for one in first.into_iter().chain(moves) {
                if one_by_one && way == Way::FromHost {
                    one.start_in_rows(self.stream)?;
                } else if one_by_one || one.count == 1 && one.len >= LONG_RUN {
                    one.start(self.stream)?;
                } else {
                    for block in one.blocks() {
                        if self.table.used == Table::ENTRIES {
                            self.launch_from(std::mem::take(&mut launched))?;
                            self.finish()?;
                        }
                        self.table.push(Some(block));
                    }
                }
            }
            self.launch_from(launched)
        }
    }

    unsafe fn launch_from(&mut self, first: usize) -> Result {
        let entries = Table::at(self.table.address, first).end();
        match self.table.used - first {
            0 => Ok(()),
            // SAFETY: passed on from the caller.
            blocks => unsafe { launch(self.copy_kernel()?, blocks, &[entries], self.stream) },
        }
    }
}

impl Gpu {
    /// Copies within device memory, and waits.
    ///
    /// # Safety
    /// The moves stay within memory that they may read and write, and do not overlap.
    pub unsafe fn copy(self, moves: impl Iterator<Item = Move>) -> Result {
        self.with(|Device { queue, .. }| {
            // SAFETY: passed on from the caller.
            unsafe { queue.start(Way::OnDevice, moves) }.and(queue.finish())
        })
    }
}
