//! The standard's error classes.

macro_rules! classes {
    ($($variant:ident $name:ident $text:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class { $($variant),* }

        impl Class {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
            /// The standard's names, in the order of [`Self::ALL`].
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            pub fn text(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }
    };
}

classes! {
    Buffer MPI_ERR_BUFFER "invalid buffer"
    Count MPI_ERR_COUNT "invalid count"
    Type MPI_ERR_TYPE "invalid datatype"
    Tag MPI_ERR_TAG "invalid tag"
    Comm MPI_ERR_COMM "invalid communicator"
    Rank MPI_ERR_RANK "invalid rank"
    Request MPI_ERR_REQUEST "invalid request"
    Root MPI_ERR_ROOT "invalid root"
    Group MPI_ERR_GROUP "invalid group"
    Op MPI_ERR_OP "invalid operation"
    Topology MPI_ERR_TOPOLOGY "invalid topology"
    Dims MPI_ERR_DIMS "invalid dimensions"
    Arg MPI_ERR_ARG "invalid argument"
    Unknown MPI_ERR_UNKNOWN "unknown error"
    Truncate MPI_ERR_TRUNCATE "message truncated"
    Other MPI_ERR_OTHER "operation failed"
    Intern MPI_ERR_INTERN "internal error"
    InStatus MPI_ERR_IN_STATUS "the error is in a status"
    Pending MPI_ERR_PENDING "request still pending"
    Keyval MPI_ERR_KEYVAL "invalid attribute key"
    NoMem MPI_ERR_NO_MEM "out of memory"
    Base MPI_ERR_BASE "invalid base address"
    InfoKey MPI_ERR_INFO_KEY "invalid info key"
    InfoValue MPI_ERR_INFO_VALUE "invalid info value"
    InfoNokey MPI_ERR_INFO_NOKEY "no such info key"
    Spawn MPI_ERR_SPAWN "could not start processes"
    Port MPI_ERR_PORT "invalid port"
    Service MPI_ERR_SERVICE "invalid service name"
    Name MPI_ERR_NAME "service name not published"
    Win MPI_ERR_WIN "invalid window"
    Size MPI_ERR_SIZE "invalid size"
    Disp MPI_ERR_DISP "invalid displacement"
    Info MPI_ERR_INFO "invalid info object"
    Locktype MPI_ERR_LOCKTYPE "invalid lock type"
    Assert MPI_ERR_ASSERT "invalid assertion"
    RmaConflict MPI_ERR_RMA_CONFLICT "conflicting window accesses"
    RmaSync MPI_ERR_RMA_SYNC "wrong window synchronisation"
    RmaRange MPI_ERR_RMA_RANGE "access outside the window"
    RmaAttach MPI_ERR_RMA_ATTACH "could not attach memory"
    RmaShared MPI_ERR_RMA_SHARED "could not share memory"
    RmaFlavor MPI_ERR_RMA_FLAVOR "wrong kind of window"
    File MPI_ERR_FILE "invalid file handle"
    NotSame MPI_ERR_NOT_SAME "ranks disagree in a collective call"
    Amode MPI_ERR_AMODE "invalid access mode"
    UnsupportedDatarep MPI_ERR_UNSUPPORTED_DATAREP "unsupported data representation"
    UnsupportedOperation MPI_ERR_UNSUPPORTED_OPERATION "unsupported operation"
    NoSuchFile MPI_ERR_NO_SUCH_FILE "no such file"
    FileExists MPI_ERR_FILE_EXISTS "file exists"
    BadFile MPI_ERR_BAD_FILE "invalid file name"
    Access MPI_ERR_ACCESS "permission denied"
    NoSpace MPI_ERR_NO_SPACE "no space left"
    Quota MPI_ERR_QUOTA "quota exceeded"
    ReadOnly MPI_ERR_READ_ONLY "read-only file or file system"
    FileInUse MPI_ERR_FILE_IN_USE "file in use"
    DupDatarep MPI_ERR_DUP_DATAREP "data representation already registered"
    Conversion MPI_ERR_CONVERSION "data conversion failed"
    Io MPI_ERR_IO "input or output failed"
    Session MPI_ERR_SESSION "invalid session"
    ProcAborted MPI_ERR_PROC_ABORTED "a process aborted"
    ValueTooLarge MPI_ERR_VALUE_TOO_LARGE "value too large"
    Errhandler MPI_ERR_ERRHANDLER "invalid error handler"
    Abi MPI_ERR_ABI "binary interface mismatch"
}
