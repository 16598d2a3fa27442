//! The procedures that only Fortran has: predefined callbacks, `MPI_SIZEOF` and the like.

use crate::Raw;

pub(crate) fn is_null_conversion(procedure: Raw) -> bool {
    // An executable may have an address of its own for each name.
    unsafe extern "C" {
        fn mpi_conversion_fn_null_();
        fn mpi_conversion_fn_null_c_();
        fn __mpi_f08_callbacks_MOD_mpi_conversion_fn_null();
        fn __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c();
    }
    let nulls = [
        mpi_conversion_fn_null_ as Raw,
        mpi_conversion_fn_null_c_ as Raw,
        __mpi_f08_callbacks_MOD_mpi_conversion_fn_null as Raw,
        __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c as Raw,
    ];
    nulls.contains(&procedure)
}

/// Exports a predefined callback for `mpif.h` and for `mpi_f08`.
#[macro_export]
macro_rules! callback {
    ($($lower:ident $upper:ident),* => $definition:tt) => {$(
        $crate::callback!($lower $upper $definition);
    )*};
    ($lower:ident $upper:ident { $($definition:tt)* }) => {
        $crate::spelled! {
            $lower $upper export [concat!("__mpi_f08_callbacks_MOD_", stringify!($lower))]
            $($definition)*
        }
    };
}

/// Exports `MPI_SIZEOF` under these names, for types of each size.
#[macro_export]
macro_rules! sizeof {
    ($names:tt for rank in $ranks:literal; $($size:literal: $types:literal),* $(,)?) => {$(
        $crate::export! {
            for type in $types; for rank in $ranks; $names
            fn(_x: $crate::Raw, size: &mut i32, ierror: Option<&mut i32>) {
                *size = $size;
                ierror.into_iter().for_each(|ierror| *ierror = 0);
            }
        }
    )*};
}

/// Exports `==` and `/=` of handles under these names, for each kind.
#[macro_export]
macro_rules! comparisons {
    ($equal:tt $unequal:tt) => {
        $crate::comparisons!($equal eq, $unequal ne);
    };
    ($($names:tt $test:ident),*) => {$(
        $crate::export! {
            for kind in "comm, datatype, errhandler, file, group, info, message, op, request, \
                session, stream, win";
            $names
            fn(left: &i32, right: &i32) -> i32 {
                left.$test(right).into()
            }
        }
    )*};
}

/// Exports the procedures that have the same names under every binary interface.
#[macro_export]
macro_rules! common_procedures {
    ($abi:ty) => {
        mod procedures {
            use $crate::{Abi, Raw, callback};

            #[used]
            #[unsafe(link_section = ".init_array")]
            static WHEN_LOADED: extern "C" fn() = publish_statuses;

            /// C may look at these even if it was C that called `MPI_Init`.
            extern "C" fn publish_statuses() {
                unsafe extern "C" {
                    static mut MPI_F_STATUS_IGNORE: Raw;
                    static mut MPI_F_STATUSES_IGNORE: Raw;
                }
                // SAFETY: no Fortran status can be in use before this library has been loaded.
                unsafe { [MPI_F_STATUS_IGNORE, MPI_F_STATUSES_IGNORE] = <$abi>::statuses_for_c() };
            }

            callback!(
                mpi_comm_dup_fn MPI_COMM_DUP_FN, mpi_type_dup_fn MPI_TYPE_DUP_FN,
                mpi_win_dup_fn MPI_WIN_DUP_FN => {
                fn(_: Raw, _: Raw, _: Raw, value: &i64, copy: &mut i64, flag: &mut i32, ierror: &mut i32) {
                    (*copy, *flag, *ierror) = (*value, 1, 0);
                }
            });
            callback!(mpi_dup_fn MPI_DUP_FN => {
                fn(_: Raw, _: Raw, _: Raw, value: &i32, copy: &mut i32, flag: &mut i32, ierror: &mut i32) {
                    (*copy, *flag, *ierror) = (*value, 1, 0);
                }
            });
            callback!(
                mpi_comm_null_copy_fn MPI_COMM_NULL_COPY_FN, mpi_null_copy_fn MPI_NULL_COPY_FN,
                mpi_type_null_copy_fn MPI_TYPE_NULL_COPY_FN,
                mpi_win_null_copy_fn MPI_WIN_NULL_COPY_FN => {
                fn(_: Raw, _: Raw, _: Raw, _: Raw, _: Raw, flag: &mut i32, ierror: &mut i32) {
                    (*flag, *ierror) = (0, 0);
                }
            });
            callback!(
                mpi_comm_null_delete_fn MPI_COMM_NULL_DELETE_FN, mpi_null_delete_fn MPI_NULL_DELETE_FN,
                mpi_type_null_delete_fn MPI_TYPE_NULL_DELETE_FN,
                mpi_win_null_delete_fn MPI_WIN_NULL_DELETE_FN => {
                fn(_: Raw, _: Raw, _: Raw, _: Raw, ierror: &mut i32) {
                    *ierror = 0;
                }
            });
            callback!(
                mpi_conversion_fn_null MPI_CONVERSION_FN_NULL,
                mpi_conversion_fn_null_c MPI_CONVERSION_FN_NULL_C => {
                fn(_: Raw, _: Raw, _: Raw, _: Raw, _: Raw, _: Raw, ierror: &mut i32) {
                    *ierror = 0;
                }
            });

            // It is enough that the compiler cannot see what this does with its argument.
            $crate::spelled! {
                mpi_f_sync_reg MPI_F_SYNC_REG export [
                    "mpi_f_sync_reg_f08_", "pmpi_f_sync_reg_f08_",
                    "mpi_f_sync_reg_f08ts_", "pmpir_f_sync_reg_f08ts_"
                ]
                fn() {}
            }

            $crate::sizeof! {
                ["mpi_sizeof_\\type\\()_\\rank", "pmpi_sizeof_\\type\\()_\\rank"]
                for rank in "scalar_,r1_,r2_,r3_,r4_,r5_,r6_,r7_,r8_,r9_,r10_,r11_,r12_,r13_,r14_,r15_";
                1: "character, int8",
                2: "int16",
                4: "int32, logical, real32",
                8: "int64, real64, complex32",
                16: "real128, complex64",
                32: "complex128",
            }
        }
    };
}
