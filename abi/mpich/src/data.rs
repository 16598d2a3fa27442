//! Exported symbols that are not MPI calls.
//!
//! An executable may hold its own copy of an object here, so only the pointers' values count.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering::Relaxed};

use crate::status::Status;

/// Memory that Fortran takes for a status.
type StatusObject = [AtomicI32; size_of::<Status>() / size_of::<c_int>()];

#[unsafe(no_mangle)]
pub static MPI_UNWEIGHTED: &c_int = &SENTINELS[0];
#[unsafe(no_mangle)]
pub static MPI_WEIGHTS_EMPTY: &c_int = &SENTINELS[1];
#[unsafe(no_mangle)]
pub static MPI_T_PVAR_ALL_HANDLES: &c_int = &SENTINELS[2];

static SENTINELS: [c_int; 3] = [0; 3];

// The Fortran library sets these two to addresses in its common block.
#[unsafe(no_mangle)]
static MPI_F_STATUS_IGNORE: AtomicPtr<c_int> = AtomicPtr::new(null_mut());
#[unsafe(no_mangle)]
static MPI_F_STATUSES_IGNORE: AtomicPtr<c_int> = AtomicPtr::new(null_mut());

#[unsafe(no_mangle)]
static MPIR_F08_MPI_STATUS_IGNORE_OBJ: StatusObject = [const { AtomicI32::new(0) }; _];
#[unsafe(no_mangle)]
static MPIR_F08_MPI_STATUSES_IGNORE_OBJ: StatusObject = [const { AtomicI32::new(0) }; _];
#[unsafe(no_mangle)]
static MPI_F08_STATUS_IGNORE: AtomicPtr<c_int> =
    AtomicPtr::new(MPIR_F08_MPI_STATUS_IGNORE_OBJ[0].as_ptr());
#[unsafe(no_mangle)]
static MPI_F08_STATUSES_IGNORE: AtomicPtr<c_int> =
    AtomicPtr::new(MPIR_F08_MPI_STATUSES_IGNORE_OBJ[0].as_ptr());

pub fn ignored_fortran_statuses() -> [usize; 4] {
    [&MPI_F_STATUS_IGNORE, &MPI_F_STATUSES_IGNORE, &MPI_F08_STATUS_IGNORE, &MPI_F08_STATUSES_IGNORE]
        .map(|sentinel| sentinel.load(Relaxed).addr())
}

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
