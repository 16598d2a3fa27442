//! The private symbols that Fortran and C++ libraries import: ours, and MPICH 4.0's and 5.0's.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicI32;

use cohort::api::args::{Handle, Section};
use cohort::api::extensions::languages;
use cohort::api::kinds::{Comm, Datatype, Errhandler, Op, Request, Win};
use cohort::export_private;

use crate::{Mpich, data};

#[unsafe(no_mangle)]
static MPIR_fortran_true: AtomicI32 = AtomicI32::new(1);
#[unsafe(no_mangle)]
static MPIR_fortran_false: AtomicI32 = AtomicI32::new(0);

// MPICH 4.0's `mpi_f08` finds C's sentinels here.
#[unsafe(no_mangle)]
static MPIR_C_MPI_UNWEIGHTED: &c_int = data::MPI_UNWEIGHTED;
#[unsafe(no_mangle)]
static MPIR_C_MPI_WEIGHTS_EMPTY: &c_int = data::MPI_WEIGHTS_EMPTY;

cohort::export_fortran_calls!(Mpich);

/// What to pass for a buffer of `mpi_f08`, in a call that is made before its descriptor goes.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPII_Fortran_address(descriptor: *const c_void) -> *mut u8 {
    // SAFETY: passed on from the caller.
    unsafe { Section::address(descriptor) }
}

macro_rules! attributes {
    ($($kind:ty: $get:ident $set:ident;)*) => {$(export_private! { Mpich, "MPII_", "MPI_";
        $get running [object] (object: Handle<Mpich, $kind>, keyval: c_int, value: *mut c_void, flag: *mut c_int, form: c_int)
            => languages::get_attr_as::<Mpich, $kind>;
        $set running [object] (object: Handle<Mpich, $kind>, keyval: c_int, value: *mut c_void, form: c_int)
            => languages::set_attr_as::<Mpich, $kind>;
    })*};
}

attributes! {
    Comm: Comm_get_attr Comm_set_attr;
    Datatype: Type_get_attr Type_set_attr;
    Win: Win_get_attr Win_set_attr;
}

export_private! { Mpich, "MPII_", "MPII_";
    Keyval_set_proxy running [] (keyval: c_int, copy: *mut c_void, delete: *mut c_void)
        => languages::set_proxies::<Mpich>;
    Op_set_cxx running [] (op: Handle<Mpich, Op>, proxy: *mut c_void) => languages::set_op_proxy;
    Errhandler_set_cxx running [] (errhandler: Handle<Mpich, Errhandler>, proxy: *mut c_void)
        => languages::set_errhandler_proxy;
    Grequest_set_lang_f77 running [] (request: Handle<Mpich, Request>)
        => languages::call_back_in_fortran::<Mpich>;
}
