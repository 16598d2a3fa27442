//! The procedures of MPICH's modules that `modules.F90` need not define. 4.0 and 5.0 differ in them.

use std::ffi::c_int;

use shims::{comparisons, export, shim, sizeof};

use crate::Mpich;
use crate::descriptor::Descriptor;

comparisons!(["__mpi_constants_MOD_\\kind\\()eq"]["__mpi_constants_MOD_\\kind\\()neq"]);

sizeof! {
    ["__mpi_sizeofs_MOD_mpi_sizeof_\\type\\rank"] for rank in ", v";
    1: "ch, ch1, i1",
    2: "i2",
    4: "i, i4, l, l4, r, r4",
    8: "i8, d, r8, cx, cx8",
    16: "cx16",
}

sizeof! {
    ["__mpi_f08_types_MOD_mpi_sizeof_\\type"] for rank in "any";
    1: "character, xint8",
    2: "xint16",
    4: "logical, xint32, xreal32",
    8: "xint64, xreal64, xcomplex32",
    16: "xreal128, xcomplex64",
    32: "xcomplex128",
}

// Ours serves every type.
export! {
    ["mpi_sizeof_f08ts_"]
    fn(x: &Descriptor, size: &mut c_int, ierror: Option<&mut c_int>) {
        *size = x.element_size as c_int;
        ierror.into_iter().for_each(|ierror| *ierror = 0);
    }
}

shim! {
    [
        "__mpi_f08_types_MOD_mpi_status_f2f08", "__mpi_f08_types_MOD_pmpi_status_f2f08",
        "__mpi_f08_types_MOD_mpi_status_f082f", "__mpi_f08_types_MOD_pmpi_status_f082f",
        "__mpi_f08_types_MOD_mpi_status_c2f08", "__mpi_f08_types_MOD_pmpi_status_c2f08",
        "__mpi_f08_types_MOD_mpi_status_f082c", "__mpi_f08_types_MOD_pmpi_status_f082c",
    ]
    Mpich, MPI_Status_f2f08 (raw(from), raw(to)) []
}

export! {
    for kind in "comm, datatype, errhandler, group, info, message, op, request, session, win";
    ["__mpi_f08_types_MOD_mpi_\\kind\\()_c2f", "__mpi_f08_types_MOD_mpi_\\kind\\()_f2c"]
    fn(handle: c_int) -> c_int {
        handle
    }
}

// 4.0 had these before the standard named them.
shim!(["mpi_delete_error_class_f08_"] Mpich, MPI_Remove_error_class (int(errorclass)) []);
shim!(["mpi_delete_error_code_f08_"] Mpich, MPI_Remove_error_code (int(errorcode)) []);
shim!(["mpi_delete_error_string_f08_"] Mpich, MPI_Remove_error_string (int(errorcode)) []);

// Programs in C call this so that MPICH finds its sentinels, which need no finding here.
export!(["mpirinitf_"] fn() {});
