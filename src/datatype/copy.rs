//! The loops that move bytes between a layout and its packed stream.
//!
//! `PACK` gives the direction. Every function's caller vouches that the bytes it names are
//! valid on both sides and do not overlap.

use std::ops::Range;

use super::cursor::{Cursor, Leaf, Span};
use super::nest::{Lengths, Table};

/// An array of structs is copied member by member, in batches that stay in the first cache.
const BATCH_BYTES: usize = 4096;
const SHORTEST_BATCH: usize = 4;

/// A place in the user's memory, and its place in the packed stream.
#[derive(Clone, Copy)]
pub struct Ends<const PACK: bool> {
    pub memory: *mut u8,
    pub packed: *mut u8,
}

/// A way to copy runs of some lengths without a branch or a call.
trait Width: Copy {
    fn len(self) -> usize;
    unsafe fn copy(self, from: *const u8, to: *mut u8);
}

#[derive(Clone, Copy)]
struct Exactly<const N: usize>;

/// From `N` to `2 * N` bytes, as two moves that overlap.
#[derive(Clone, Copy)]
struct UpToTwice<const N: usize>(usize);

#[derive(Clone, Copy)]
struct Any(usize);

impl<const N: usize> Width for Exactly<N> {
    #[inline(always)]
    fn len(self) -> usize {
        N
    }

    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from, N) }
    }
}

impl<const N: usize> Width for UpToTwice<N> {
    #[inline(always)]
    fn len(self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8) {
        // SAFETY: both moves lie within the run.
        unsafe {
            Exactly::<N>.copy(from, to);
            Exactly::<N>.copy(from.add(self.0 - N), to.add(self.0 - N));
        }
    }
}

impl Width for Any {
    #[inline(always)]
    fn len(self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8) {
        // SAFETY: each arm moves exactly the run.
        unsafe {
            match self.0 {
                len @ 8..=16 => UpToTwice::<8>(len).copy(from, to),
                len @ 17..=32 => UpToTwice::<16>(len).copy(from, to),
                len @ 33.. => to.copy_from_nonoverlapping(from, len),
                len @ 4.. => UpToTwice::<4>(len).copy(from, to),
                len @ 2.. => UpToTwice::<2>(len).copy(from, to),
                1 => Exactly::<1>.copy(from, to),
                0 => {}
            }
        }
    }
}

/// Calls a method with the best [`Width`] for `$len` as its first argument.
macro_rules! by_width {
    ($len:expr, $ends:ident.$method:ident($($argument:expr),*)) => {
        match $len {
            1 => $ends.$method(Exactly::<1>, $($argument),*),
            2..=3 => $ends.$method(UpToTwice::<2>($len), $($argument),*),
            4 => $ends.$method(Exactly::<4>, $($argument),*),
            5..=7 => $ends.$method(UpToTwice::<4>($len), $($argument),*),
            8 => $ends.$method(Exactly::<8>, $($argument),*),
            9..=15 => $ends.$method(UpToTwice::<8>($len), $($argument),*),
            16 => $ends.$method(Exactly::<16>, $($argument),*),
            17..=32 => $ends.$method(UpToTwice::<16>($len), $($argument),*),
            33..=64 => $ends.$method(UpToTwice::<32>($len), $($argument),*),
            65..=128 => $ends.$method(UpToTwice::<64>($len), $($argument),*),
            _ => $ends.$method(Any($len), $($argument),*),
        }
    };
}

/// A loop's length, and how far each turn moves on either side.
#[derive(Clone, Copy)]
pub struct Turns {
    pub count: usize,
    pub stride: isize,
    pub unit: usize,
}

/// A run within a turn: where it is in memory, and where it starts in the packed stream.
#[derive(Clone, Copy)]
pub struct Member {
    pub offset: isize,
    pub start: usize,
    pub len: usize,
}

impl<const PACK: bool> Ends<PACK> {
    #[inline(always)]
    pub unsafe fn run(self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.copy(Any(len)) }
    }

    /// Copies all that the cursor covers.
    #[inline(always)]
    pub unsafe fn walk(mut self, cursor: Cursor) {
        for span in cursor {
            // SAFETY: a span is part of what the cursor covers.
            unsafe { self.at(span.offset, 0).span(span) };
            self = self.at(0, span.len);
        }
    }

    /// Copies turns that are one run each.
    #[inline(always)]
    pub unsafe fn vector(self, turns: Turns) {
        let run = Member { offset: 0, start: 0, len: turns.unit };
        // SAFETY: the caller's promise.
        unsafe {
            let (ends, rest) = self.start_turns([run].into_iter(), turns);
            ends.column(run.len, rest);
        }
    }

    #[inline(always)]
    pub fn at(self, memory: isize, packed: usize) -> Self {
        Self {
            memory: self.memory.wrapping_offset(memory),
            packed: self.packed.wrapping_add(packed),
        }
    }

    #[inline(always)]
    pub fn source_and_target(self) -> (*const u8, *mut u8) {
        if PACK { (self.memory, self.packed) } else { (self.packed, self.memory) }
    }

    #[inline(always)]
    unsafe fn copy(self, width: impl Width) {
        let (from, to) = self.source_and_target();
        // SAFETY: the caller's promise.
        unsafe { width.copy(from, to) }
    }

    #[inline(always)]
    unsafe fn span(mut self, Span { stride, unit, leaf, skip, mut len, .. }: Span) {
        // SAFETY: the end of a turn, whole turns and the start of a turn make up the span.
        unsafe {
            if skip > 0 {
                let head = len.min(unit - skip);
                self.part_of_turn(leaf, skip..skip + head);
                (self, len) = (self.at(stride, head), len - head);
            }
            let turns = Turns { count: if len == unit { 1 } else { len / unit }, stride, unit };
            let tail = len - turns.count * unit;
            match leaf {
                _ if turns.count == 0 => {}
                Leaf::Run(_) => self.vector(turns),
                Leaf::Table(table) => self.table(table, 0..table.offsets.len(), turns),
            }
            if tail > 0 {
                self.after(turns).part_of_turn(leaf, 0..tail);
            }
        }
    }

    #[inline(always)]
    fn after(self, turns: Turns) -> Self {
        self.at(turns.stride.wrapping_mul(turns.count as isize), turns.unit * turns.count)
    }

    /// `self.packed` is the place of the first of `bytes`.
    #[inline(never)]
    unsafe fn part_of_turn(self, leaf: Leaf, bytes: Range<usize>) {
        // SAFETY: the end of a run, whole runs and the start of a run make up `bytes`.
        unsafe {
            let Leaf::Table(table) = leaf else {
                return self.at(bytes.start as isize, 0).run(bytes.len());
            };
            let (first, last) = (table.find(bytes.start), table.find(bytes.end - 1));
            let head = table.start(first + 1).min(bytes.end) - bytes.start;
            let skip = bytes.start - table.start(first);
            self.at(table.offsets[first].wrapping_add_unsigned(skip), 0).run(head);
            if first < last {
                let once = Turns { count: 1, stride: 0, unit: 0 };
                self.at(0, head).table(table, first + 1..last, once);
                let start = table.start(last);
                self.at(table.offsets[last], start - bytes.start).run(bytes.end - start);
            }
        }
    }

    /// The same `runs` of every turn. `self.packed` is the place of the first.
    unsafe fn table(self, table: &Table, runs: Range<usize>, turns: Turns) {
        let offsets = &table.offsets[runs.clone()];
        // SAFETY: either way, each of those runs is copied once per turn.
        unsafe {
            match table.lengths {
                Lengths::Equal(len) => {
                    let member = |(index, &offset)| Member { offset, start: index * len, len };
                    let (ends, rest) =
                        self.start_turns(offsets.iter().enumerate().map(member), turns);
                    by_width!(len, ends.equal_runs(offsets, rest));
                }
                Lengths::Starts(ref starts) => {
                    let (first, starts) = (starts[runs.start], &starts[runs.start..=runs.end]);
                    let members =
                        offsets.iter().zip(starts.windows(2)).map(move |(&offset, run)| Member {
                            offset,
                            start: run[0] - first,
                            len: run[1] - run[0],
                        });
                    let (ends, rest) = self.start_turns(members.clone(), turns);
                    ends.members(members, rest);
                }
            }
        }
    }

    /// Copies the turns that this processor has a better way for, and returns the rest.
    #[inline(always)]
    unsafe fn start_turns(
        self,
        members: impl ExactSizeIterator<Item = Member>,
        turns: Turns,
    ) -> (Self, Turns) {
        // SAFETY: the caller's promise.
        let done = unsafe { self.narrow_turns(members, turns) };
        (self.after(Turns { count: done, ..turns }), Turns { count: turns.count - done, ..turns })
    }

    #[inline(always)]
    unsafe fn members(
        mut self,
        members: impl ExactSizeIterator<Item = Member> + Clone,
        mut turns: Turns,
    ) {
        // SAFETY: each member is copied once per turn.
        unsafe {
            while turns.count >= SHORTEST_BATCH && turns.unit <= BATCH_BYTES / SHORTEST_BATCH {
                let batch = Turns { count: turns.count.min(BATCH_BYTES / turns.unit), ..turns };
                for Member { offset, start, len } in members.clone() {
                    self.at(offset, start).column(len, batch);
                }
                (self, turns.count) = (self.after(batch), turns.count - batch.count);
            }
            for _ in 0..turns.count {
                if !self.uneven_runs(members.clone()) {
                    members.clone().for_each(|run| self.at(run.offset, run.start).run(run.len));
                }
                self = self.at(turns.stride, turns.unit);
            }
        }
    }

    /// One run of every turn.
    unsafe fn column(self, len: usize, turns: Turns) {
        // SAFETY: the caller's promise.
        unsafe { by_width!(len, self.strided(turns)) }
    }

    #[inline(always)]
    unsafe fn strided(mut self, width: impl Width, turns: Turns) {
        for _ in 0..turns.count {
            // SAFETY: the caller's promise.
            unsafe { self.copy(width) };
            self = self.at(turns.stride, turns.unit);
        }
    }

    #[inline(always)]
    unsafe fn equal_runs(mut self, width: impl Width, offsets: &[isize], turns: Turns) {
        for _ in 0..turns.count {
            for (index, &offset) in offsets.iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { self.at(offset, index * width.len()).copy(width) };
            }
            self = self.at(turns.stride, turns.unit);
        }
    }
}

/// Other processors have no byte masks, and decline what `masked.rs` would do.
#[cfg(not(target_arch = "x86_64"))]
impl<const PACK: bool> Ends<PACK> {
    unsafe fn narrow_turns(self, _: impl Iterator<Item = Member>, _: Turns) -> usize {
        0
    }

    unsafe fn uneven_runs(self, _: impl Iterator<Item = Member>) -> bool {
        false
    }
}
