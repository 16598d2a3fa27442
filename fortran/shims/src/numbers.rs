//! Integers that C takes by value, counts differently, or keeps in another width.

use std::ffi::c_int;

use crate::{Abi, Args, Made, Pass, Raw, array};

/// C writes to a copy, which `finish` hands to Fortran's variable.
pub struct Through<T: Copy, F: FnMut(T)> {
    value: T,
    finish: F,
}

impl<T: Copy, F: FnMut(T)> Pass for Through<T, F> {
    type C = Raw;

    #[inline(always)]
    fn pass(&mut self) -> Raw {
        (&raw mut self.value).cast()
    }
}

impl<T: Copy, F: FnMut(T)> Drop for Through<T, F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.finish)(self.value);
    }
}

/// The indices of the requests that completed.
pub struct Indices {
    indices: Raw,
    outcount: *mut c_int,
}

impl Pass for Indices {
    type C = Raw;

    fn pass(&mut self) -> Raw {
        self.indices
    }
}

impl Drop for Indices {
    fn drop(&mut self) {
        // SAFETY: the call has written this many.
        unsafe { array::<c_int>(self.indices, *self.outcount) }.iter_mut().for_each(|it| *it += 1);
    }
}

impl<A: Abi> Args<A> {
    #[inline(always)]
    pub unsafe fn int(integer: Raw) -> c_int {
        // SAFETY: see `Args`.
        unsafe { *integer.cast() }
    }

    #[inline(always)]
    pub unsafe fn wide(integer: Raw) -> i64 {
        // SAFETY: see `Args`. A common block need not align its members.
        unsafe { integer.cast::<i64>().read_unaligned() }
    }

    pub unsafe fn keyval(keyval: Raw) -> c_int {
        // SAFETY: see `Args`.
        A::keyval_in_c(unsafe { Self::int(keyval) })
    }

    /// An `INTEGER` where C has an `MPI_Aint`, as in the calls of MPI-1.
    pub unsafe fn widened(integer: Raw) -> i64 {
        // SAFETY: see `Args`.
        unsafe { Self::int(integer) }.into()
    }

    pub unsafe fn all_widened(integers: Raw, count: Raw) -> Made<i64> {
        // SAFETY: see `Args`.
        let integers = unsafe { array::<c_int>(integers, Self::int(count)) };
        Made::Array(integers.iter().map(|&integer| integer.into()).collect())
    }

    pub unsafe fn narrowed(integer: Raw) -> impl Pass<C = Raw> {
        // SAFETY: see `Args`.
        Through { value: 0_i64, finish: move |value| unsafe { *integer.cast() = value as c_int } }
    }

    /// Fortran counts from 1. `MPI_UNDEFINED` is negative, and stays as it is.
    #[inline(always)]
    pub unsafe fn index(index: Raw) -> impl Pass<C = Raw> {
        // SAFETY: see `Args`.
        let finish = move |at: c_int| unsafe { *index.cast() = at + c_int::from(at >= 0) };
        Through { value: -1, finish }
    }

    pub unsafe fn indices(indices: Raw, outcount: Raw) -> Indices {
        // SAFETY: see `Args`. A call that fails may not set the count.
        unsafe { *outcount.cast() = 0 };
        Indices { indices, outcount: outcount.cast() }
    }

    /// The room for a string, and afterwards its length. C counts a terminator in both.
    pub unsafe fn room(length: Raw) -> impl Pass<C = Raw> {
        // SAFETY: see `Args`.
        let length = unsafe { &mut *length.cast::<c_int>() };
        let value = length.saturating_add((*length > 0).into());
        let finish = move |after: c_int| {
            if after != value {
                *length = after - 1;
            }
        };
        Through { value, finish }
    }
}
