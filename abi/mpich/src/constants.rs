//! The values that MPICH's binaries were compiled with. `include/mpi.h` is generated from them.

cohort::constants! {
    "int" {
        MPI_SUBVERSION = 0,
        MPI_VERSION = 5,
    }
    "int" {
        MPI_BSEND_OVERHEAD = 96,
        MPI_MAX_DATAREP_STRING = 128,
        MPI_MAX_OBJECT_NAME = 128,
        MPI_MAX_PROCESSOR_NAME = 128,
        MPI_MAX_INFO_KEY = 255,
        MPI_MAX_PORT_NAME = 256,
        MPI_MAX_PSET_NAME_LEN = 256,
        MPI_MAX_STRINGTAG_LEN = 256,
        MPI_MAX_ERROR_STRING = 512,
        MPI_MAX_INFO_VAL = 1024,
        MPI_MAX_LIBRARY_VERSION_STRING = 8192,
    }
    "int" {
        MPI_UNDEFINED = -32766,
        MPI_ROOT = -3,
        MPI_ANY_SOURCE = -2,
        MPI_ANY_TAG = -1,
        MPI_PROC_NULL = -1,
    }
    "int" {
        MPI_SUCCESS = 0,
        MPI_ERR_BUFFER = 1,
        MPI_ERR_COUNT = 2,
        MPI_ERR_TYPE = 3,
        MPI_ERR_TAG = 4,
        MPI_ERR_COMM = 5,
        MPI_ERR_RANK = 6,
        MPI_ERR_ROOT = 7,
        MPI_ERR_GROUP = 8,
        MPI_ERR_OP = 9,
        MPI_ERR_TOPOLOGY = 10,
        MPI_ERR_DIMS = 11,
        MPI_ERR_ARG = 12,
        MPI_ERR_UNKNOWN = 13,
        MPI_ERR_TRUNCATE = 14,
        MPI_ERR_OTHER = 15,
        MPI_ERR_INTERN = 16,
        MPI_ERR_IN_STATUS = 17,
        MPI_ERR_PENDING = 18,
        MPI_ERR_REQUEST = 19,
        MPI_ERR_ACCESS = 20,
        MPI_ERR_AMODE = 21,
        MPI_ERR_BAD_FILE = 22,
        MPI_ERR_CONVERSION = 23,
        MPI_ERR_DUP_DATAREP = 24,
        MPI_ERR_FILE_EXISTS = 25,
        MPI_ERR_FILE_IN_USE = 26,
        MPI_ERR_FILE = 27,
        MPI_ERR_INFO = 28,
        MPI_ERR_INFO_KEY = 29,
        MPI_ERR_INFO_VALUE = 30,
        MPI_ERR_INFO_NOKEY = 31,
        MPI_ERR_IO = 32,
        MPI_ERR_NAME = 33,
        MPI_ERR_NO_MEM = 34,
        MPI_ERR_NOT_SAME = 35,
        MPI_ERR_NO_SPACE = 36,
        MPI_ERR_NO_SUCH_FILE = 37,
        MPI_ERR_PORT = 38,
        MPI_ERR_QUOTA = 39,
        MPI_ERR_READ_ONLY = 40,
        MPI_ERR_SERVICE = 41,
        MPI_ERR_SPAWN = 42,
        MPI_ERR_UNSUPPORTED_DATAREP = 43,
        MPI_ERR_UNSUPPORTED_OPERATION = 44,
        MPI_ERR_WIN = 45,
        MPI_ERR_BASE = 46,
        MPI_ERR_LOCKTYPE = 47,
        MPI_ERR_KEYVAL = 48,
        MPI_ERR_RMA_CONFLICT = 49,
        MPI_ERR_RMA_SYNC = 50,
        MPI_ERR_SIZE = 51,
        MPI_ERR_DISP = 52,
        MPI_ERR_ASSERT = 53,
        MPI_ERR_RMA_RANGE = 55,
        MPI_ERR_RMA_ATTACH = 56,
        MPI_ERR_RMA_SHARED = 57,
        MPI_ERR_RMA_FLAVOR = 58,
        MPI_T_ERR_MEMORY = 59,
        MPI_T_ERR_NOT_INITIALIZED = 60,
        MPI_T_ERR_CANNOT_INIT = 61,
        MPI_T_ERR_INVALID_INDEX = 62,
        MPI_T_ERR_INVALID_ITEM = 63,
        MPI_T_ERR_INVALID_HANDLE = 64,
        MPI_T_ERR_OUT_OF_HANDLES = 65,
        MPI_T_ERR_OUT_OF_SESSIONS = 66,
        MPI_T_ERR_INVALID_SESSION = 67,
        MPI_T_ERR_CVAR_SET_NOT_NOW = 68,
        MPI_T_ERR_CVAR_SET_NEVER = 69,
        MPI_T_ERR_PVAR_NO_STARTSTOP = 70,
        MPI_T_ERR_PVAR_NO_WRITE = 71,
        MPI_T_ERR_PVAR_NO_ATOMIC = 72,
        MPI_T_ERR_INVALID_NAME = 73,
        MPI_T_ERR_INVALID = 74,
        MPI_ERR_SESSION = 75,
        MPI_ERR_PROC_ABORTED = 76,
        MPI_ERR_VALUE_TOO_LARGE = 77,
        MPI_T_ERR_NOT_SUPPORTED = 78,
        MPI_T_ERR_NOT_ACCESSIBLE = 79,
        MPI_ERR_ERRHANDLER = 80,
        MPI_ERR_ABI = 81,
        MPIX_ERR_PROC_FAILED = 101,
        MPIX_ERR_PROC_FAILED_PENDING = 102,
        MPIX_ERR_REVOKED = 103,
        MPIX_ERR_EAGAIN = 104,
        MPIX_ERR_NOREQ = 105,
        MPIX_ERR_STREAM = 106,
        MPIX_ERR_TIMEOUT = 107,
        MPI_ERR_LASTCODE = 0x3fffffff,
    }
    "int" {
        MPI_THREAD_SINGLE = 0,
        MPI_THREAD_FUNNELED = 1,
        MPI_THREAD_SERIALIZED = 2,
        MPI_THREAD_MULTIPLE = 3,
    }
    "int" {
        MPI_IDENT = 0,
        MPI_CONGRUENT = 1,
        MPI_SIMILAR = 2,
        MPI_UNEQUAL = 3,
    }
    "int" {
        MPI_GRAPH = 1,
        MPI_CART = 2,
        MPI_DIST_GRAPH = 3,
    }
    "int" {
        MPI_COMM_TYPE_SHARED = 1,
        MPI_COMM_TYPE_HW_GUIDED = 2,
        MPI_COMM_TYPE_HW_UNGUIDED = 3,
        MPI_COMM_TYPE_RESOURCE_GUIDED = 4,
        MPIX_COMM_TYPE_NEIGHBORHOOD = 5,
    }
    "int" {
        MPI_COMBINER_NAMED = 1,
        MPI_COMBINER_DUP = 2,
        MPI_COMBINER_CONTIGUOUS = 3,
        MPI_COMBINER_VECTOR = 4,
        MPI_COMBINER_HVECTOR_INTEGER = 5,
        MPI_COMBINER_HVECTOR = 6,
        MPI_COMBINER_INDEXED = 7,
        MPI_COMBINER_HINDEXED_INTEGER = 8,
        MPI_COMBINER_HINDEXED = 9,
        MPI_COMBINER_INDEXED_BLOCK = 10,
        MPI_COMBINER_STRUCT_INTEGER = 11,
        MPI_COMBINER_STRUCT = 12,
        MPI_COMBINER_SUBARRAY = 13,
        MPI_COMBINER_DARRAY = 14,
        MPI_COMBINER_F90_REAL = 15,
        MPI_COMBINER_F90_COMPLEX = 16,
        MPI_COMBINER_F90_INTEGER = 17,
        MPI_COMBINER_RESIZED = 18,
        MPI_COMBINER_HINDEXED_BLOCK = 19,
        MPI_COMBINER_VALUE_INDEX = 20,
    }
    "int" {
        MPI_DISTRIBUTE_DFLT_DARG = -49767,
        MPI_ORDER_C = 56,
        MPI_ORDER_FORTRAN = 57,
        MPI_DISTRIBUTE_BLOCK = 121,
        MPI_DISTRIBUTE_CYCLIC = 122,
        MPI_DISTRIBUTE_NONE = 123,
    }
    "int" {
        MPI_TYPECLASS_REAL = 1,
        MPI_TYPECLASS_INTEGER = 2,
        MPI_TYPECLASS_COMPLEX = 3,
    }
    "int" {
        MPI_KEYVAL_INVALID = 0x24000000,
        MPI_TAG_UB = 0x64400001,
        MPI_HOST = 0x64400003,
        MPI_IO = 0x64400005,
        MPI_WTIME_IS_GLOBAL = 0x64400007,
        MPI_UNIVERSE_SIZE = 0x64400009,
        MPI_LASTUSEDCODE = 0x6440000b,
        MPI_APPNUM = 0x6440000d,
        MPI_WIN_BASE = 0x66000001,
        MPI_WIN_SIZE = 0x66000003,
        MPI_WIN_DISP_UNIT = 0x66000005,
        MPI_WIN_CREATE_FLAVOR = 0x66000007,
        MPI_WIN_MODEL = 0x66000009,
    }
    "int" {
        MPI_WIN_FLAVOR_CREATE = 1,
        MPI_WIN_SEPARATE = 1,
        MPI_WIN_FLAVOR_ALLOCATE = 2,
        MPI_WIN_UNIFIED = 2,
        MPI_WIN_FLAVOR_DYNAMIC = 3,
        MPI_WIN_FLAVOR_SHARED = 4,
        MPI_LOCK_EXCLUSIVE = 234,
        MPI_LOCK_SHARED = 235,
    }
    "int" {
        MPI_MODE_CREATE = 1,
        MPI_MODE_RDONLY = 2,
        MPI_MODE_WRONLY = 4,
        MPI_MODE_RDWR = 8,
        MPI_MODE_DELETE_ON_CLOSE = 16,
        MPI_MODE_UNIQUE_OPEN = 32,
        MPI_MODE_EXCL = 64,
        MPI_MODE_APPEND = 128,
        MPI_MODE_SEQUENTIAL = 256,
        MPI_SEEK_SET = 600,
        MPI_SEEK_CUR = 602,
        MPI_SEEK_END = 604,
        MPI_MODE_NOCHECK = 1024,
        MPI_MODE_NOSTORE = 2048,
        MPI_MODE_NOPUT = 4096,
        MPI_MODE_NOPRECEDE = 8192,
        MPI_MODE_NOSUCCEED = 16384,
    }
    "int" {
        MPI_F_SOURCE = 2,
        MPI_F_TAG = 3,
        MPI_F_ERROR = 4,
        MPI_F_STATUS_SIZE = 5,
    }
    "int" {
        MPI_T_VERBOSITY_INVALID = 0,
        MPI_T_VERBOSITY_USER_BASIC = 221,
        MPI_T_VERBOSITY_USER_DETAIL = 222,
        MPI_T_VERBOSITY_USER_ALL = 223,
        MPI_T_VERBOSITY_TUNER_BASIC = 224,
        MPI_T_VERBOSITY_TUNER_DETAIL = 225,
        MPI_T_VERBOSITY_TUNER_ALL = 226,
        MPI_T_VERBOSITY_MPIDEV_BASIC = 227,
        MPI_T_VERBOSITY_MPIDEV_DETAIL = 228,
        MPI_T_VERBOSITY_MPIDEV_ALL = 229,
    }
    "int" {
        MPI_T_BIND_INVALID = 0,
        MPI_T_BIND_NO_OBJECT = 9700,
        MPI_T_BIND_MPI_COMM = 9701,
        MPI_T_BIND_MPI_DATATYPE = 9702,
        MPI_T_BIND_MPI_ERRHANDLER = 9703,
        MPI_T_BIND_MPI_FILE = 9704,
        MPI_T_BIND_MPI_GROUP = 9705,
        MPI_T_BIND_MPI_OP = 9706,
        MPI_T_BIND_MPI_REQUEST = 9707,
        MPI_T_BIND_MPI_WIN = 9708,
        MPI_T_BIND_MPI_MESSAGE = 9709,
        MPI_T_BIND_MPI_INFO = 9710,
        MPI_T_BIND_MPI_SESSION = 9711,
    }
    "int" {
        MPI_T_SCOPE_INVALID = 0,
        MPI_T_SCOPE_CONSTANT = 60438,
        MPI_T_SCOPE_READONLY = 60439,
        MPI_T_SCOPE_LOCAL = 60440,
        MPI_T_SCOPE_GROUP = 60441,
        MPI_T_SCOPE_GROUP_EQ = 60442,
        MPI_T_SCOPE_ALL = 60443,
        MPI_T_SCOPE_ALL_EQ = 60444,
    }
    "int" {
        MPI_T_PVAR_CLASS_INVALID = 0,
        MPI_T_PVAR_CLASS_STATE = 240,
        MPI_T_PVAR_CLASS_LEVEL = 241,
        MPI_T_PVAR_CLASS_SIZE = 242,
        MPI_T_PVAR_CLASS_PERCENTAGE = 243,
        MPI_T_PVAR_CLASS_HIGHWATERMARK = 244,
        MPI_T_PVAR_CLASS_LOWWATERMARK = 245,
        MPI_T_PVAR_CLASS_COUNTER = 246,
        MPI_T_PVAR_CLASS_AGGREGATE = 247,
        MPI_T_PVAR_CLASS_TIMER = 248,
        MPI_T_PVAR_CLASS_GENERIC = 249,
    }
    "int" {
        MPI_T_CB_REQUIRE_NONE = 0,
        MPI_T_SOURCE_ORDERED = 0,
        MPI_T_CB_REQUIRE_MPI_RESTRICTED = 1,
        MPI_T_SOURCE_UNORDERED = 1,
        MPI_T_CB_REQUIRE_THREAD_SAFE = 2,
        MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE = 3,
    }
    "int" {
        MPIX_GPU_SUPPORT_CUDA = 0,
        MPIX_GPU_SUPPORT_ZE = 1,
        MPIX_GPU_SUPPORT_HIP = 2,
    }
    "int" {
        MPIX_ASYNC_NOPROGRESS = 0,
        MPIX_ASYNC_DONE = 1,
    }
    "MPIX_Stream" {
        MPIX_STREAM_NULL = 0x3c000000,
    }
    "MPI_Comm" {
        MPI_COMM_NULL = 0x04000000,
        MPI_COMM_WORLD = 0x44000000,
        MPI_COMM_SELF = 0x44000001,
    }
    "MPI_Datatype" {
        MPI_FLOAT_INT = 0x8c000000,
        MPI_DOUBLE_INT = 0x8c000001,
        MPI_LONG_INT = 0x8c000002,
        MPI_SHORT_INT = 0x8c000003,
        MPI_LONG_DOUBLE_INT = 0x8c000004,
        MPI_CHAR = 0x4c000101,
        MPI_UNSIGNED_CHAR = 0x4c000102,
        MPI_SHORT = 0x4c000203,
        MPI_UNSIGNED_SHORT = 0x4c000204,
        MPI_INT = 0x4c000405,
        MPI_UNSIGNED = 0x4c000406,
        MPI_LONG = 0x4c000807,
        MPI_UNSIGNED_LONG = 0x4c000808,
        MPI_LONG_LONG = 0x4c000809,
        MPI_LONG_LONG_INT = 0x4c000809,
        MPI_FLOAT = 0x4c00040a,
        MPI_DOUBLE = 0x4c00080b,
        MPI_LONG_DOUBLE = 0x4c00100c,
        MPI_BYTE = 0x4c00010d,
        MPI_WCHAR = 0x4c00040e,
        MPI_PACKED = 0x4c00010f,
        MPI_LB = 0x4c000010,
        MPI_UB = 0x4c000011,
        MPI_2INT = 0x4c000816,
        MPI_SIGNED_CHAR = 0x4c000118,
        MPI_UNSIGNED_LONG_LONG = 0x4c000819,
        MPI_CHARACTER = 0x4c00011a,
        MPI_INTEGER = 0x4c00041b,
        MPI_REAL = 0x4c00041c,
        MPI_LOGICAL = 0x4c00041d,
        MPI_COMPLEX = 0x4c00081e,
        MPI_DOUBLE_PRECISION = 0x4c00081f,
        MPI_2INTEGER = 0x4c000820,
        MPI_2REAL = 0x4c000821,
        MPI_DOUBLE_COMPLEX = 0x4c001022,
        MPI_2DOUBLE_PRECISION = 0x4c001023,
        MPI_REAL2 = 0x4c000226,
        MPI_REAL4 = 0x4c000427,
        MPI_COMPLEX8 = 0x4c000828,
        MPI_REAL8 = 0x4c000829,
        MPI_COMPLEX16 = 0x4c00102a,
        MPI_REAL16 = 0x4c00102b,
        MPI_COMPLEX32 = 0x4c00202c,
        MPI_INTEGER1 = 0x4c00012d,
        MPI_COMPLEX4 = 0x4c00042e,
        MPI_INTEGER2 = 0x4c00022f,
        MPI_INTEGER4 = 0x4c000430,
        MPI_INTEGER8 = 0x4c000831,
        MPI_INTEGER16 = 0x4c001032,
        MPI_CXX_BOOL = 0x4c000133,
        MPI_CXX_FLOAT_COMPLEX = 0x4c000834,
        MPI_CXX_DOUBLE_COMPLEX = 0x4c001035,
        MPI_CXX_LONG_DOUBLE_COMPLEX = 0x4c002036,
        MPI_INT8_T = 0x4c000137,
        MPI_INT16_T = 0x4c000238,
        MPI_INT32_T = 0x4c000439,
        MPI_INT64_T = 0x4c00083a,
        MPI_UINT8_T = 0x4c00013b,
        MPI_UINT16_T = 0x4c00023c,
        MPI_UINT32_T = 0x4c00043d,
        MPI_UINT64_T = 0x4c00083e,
        MPI_C_BOOL = 0x4c00013f,
        MPI_C_COMPLEX = 0x4c000840,
        MPI_C_FLOAT_COMPLEX = 0x4c000840,
        MPI_C_DOUBLE_COMPLEX = 0x4c001041,
        MPI_C_LONG_DOUBLE_COMPLEX = 0x4c002042,
        MPI_AINT = 0x4c000843,
        MPI_OFFSET = 0x4c000844,
        MPI_COUNT = 0x4c000845,
        MPIX_C_FLOAT16 = 0x4c000246,
        MPI_LOGICAL1 = 0x4c000147,
        MPI_LOGICAL2 = 0x4c000248,
        MPI_LOGICAL4 = 0x4c000449,
        MPI_LOGICAL8 = 0x4c00084a,
        MPI_LOGICAL16 = 0x4c00104b,
        MPIX_BFLOAT16 = 0x4c00024c,
        MPI_DATATYPE_NULL = 0x0c000000,
    }
    "MPI_Errhandler" {
        MPI_ERRHANDLER_NULL = 0x14000000,
        MPI_ERRORS_ARE_FATAL = 0x54000000,
        MPI_ERRORS_RETURN = 0x54000001,
        MPIR_ERRORS_THROW_EXCEPTIONS = 0x54000002,
        MPI_ERRORS_ABORT = 0x54000003,
    }
    "MPI_File" {
        MPI_FILE_NULL = 0,
    }
    "MPI_Group" {
        MPI_GROUP_NULL = 0x08000000,
        MPI_GROUP_EMPTY = 0x48000000,
    }
    "MPI_Info" {
        MPI_INFO_NULL = 0x1c000000,
        MPI_INFO_ENV = 0x5c000001,
    }
    "MPI_Message" {
        MPI_MESSAGE_NULL = 0x2c000000,
        MPI_MESSAGE_NO_PROC = 0x6c000000,
    }
    "MPI_Offset" {
        MPI_DISPLACEMENT_CURRENT = -54278278,
    }
    "MPI_Op" {
        MPI_OP_NULL = 0x18000000,
        MPI_MAX = 0x58000001,
        MPI_MIN = 0x58000002,
        MPI_SUM = 0x58000003,
        MPI_PROD = 0x58000004,
        MPI_LAND = 0x58000005,
        MPI_BAND = 0x58000006,
        MPI_LOR = 0x58000007,
        MPI_BOR = 0x58000008,
        MPI_LXOR = 0x58000009,
        MPI_BXOR = 0x5800000a,
        MPI_MINLOC = 0x5800000b,
        MPI_MAXLOC = 0x5800000c,
        MPI_REPLACE = 0x5800000d,
        MPI_NO_OP = 0x5800000e,
        MPIX_EQUAL = 0x5800000f,
    }
    "MPI_Request" {
        MPI_REQUEST_NULL = 0x2c000000,
    }
    "MPI_Session" {
        MPI_SESSION_NULL = 0x38000000,
    }
    "MPI_Win" {
        MPI_WIN_NULL = 0x20000000,
    }
    "MPI_Comm_copy_attr_function *" {
        MPI_COMM_NULL_COPY_FN = 0,
    }
    "MPI_Comm_delete_attr_function *" {
        MPI_COMM_NULL_DELETE_FN = 0,
    }
    "MPI_Copy_function *" {
        MPI_NULL_COPY_FN = 0,
    }
    "MPI_Datarep_conversion_function *" {
        MPI_CONVERSION_FN_NULL = 0,
    }
    "MPI_Datarep_conversion_function_c *" {
        MPI_CONVERSION_FN_NULL_C = 0,
    }
    "MPI_Delete_function *" {
        MPI_NULL_DELETE_FN = 0,
    }
    "MPI_Status *" {
        MPI_STATUSES_IGNORE = 1,
        MPI_STATUS_IGNORE = 1,
    }
    "MPI_T_cvar_handle" {
        MPI_T_CVAR_HANDLE_NULL = 0,
    }
    "MPI_T_enum" {
        MPI_T_ENUM_NULL = 0,
    }
    "MPI_T_pvar_handle" {
        MPI_T_PVAR_HANDLE_NULL = 0,
    }
    "MPI_T_pvar_session" {
        MPI_T_PVAR_SESSION_NULL = 0,
    }
    "MPI_Type_copy_attr_function *" {
        MPI_TYPE_NULL_COPY_FN = 0,
    }
    "MPI_Type_delete_attr_function *" {
        MPI_TYPE_NULL_DELETE_FN = 0,
    }
    "MPI_Win_copy_attr_function *" {
        MPI_WIN_NULL_COPY_FN = 0,
    }
    "MPI_Win_delete_attr_function *" {
        MPI_WIN_NULL_DELETE_FN = 0,
    }
    "char **" {
        MPI_ARGV_NULL = 0,
    }
    "char ***" {
        MPI_ARGVS_NULL = 0,
    }
    "int *" {
        MPI_ERRCODES_IGNORE = 0,
    }
    "void *" {
        MPI_BUFFER_AUTOMATIC = -2,
        MPI_IN_PLACE = -1,
        MPI_BOTTOM = 0,
    }
}
