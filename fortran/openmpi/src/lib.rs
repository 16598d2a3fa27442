//! The Fortran libraries that programs built against Open MPI 4.1 and 5.0 expect, all in one.

use std::ffi::c_int;

use shims::{Abi, Kind, Raw, Sentinel, shim, spelled};

// `modules.F90` defines the sentinels, and an executable may hold its own copies.
unsafe extern "C" {
    static mut mpi_fortran_bottom_: u8;
    static mut mpi_fortran_in_place_: u8;
    static mut mpi_fortran_status_ignore_: u8;
    static mut mpi_fortran_statuses_ignore_: u8;
    static mut mpi_fortran_errcodes_ignore_: u8;
    static mut mpi_fortran_unweighted_: u8;
    static mut mpi_fortran_weights_empty_: u8;
    static mut mpi_fortran_argv_null_: u8;
    static mut mpi_fortran_argvs_null_: u8;

    static mut MPI_F08_STATUS_IGNORE: Raw;
    static mut MPI_F08_STATUSES_IGNORE: Raw;
}

/// The three interfaces share their sentinels.
#[inline(always)]
fn address(sentinel: Sentinel) -> Option<Raw> {
    use Sentinel::*;
    let address = match sentinel {
        Bottom => &raw mut mpi_fortran_bottom_,
        InPlace => &raw mut mpi_fortran_in_place_,
        BufferAutomatic => return None,
        StatusIgnore => &raw mut mpi_fortran_status_ignore_,
        StatusesIgnore => &raw mut mpi_fortran_statuses_ignore_,
        ErrcodesIgnore => &raw mut mpi_fortran_errcodes_ignore_,
        Unweighted => &raw mut mpi_fortran_unweighted_,
        WeightsEmpty => &raw mut mpi_fortran_weights_empty_,
        ArgvNull => &raw mut mpi_fortran_argv_null_,
        ArgvsNull => &raw mut mpi_fortran_argvs_null_,
    };
    Some(address.cast())
}

struct OpenMpi;

impl Abi for OpenMpi {
    const CART: c_int = 1;
    const GRAPH: c_int = 2;

    #[inline(always)]
    fn is_pointer(_kind: Kind) -> bool {
        true
    }

    #[inline(always)]
    fn is(sentinel: Sentinel, given: Raw) -> bool {
        address(sentinel) == Some(given)
    }

    #[inline(always)]
    fn in_c(sentinel: Sentinel) -> usize {
        match sentinel {
            Sentinel::InPlace => 1,
            Sentinel::Unweighted => 2,
            Sentinel::WeightsEmpty => 3,
            _ => 0,
        }
    }

    unsafe fn statuses_for_c() -> [Raw; 2] {
        let statuses =
            [Sentinel::StatusIgnore, Sentinel::StatusesIgnore].map(|it| address(it).unwrap());
        // SAFETY: the caller's promise.
        unsafe { [MPI_F08_STATUS_IGNORE, MPI_F08_STATUSES_IGNORE] = statuses };
        statuses
    }
}

/// As in Open MPI, a shim calls the `PMPI_` name, and `mpi_f08` passes a buffer's plain address.
macro_rules! export_call {
    (old $lower:ident $upper:ident $_c:ident $profiled:ident $($row:tt)*) => {
        spelled!($lower $upper shim [] OpenMpi, $profiled $($row)*);
    };
    (new ($_prefix:literal $name:literal) $_c:ident $profiled:ident $($row:tt)*) => {
        shim!([concat!("mpi", $name, "_f08_"), concat!("pmpi", $name, "_f08_")] OpenMpi, $profiled $($row)*);
    };
    ($_form:ident ($_prefix:literal $name:literal) $lower:ident $upper:ident $_c:ident $profiled:ident $($row:tt)*) => {
        spelled! {
            $lower $upper shim [concat!("mpi", $name, "_f08_"), concat!("pmpi", $name, "_f08_")]
            OpenMpi, $profiled $($row)*
        }
    };
}

shims::common_calls!(export_call);
shims::common_procedures!(crate::OpenMpi);

// 5.0 moved the types from the one module to the other.
shims::comparisons! {
    ["__mpi_f08_types_MOD_ompi_\\kind\\()_op_eq", "__mpi_types_MOD_ompi_\\kind\\()_op_eq"]
    ["__mpi_f08_types_MOD_ompi_\\kind\\()_op_ne", "__mpi_types_MOD_ompi_\\kind\\()_op_ne"]
}
