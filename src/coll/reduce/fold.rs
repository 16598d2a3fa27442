//! The one order in which operands combine: a pairwise tree in rank order, as in
//! `((0 1) (2 3)) ((4 5) 6)`. Count, timing and algorithm never change it.

use std::ops::Range;

use smallvec::SmallVec;

use crate::reduce::Reducer;

/// Partial results are made a block at a time, to stay in the first-level cache.
const BLOCK: usize = 4 << 10;

/// Combines the `bytes` at `operand(0)`, ..., `operand(ranks - 1)` into `out`.
///
/// # Safety
/// Each operand is that long. So is `out`, which either equals an operand or overlaps none.
#[inline(always)]
pub unsafe fn fold(
    reducer: &Reducer,
    ranks: usize,
    operand: impl Fn(usize) -> *const u8,
    out: *mut u8,
    bytes: usize,
) {
    // SAFETY: passed on from the caller.
    unsafe {
        match ranks {
            _ if bytes == 0 => {}
            1 => std::ptr::copy(operand(0), out, bytes),
            2 => reducer.combine(operand(0), operand(1), out, bytes),
            _ => fold_many(
                reducer,
                &(0..ranks).map(operand).collect::<SmallVec<[_; 64]>>(),
                out,
                bytes,
            ),
        }
    }
}

unsafe fn fold_many(reducer: &Reducer, operands: &[*const u8], out: *mut u8, bytes: usize) {
    let block = whole_units(reducer, BLOCK).min(bytes);
    let (stride, depth) = (block.div_ceil(size_of::<u128>()), operands.len().ilog2() as usize + 1);
    let mut scratch = SmallVec::<[u128; 1024]>::with_capacity(stride * depth);
    for offset in (0..bytes).step_by(block) {
        let tree = Tree { reducer, offset, bytes: block.min(bytes - offset), stride };
        // SAFETY: the scratch space has a block for each level of the tree.
        unsafe { tree.combine(operands, out.add(offset), scratch.as_mut_ptr()) };
    }
}

struct Tree<'a> {
    reducer: &'a Reducer,
    offset: usize,
    bytes: usize,
    stride: usize,
}

impl Tree<'_> {
    /// There are at least two operands. `out` may be the first block of `scratch`.
    unsafe fn combine(&self, operands: &[*const u8], out: *mut u8, scratch: *mut u128) {
        let (left, right) = operands.split_at(operands.len().next_power_of_two() / 2);
        // SAFETY: passed on from the caller.
        unsafe {
            let value = |operands: &[*const u8], scratch: *mut u128| match operands {
                [only] => only.add(self.offset),
                _ => {
                    self.combine(operands, scratch.cast(), scratch);
                    scratch.cast_const().cast()
                }
            };
            let left = value(left, scratch);
            self.reducer.combine(
                left,
                value(right, scratch.wrapping_add(self.stride)),
                out,
                self.bytes,
            );
        }
    }
}

/// `bytes` rounded down to whole operands, but at least one.
#[inline(always)]
pub fn whole_units(reducer: &Reducer, bytes: usize) -> usize {
    match reducer.unit() {
        unit if unit.is_power_of_two() => (bytes & !(unit - 1)).max(unit),
        unit => (bytes / unit).max(1) * unit,
    }
}

/// Cuts `len` bytes into a share for each of `ranks`, of whole operands and nearly whole cache lines.
pub fn even_shares(
    reducer: &Reducer,
    len: usize,
    ranks: usize,
) -> impl Fn(usize) -> Range<usize> + use<> {
    let width = len.div_ceil(ranks).next_multiple_of(whole_units(reducer, 64));
    move |rank| (rank * width).min(len)..((rank + 1) * width).min(len)
}
