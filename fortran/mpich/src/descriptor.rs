//! What gfortran passes for an argument of any type and rank.

use shims::Raw;

/// For each dimension, a stride and two bounds follow it.
#[repr(C)]
pub struct Descriptor {
    first: Raw,
    _offset: isize,
    pub element_size: isize,
    _version: i32,
    rank: u8,
    /// The bytes in one unit of a stride.
    span: isize,
}

unsafe extern "C" {
    fn MPII_Fortran_address(descriptor: *const Descriptor) -> Raw;
}

/// What to pass to C. Scalars and plain vectors, which most short messages are, save a call.
#[inline(always)]
pub unsafe fn address(descriptor: *const Descriptor) -> Raw {
    // SAFETY: the caller has a whole descriptor.
    unsafe {
        let Descriptor { first, element_size, rank, span, .. } = *descriptor;
        let is_plain =
            rank == 0 || (rank == 1 && *descriptor.add(1).cast::<isize>() * span == element_size);
        if is_plain { first } else { MPII_Fortran_address(descriptor) }
    }
}
