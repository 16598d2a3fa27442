//! Exported symbols that are not MPI calls.
//!
//! An executable may hold its own copy of an object here, so only the pointers' values count.

use std::ffi::{c_int, c_void};

#[unsafe(no_mangle)]
pub static MPI_UNWEIGHTED: &c_int = &SENTINELS[0];
#[unsafe(no_mangle)]
pub static MPI_WEIGHTS_EMPTY: &c_int = &SENTINELS[1];

static SENTINELS: [c_int; 2] = [0; 2];

/// The function behind the `MPI_*_DUP_FN` macros.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Dup_fn(
    _object: c_int,
    _keyval: c_int,
    _state: *mut c_void,
    value: *mut c_void,
    copy: *mut *mut c_void,
    keep: *mut c_int,
) -> c_int {
    // SAFETY: a copy callback is given both places to write.
    unsafe { (*copy, *keep) = (value, 1) };
    0
}
