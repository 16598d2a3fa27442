//! The loops that apply an operation to packed elements.
//!
//! Each has the contract of [`super::Reducer::combine`].

use std::mem::MaybeUninit;

use half::f16;
use half::slice::HalfFloatSliceExt;
use multiversion::multiversion;

/// Takes `left`, `right`, `out` and their length in bytes.
pub type Kernel = unsafe fn(*const u8, *const u8, *mut u8, usize);

const BLOCK_BYTES: usize = 64;

#[inline(always)]
pub unsafe fn elementwise<T: Copy>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    operation: impl Fn(T, T) -> T + Copy,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if bytes == size_of::<T>() {
            one(left.cast(), right.cast(), out.cast(), 0, operation);
        } else {
            many(left.cast(), right.cast(), out.cast(), bytes / size_of::<T>(), operation);
        }
    }
}

#[inline(always)]
unsafe fn one<T>(
    left: *const T,
    right: *const T,
    out: *mut T,
    index: usize,
    operation: impl Fn(T, T) -> T,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let result = operation(left.add(index).read_unaligned(), right.add(index).read_unaligned());
        out.add(index).write_unaligned(result);
    }
}

/// A block is read whole before it is written, which lets the compiler use vectors although
/// `out` may be an input.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
unsafe fn many<T: Copy, F: Fn(T, T) -> T + Copy>(
    left: *const T,
    right: *const T,
    out: *mut T,
    count: usize,
    operation: F,
) {
    let lanes = BLOCK_BYTES / size_of::<T>();
    let blocks = count / lanes;
    // SAFETY: every index is below `count`, and `block` has room for `lanes` elements.
    unsafe {
        for first in (0..blocks).map(|block| block * lanes) {
            let mut block = MaybeUninit::<[u8; BLOCK_BYTES]>::uninit();
            let block = block.as_mut_ptr().cast::<T>();
            for lane in 0..lanes {
                one(left.add(first), right.add(first), block, lane, operation);
            }
            out.add(first)
                .cast::<u8>()
                .copy_from_nonoverlapping(block.cast(), lanes * size_of::<T>());
        }
        for lane in 0..count % lanes {
            one(left, right, out, blocks * lanes + lane, operation);
        }
    }
}

/// Applies an `f32` kernel to `f16` data. Rounding twice is exact for one sum or product.
#[multiversion(targets("x86_64+avx2+f16c"))]
pub unsafe fn widened(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    kernel: Kernel,
) {
    const BATCH: usize = 128;
    let (mut narrow, mut wide) = ([f16::ZERO; BATCH], [[0.0_f32; BATCH]; 2]);
    for offset in (0..bytes).step_by(size_of_val(&narrow)) {
        let count = BATCH.min((bytes - offset) / size_of::<f16>());
        let narrow = &mut narrow[..count];
        let len = size_of_val(narrow);
        // SAFETY: the batch lies within `bytes`, and fits the arrays.
        unsafe {
            for (input, wide) in [left, right].into_iter().zip(&mut wide) {
                input.add(offset).copy_to_nonoverlapping(narrow.as_mut_ptr().cast(), len);
                narrow.convert_to_f32_slice(&mut wide[..count]);
            }
            let [result, other] = wide.each_mut().map(|wide| wide.as_mut_ptr().cast::<u8>());
            kernel(result, other, result, count * size_of::<f32>());
            narrow.convert_from_f32_slice(&wide[0][..count]);
            out.add(offset).copy_from_nonoverlapping(narrow.as_ptr().cast(), len);
        }
    }
}

/// `out = chosen`.
pub unsafe fn assign(chosen: *const u8, out: *mut u8, bytes: usize) {
    if bytes > 0 && chosen != out {
        // SAFETY: the caller's promise.
        unsafe { out.copy_from_nonoverlapping(chosen, bytes) }
    }
}
