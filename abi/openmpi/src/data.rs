//! Exported symbols that are neither MPI calls nor handles.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

macro_rules! statics {
    ($($name:ident)*: $type:ty = $value:expr) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_upper_case_globals)]
        static $name: $type = $value;
    )*};
}

macro_rules! functions {
    ($($name:ident)* => $definition:tt) => {$(functions!(@one $name $definition);)*};
    (@one $name:ident { $parameters:tt $body:expr }) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name $parameters -> c_int {
            $body
        }
    };
}

// The Fortran library sets these.
statics! {
    MPI_F_STATUS_IGNORE MPI_F_STATUSES_IGNORE MPI_F08_STATUS_IGNORE MPI_F08_STATUSES_IGNORE:
    AtomicPtr<c_int> = AtomicPtr::new(null_mut())
}

pub fn ignored_fortran_statuses() -> [usize; 4] {
    [&MPI_F_STATUS_IGNORE, &MPI_F_STATUSES_IGNORE, &MPI_F08_STATUS_IGNORE, &MPI_F08_STATUSES_IGNORE]
        .map(|sentinel| sentinel.load(Relaxed).addr())
}

functions! {
    OMPI_C_MPI_DUP_FN OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_WIN_DUP_FN => {
        (_: usize, _: c_int, _: usize, value: usize, copy: &mut usize, keep: &mut c_int)
        { (*copy, *keep) = (value, 1); 0 }
    }
}

functions! {
    OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_COPY_FN
    OMPI_C_MPI_WIN_NULL_COPY_FN => {
        (_: usize, _: c_int, _: usize, _: usize, _: usize, keep: &mut c_int)
        { *keep = 0; 0 }
    }
}

functions! {
    OMPI_C_MPI_NULL_DELETE_FN OMPI_C_MPI_COMM_NULL_DELETE_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN
    OMPI_C_MPI_WIN_NULL_DELETE_FN => { (_: usize, _: c_int, _: usize, _: usize) 0 }
}

// Every C++ program that was built with Open MPI 4.1's header loads its `libmpi_cxx`, which imports
// these. Only the callbacks of the C++ bindings use them.
statics! {
    ompi_errcode_intern_lastused ompi_errcodes_intern ompi_registered_datareps:
    [AtomicU64; 16] = [const { AtomicU64::new(0) }; _]
}

functions! {
    ompi_attr_create_keyval ompi_errhandler_create ompi_errhandler_invoke
    ompi_op_set_cxx_callback => {
        () cohort::job::abort(1, "Cohort does not serve the callbacks of Open MPI's C++ bindings")
    }
}
