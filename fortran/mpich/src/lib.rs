//! `libmpifort`: the Fortran library that programs built against MPICH expect.

mod descriptor;
mod modules;

use std::ffi::c_int;

use shims::{Abi, Kind, Raw, Sentinel, shim, spelled};

// `modules.F90` defines the sentinels, and an executable may hold its own copies.
unsafe extern "C" {
    /// `MPI_BOTTOM`, `MPI_IN_PLACE` and `MPI_STATUS_IGNORE`.
    static mut mpipriv1_: c_int;
    /// `MPI_STATUSES_IGNORE` and `MPI_ERRCODES_IGNORE`.
    static mut mpipriv2_: c_int;
    /// `MPI_ARGVS_NULL` and `MPI_ARGV_NULL`.
    static mut mpiprivc_: u8;
    static mut mpifcmb5_: c_int;
    static mut mpifcmb9_: c_int;
    static mut mpifcmba_: c_int;

    static mut MPIR_F08_MPI_BOTTOM: c_int;
    static mut MPIR_F08_MPI_IN_PLACE: c_int;
    static mut MPIR_F08_MPI_STATUS_IGNORE_OBJ: c_int;
    static mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ: c_int;
    static mut __mpi_f08_link_constants_MOD_mpi_argv_null: u8;
    static mut __mpi_f08_link_constants_MOD_mpi_argvs_null: u8;
    static mut __mpi_f08_link_constants_MOD_mpi_buffer_automatic: c_int;
    static mut __mpi_f08_link_constants_MOD_mpi_errcodes_ignore: c_int;
    static mut __mpi_f08_link_constants_MOD_mpi_unweighted: c_int;
    static mut __mpi_f08_link_constants_MOD_mpi_weights_empty: c_int;

    safe static MPI_UNWEIGHTED: usize;
    safe static MPI_WEIGHTS_EMPTY: usize;
}

const STATUS_SIZE: usize = 5;

/// The address for `mpif.h` and `use mpi`, and the one for `use mpi_f08`.
#[inline(always)]
fn addresses(sentinel: Sentinel) -> [Raw; 2] {
    macro_rules! at {
        ($block:ident[$index:expr], $variable:ident) => {
            [(&raw mut $block).wrapping_add($index).cast(), (&raw mut $variable).cast()]
        };
    }
    use Sentinel::*;
    match sentinel {
        Bottom => at!(mpipriv1_[0], MPIR_F08_MPI_BOTTOM),
        InPlace => at!(mpipriv1_[1], MPIR_F08_MPI_IN_PLACE),
        BufferAutomatic => at!(mpifcmba_[0], __mpi_f08_link_constants_MOD_mpi_buffer_automatic),
        StatusIgnore => at!(mpipriv1_[2], MPIR_F08_MPI_STATUS_IGNORE_OBJ),
        StatusesIgnore => at!(mpipriv2_[0], MPIR_F08_MPI_STATUSES_IGNORE_OBJ),
        ErrcodesIgnore => {
            at!(mpipriv2_[STATUS_SIZE], __mpi_f08_link_constants_MOD_mpi_errcodes_ignore)
        }
        Unweighted => at!(mpifcmb5_[0], __mpi_f08_link_constants_MOD_mpi_unweighted),
        WeightsEmpty => at!(mpifcmb9_[0], __mpi_f08_link_constants_MOD_mpi_weights_empty),
        ArgvNull => at!(mpiprivc_[1], __mpi_f08_link_constants_MOD_mpi_argv_null),
        ArgvsNull => at!(mpiprivc_[0], __mpi_f08_link_constants_MOD_mpi_argvs_null),
    }
}

/// `F08` is for the calls that differ in `mpi_f08`, where a buffer comes with its shape.
struct Mpich<const F08: bool = false>;

impl<const F08: bool> Abi for Mpich<F08> {
    const CART: c_int = 2;
    const GRAPH: c_int = 1;
    const TRIMS_ARGUMENTS: bool = !F08;

    #[inline(always)]
    fn is_pointer(kind: Kind) -> bool {
        kind == Kind::File
    }

    #[inline(always)]
    fn is(sentinel: Sentinel, address: Raw) -> bool {
        let [old, new] = addresses(sentinel);
        address == old || address == new
    }

    #[inline(always)]
    fn in_c(sentinel: Sentinel) -> usize {
        use Sentinel::*;
        match sentinel {
            Bottom | ErrcodesIgnore | ArgvNull | ArgvsNull => 0,
            StatusIgnore | StatusesIgnore => 1,
            InPlace => -1_isize as usize,
            BufferAutomatic => -2_isize as usize,
            Unweighted => MPI_UNWEIGHTED,
            WeightsEmpty => MPI_WEIGHTS_EMPTY,
        }
    }

    unsafe fn statuses_for_c() -> [Raw; 2] {
        [Sentinel::StatusIgnore, Sentinel::StatusesIgnore].map(|sentinel| addresses(sentinel)[0])
    }

    /// A predefined key is odd in C, and one more in Fortran.
    fn keyval_in_c(keyval: c_int) -> c_int {
        keyval - c_int::from(keyval >> 28 == 6 && keyval % 2 == 0)
    }

    #[inline(always)]
    unsafe fn address(buffer: Raw) -> Raw {
        // SAFETY: passed on from the caller.
        if F08 { unsafe { descriptor::address(buffer.cast()) } } else { buffer }
    }
}

/// Adds the names that `mpi_f08` has for a call and its profiling twin, for each suffix.
macro_rules! f08 {
    (($prefix:literal $name:literal) [$($suffix:literal)*] $then:ident ($($before:tt)*) $($row:tt)*) => {
        $then! {
            $($before)*
            [$(concat!($prefix, $name, $suffix), concat!("p", $prefix, "r", $name, $suffix)),*]
            $($row)*
        }
    };
}

/// As in MPICH, a shim calls the `MPI_` name, so that a profiler written in C sees Fortran's calls.
macro_rules! export_call {
    (plain $parts:tt $lower:ident $upper:ident $c:ident $_profiled:ident $($row:tt)*) => {
        f08!($parts ["_f08_"] spelled ($lower $upper shim) Mpich, $c $($row)*);
    };
    (choice $parts:tt $lower:ident $upper:ident $c:ident $_profiled:ident $($row:tt)*) => {
        spelled!($lower $upper shim [] Mpich, $c $($row)*);
        f08!($parts ["_f08ts_"] shim () Mpich<true>, $c $($row)*);
    };
    (old $lower:ident $upper:ident $c:ident $_profiled:ident $($row:tt)*) => {
        spelled!($lower $upper shim [] Mpich, $c $($row)*);
    };
    (new $parts:tt $c:ident $_profiled:ident $($row:tt)*) => {
        f08!($parts ["_f08_"] shim () Mpich<true>, $c $($row)*);
    };
    // MPICH 4.0 ends the names of large-count calls with `_large`.
    (large $parts:tt $c:ident $_profiled:ident $($row:tt)*) => {
        f08!($parts ["_c_f08_" "_f08_large_"] shim () Mpich, $c $($row)*);
    };
    (large_choice $parts:tt $c:ident $_profiled:ident $($row:tt)*) => {
        f08!($parts ["_c_f08ts_" "_f08ts_large_"] shim () Mpich<true>, $c $($row)*);
    };
}

shims::common_calls!(export_call);
shims::mpich_calls!(export_call);
shims::common_procedures!(crate::Mpich);
