//! The exported objects whose addresses are the predefined handles.
//!
//! An executable may hold its own copy of one, which the loader insists be of the same size.

use std::sync::atomic::AtomicU64;

use cohort::api::abi::Constants;

/// Takes groups of `bytes { HANDLE = symbol, }`.
macro_rules! objects {
    ($($bytes:literal { $($handle:ident = $symbol:ident,)* })*) => {
        // Being writable keeps the linker from merging them.
        $($(
            #[unsafe(no_mangle)]
            #[allow(non_upper_case_globals)]
            static $symbol: [AtomicU64; $bytes / 8] = [const { AtomicU64::new(0) }; _];
        )*)*

        #[allow(non_camel_case_types)]
        enum Place { $($($symbol,)*)* }

        /// Where in `ADDRESSES` each handle is.
        pub const PLACES: Constants = &[$($((stringify!($handle), Place::$symbol as i64),)*)*];
        pub const ADDRESSES: &[*const u8] = &[$($((&raw const $symbol).cast(),)*)*];
    };
}

objects! {
    256 {
        MPI_GROUP_EMPTY = ompi_mpi_group_empty,
        MPI_GROUP_NULL = ompi_mpi_group_null,
        MPI_INFO_ENV = ompi_mpi_info_env,
        MPI_INFO_NULL = ompi_mpi_info_null,
        MPI_MESSAGE_NO_PROC = ompi_message_no_proc,
        MPI_MESSAGE_NULL = ompi_message_null,
        MPI_REQUEST_NULL = ompi_request_null,
    }
    512 {
        MPIX_CXX_SHORT_FLOAT_COMPLEX = ompi_mpi_cxx_sfltcplex,
        MPIX_C_FLOAT16 = ompi_mpi_short_float,
        MPIX_C_SHORT_FLOAT_COMPLEX = ompi_mpi_c_short_float_complex,
        MPI_2COMPLEX = ompi_mpi_2cplex,
        MPI_2DOUBLE_COMPLEX = ompi_mpi_2dblcplex,
        MPI_2DOUBLE_PRECISION = ompi_mpi_2dblprec,
        MPI_2INT = ompi_mpi_2int,
        MPI_2INTEGER = ompi_mpi_2integer,
        MPI_2REAL = ompi_mpi_2real,
        MPI_AINT = ompi_mpi_aint,
        MPI_BYTE = ompi_mpi_byte,
        MPI_CHAR = ompi_mpi_char,
        MPI_CHARACTER = ompi_mpi_character,
        MPI_COMM_NULL = ompi_mpi_comm_null,
        MPI_COMM_SELF = ompi_mpi_comm_self,
        MPI_COMM_WORLD = ompi_mpi_comm_world,
        MPI_COMPLEX = ompi_mpi_cplex,
        MPI_COMPLEX16 = ompi_mpi_complex16,
        MPI_COMPLEX32 = ompi_mpi_complex32,
        MPI_COMPLEX4 = ompi_mpi_complex4,
        MPI_COMPLEX8 = ompi_mpi_complex8,
        MPI_COUNT = ompi_mpi_count,
        MPI_CXX_BOOL = ompi_mpi_cxx_bool,
        MPI_CXX_DOUBLE_COMPLEX = ompi_mpi_cxx_dblcplex,
        MPI_CXX_FLOAT_COMPLEX = ompi_mpi_cxx_cplex,
        MPI_CXX_LONG_DOUBLE_COMPLEX = ompi_mpi_cxx_ldblcplex,
        MPI_C_BOOL = ompi_mpi_c_bool,
        MPI_C_COMPLEX = ompi_mpi_c_float_complex,
        MPI_C_DOUBLE_COMPLEX = ompi_mpi_c_double_complex,
        MPI_C_LONG_DOUBLE_COMPLEX = ompi_mpi_c_long_double_complex,
        MPI_DATATYPE_NULL = ompi_mpi_datatype_null,
        MPI_DOUBLE = ompi_mpi_double,
        MPI_DOUBLE_COMPLEX = ompi_mpi_dblcplex,
        MPI_DOUBLE_INT = ompi_mpi_double_int,
        MPI_DOUBLE_PRECISION = ompi_mpi_dblprec,
        MPI_FLOAT = ompi_mpi_float,
        MPI_FLOAT_INT = ompi_mpi_float_int,
        MPI_INT = ompi_mpi_int,
        MPI_INT16_T = ompi_mpi_int16_t,
        MPI_INT32_T = ompi_mpi_int32_t,
        MPI_INT64_T = ompi_mpi_int64_t,
        MPI_INT8_T = ompi_mpi_int8_t,
        MPI_INTEGER = ompi_mpi_integer,
        MPI_INTEGER1 = ompi_mpi_integer1,
        MPI_INTEGER16 = ompi_mpi_integer16,
        MPI_INTEGER2 = ompi_mpi_integer2,
        MPI_INTEGER4 = ompi_mpi_integer4,
        MPI_INTEGER8 = ompi_mpi_integer8,
        MPI_LB = ompi_mpi_lb,
        MPI_LOGICAL = ompi_mpi_logical,
        MPI_LOGICAL1 = ompi_mpi_logical1,
        MPI_LOGICAL2 = ompi_mpi_logical2,
        MPI_LOGICAL4 = ompi_mpi_logical4,
        MPI_LOGICAL8 = ompi_mpi_logical8,
        MPI_LONG = ompi_mpi_long,
        MPI_LONG_DOUBLE = ompi_mpi_long_double,
        MPI_LONG_DOUBLE_INT = ompi_mpi_longdbl_int,
        MPI_LONG_INT = ompi_mpi_long_int,
        MPI_LONG_LONG_INT = ompi_mpi_long_long_int,
        MPI_OFFSET = ompi_mpi_offset,
        MPI_PACKED = ompi_mpi_packed,
        MPI_REAL = ompi_mpi_real,
        MPI_REAL16 = ompi_mpi_real16,
        MPI_REAL2 = ompi_mpi_real2,
        MPI_REAL4 = ompi_mpi_real4,
        MPI_REAL8 = ompi_mpi_real8,
        MPI_SESSION_NULL = ompi_mpi_instance_null,
        MPI_SHORT = ompi_mpi_short,
        MPI_SHORT_INT = ompi_mpi_short_int,
        MPI_SIGNED_CHAR = ompi_mpi_signed_char,
        MPI_UB = ompi_mpi_ub,
        MPI_UINT16_T = ompi_mpi_uint16_t,
        MPI_UINT32_T = ompi_mpi_uint32_t,
        MPI_UINT64_T = ompi_mpi_uint64_t,
        MPI_UINT8_T = ompi_mpi_uint8_t,
        MPI_UNSIGNED = ompi_mpi_unsigned,
        MPI_UNSIGNED_CHAR = ompi_mpi_unsigned_char,
        MPI_UNSIGNED_LONG = ompi_mpi_unsigned_long,
        MPI_UNSIGNED_LONG_LONG = ompi_mpi_unsigned_long_long,
        MPI_UNSIGNED_SHORT = ompi_mpi_unsigned_short,
        MPI_WCHAR = ompi_mpi_wchar,
        MPI_WIN_NULL = ompi_mpi_win_null,
    }
    1024 {
        MPIR_ERRORS_THROW_EXCEPTIONS = ompi_mpi_errors_throw_exceptions,
        MPI_ERRHANDLER_NULL = ompi_mpi_errhandler_null,
        MPI_ERRORS_ABORT = ompi_mpi_errors_abort,
        MPI_ERRORS_ARE_FATAL = ompi_mpi_errors_are_fatal,
        MPI_ERRORS_RETURN = ompi_mpi_errors_return,
    }
    1536 {
        MPI_FILE_NULL = ompi_mpi_file_null,
    }
    2048 {
        MPI_BAND = ompi_mpi_op_band,
        MPI_BOR = ompi_mpi_op_bor,
        MPI_BXOR = ompi_mpi_op_bxor,
        MPI_LAND = ompi_mpi_op_land,
        MPI_LOR = ompi_mpi_op_lor,
        MPI_LXOR = ompi_mpi_op_lxor,
        MPI_MAX = ompi_mpi_op_max,
        MPI_MAXLOC = ompi_mpi_op_maxloc,
        MPI_MIN = ompi_mpi_op_min,
        MPI_MINLOC = ompi_mpi_op_minloc,
        MPI_NO_OP = ompi_mpi_op_no_op,
        MPI_OP_NULL = ompi_mpi_op_null,
        MPI_PROD = ompi_mpi_op_prod,
        MPI_REPLACE = ompi_mpi_op_replace,
        MPI_SUM = ompi_mpi_op_sum,
    }
}
