//! The loops that apply an operation to packed elements.
//!
//! Each has the contract of [`super::Reducer::combine`].

use std::mem::MaybeUninit;
use std::ops::Range;

use half::f16;
use multiversion::multiversion;

/// Takes `left`, `right`, `out` and their length in bytes.
pub type Kernel = unsafe fn(*const u8, *const u8, *mut u8, usize);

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

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
unsafe fn many<T: Copy, F: Fn(T, T) -> T + Copy>(
    left: *const T,
    right: *const T,
    out: *mut T,
    count: usize,
    operation: F,
) {
    // SAFETY: each step takes up where the last left off, below `count`.
    unsafe {
        let mut done = blocks::<64, T>(left, right, out, 0..count, operation);
        if size_of::<T>() <= 4 {
            done = blocks::<16, T>(left, right, out, done..count, operation);
        }
        // The bound tells the compiler that vectors are of no use here.
        for index in (done..count).take(16) {
            one(left, right, out, index, operation);
        }
    }
}

/// Does the whole blocks in `range` and returns where they end. A block is read before any of it
/// is written, which lets the compiler use vectors although `out` may be an input.
#[inline(always)]
unsafe fn blocks<const BYTES: usize, T: Copy>(
    left: *const T,
    right: *const T,
    out: *mut T,
    Range { mut start, end }: Range<usize>,
    operation: impl Fn(T, T) -> T + Copy,
) -> usize {
    let lanes = BYTES / size_of::<T>();
    while end - start >= lanes {
        let mut block = MaybeUninit::<[u8; BYTES]>::uninit();
        let block = block.as_mut_ptr().cast::<T>();
        // SAFETY: the lanes are in range, and `block` has room for them.
        unsafe {
            for lane in 0..lanes {
                one(left.add(start), right.add(start), block, lane, operation);
            }
            out.add(start)
                .cast::<u8>()
                .copy_from_nonoverlapping(block.cast(), lanes * size_of::<T>());
        }
        start += lanes;
        // SAFETY: this does nothing, but keeps the compiler from gathering lanes across blocks.
        unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) };
    }
    start
}

/// Applies an `f32` operation to `f16` data. Rounding twice is exact for one sum or product.
pub unsafe fn float16(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    operation: impl Fn(f32, f32) -> f32 + Copy,
) {
    let rounded = move |left: f16, right: f16| f16::from_f32(operation(left.into(), right.into()));
    // SAFETY: the caller's promise.
    unsafe {
        let done = match () {
            #[cfg(target_arch = "x86_64")]
            () if is_x86_feature_detected!("f16c") => {
                float16_vectors(left, right, out, bytes, operation)
            }
            () => 0,
        };
        for index in done..bytes / size_of::<f16>() {
            one(left.cast(), right.cast(), out.cast(), index, rounded);
        }
    }
}

/// The compiler finds no vectors in `f16`'s conversions. Returns how many elements are done.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "f16c")]
unsafe fn float16_vectors(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    operation: impl Fn(f32, f32) -> f32 + Copy,
) -> usize {
    use std::arch::x86_64::*;
    let vectors = bytes / size_of::<__m128i>();
    // SAFETY: the vectors lie within `bytes`, and each widens to eight floats.
    unsafe {
        let widen = |vector| std::mem::transmute::<__m256, [f32; 8]>(_mm256_cvtph_ps(vector));
        for index in 0..vectors {
            let [left, right] =
                [left.cast::<__m128i>().add(index), right.cast::<__m128i>().add(index)];
            let (mut result, right) = (widen(left.read_unaligned()), widen(right.read_unaligned()));
            for lane in 0..result.len() {
                result[lane] = operation(result[lane], right[lane]);
            }
            let result =
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(result.as_ptr()));
            out.cast::<__m128i>().add(index).write_unaligned(result);
        }
    }
    vectors * 8
}

/// `out = chosen`.
pub unsafe fn assign(chosen: *const u8, out: *mut u8, bytes: usize) {
    if bytes > 0 && chosen != out {
        // SAFETY: the caller's promise.
        unsafe { out.copy_from_nonoverlapping(chosen, bytes) }
    }
}
