//! Turns Fortran's MPI calls into C's. There is no engine here: a shim calls `libmpi`'s symbols.
//!
//! A row of the generated table passes each argument through one of the adapters of [`Args`]. An
//! adapter's result lives until the C call has returned, and writes to Fortran when it is dropped.

// Every adapter has the one requirement that `Args` states.
#![allow(clippy::missing_safety_doc)]

mod export;
mod handles;
mod numbers;
pub mod procedures;
#[rustfmt::skip]
mod table;
mod text;

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;

pub use handles::Kind;

/// Fortran passes every argument by its address.
pub type Raw = *mut c_void;

/// A constant that is known by its address.
#[derive(Clone, Copy)]
pub enum Sentinel {
    Bottom,
    InPlace,
    BufferAutomatic,
    StatusIgnore,
    StatusesIgnore,
    ErrcodesIgnore,
    Unweighted,
    WeightsEmpty,
    ArgvNull,
    ArgvsNull,
}

/// What tells one binary interface from another. A status has C's layout in all of them.
pub trait Abi {
    const CART: c_int;
    const GRAPH: c_int;
    /// Whether the arguments of a spawned command lose their leading blanks, as the standard asks.
    const TRIMS_ARGUMENTS: bool = true;

    /// Whether C's handles of this kind are pointers, rather than Fortran's integers.
    fn is_pointer(kind: Kind) -> bool;
    fn is(sentinel: Sentinel, address: Raw) -> bool;
    fn in_c(sentinel: Sentinel) -> usize;

    /// Gives what `MPI_F_STATUS_IGNORE` and `MPI_F_STATUSES_IGNORE` are to be.
    ///
    /// # Safety
    /// The library is being loaded.
    unsafe fn statuses_for_c() -> [Raw; 2];

    fn keyval_in_c(keyval: c_int) -> c_int {
        keyval
    }

    /// The address for C of a buffer of any type.
    unsafe fn address(buffer: Raw) -> Raw {
        buffer
    }
}

/// What an adapter gives.
pub trait Pass {
    type C;
    fn pass(&mut self) -> Self::C;
}

macro_rules! passed_as_they_are {
    ($($type:ty),*) => {$(
        impl Pass for $type {
            type C = Self;

            #[inline(always)]
            fn pass(&mut self) -> Self {
                *self
            }
        }
    )*};
}

passed_as_they_are!(Raw, c_int, i64, isize);

/// An array that was made for C, or else a pointer to pass on.
pub enum Made<T> {
    Array(Vec<T>),
    Not(Raw),
}

impl<T> Pass for Made<T> {
    type C = Raw;

    #[inline(always)]
    fn pass(&mut self) -> Raw {
        match self {
            Self::Array(array) => array.as_mut_ptr().cast(),
            Self::Not(pointer) => *pointer,
        }
    }
}

/// A negative count is for the C call to refuse.
unsafe fn array<'call, T>(first: Raw, count: c_int) -> &'call mut [T] {
    // SAFETY: the caller has an array of this length.
    unsafe { std::slice::from_raw_parts_mut(first.cast(), count.max(0) as usize) }
}

/// The adapters. Each needs the arguments of a Fortran call that follows the standard.
pub struct Args<A>(PhantomData<A>);

impl<A: Abi> Args<A> {
    /// For whatever C reads and writes as Fortran does. That includes a `LOGICAL`.
    #[inline(always)]
    pub unsafe fn raw(argument: Raw) -> Raw {
        argument
    }

    #[inline(always)]
    fn among<const N: usize>(sentinels: [Sentinel; N], address: Raw) -> Raw {
        match sentinels.into_iter().find(|&sentinel| A::is(sentinel, address)) {
            Some(sentinel) => std::ptr::with_exposed_provenance_mut(A::in_c(sentinel)),
            None => address,
        }
    }

    #[inline(always)]
    pub unsafe fn buffer(buffer: Raw) -> Raw {
        use Sentinel::{Bottom, BufferAutomatic, InPlace};
        // SAFETY: see `Args`.
        Self::among([Bottom, InPlace, BufferAutomatic], unsafe { A::address(buffer) })
    }

    #[inline(always)]
    pub unsafe fn status(status: Raw) -> Raw {
        Self::among([Sentinel::StatusIgnore, Sentinel::StatusesIgnore], status)
    }

    pub unsafe fn errcodes(errcodes: Raw) -> Raw {
        Self::among([Sentinel::ErrcodesIgnore], errcodes)
    }

    pub unsafe fn weights(weights: Raw) -> Raw {
        Self::among([Sentinel::Unweighted, Sentinel::WeightsEmpty], weights)
    }

    /// The procedure of a data representation, which may be `MPI_CONVERSION_FN_NULL`.
    pub unsafe fn conversion(procedure: Raw) -> Raw {
        if procedures::is_null_conversion(procedure) { std::ptr::null_mut() } else { procedure }
    }

    /// Only `mpi_f08` has a variable for the address of a detached buffer.
    pub unsafe fn unwanted(_address: Raw) -> Made<usize> {
        Made::Array(vec![0])
    }
}
