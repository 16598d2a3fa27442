! The types of handles, for the preprocessor.
#define HANDLE(T) type, bind(C) :: T; integer :: MPI_VAL; end type
#define EACH_HANDLE(X) X(MPI_Comm); X(MPI_Datatype); X(MPI_Errhandler); X(MPI_File); X(MPI_Group); \
    X(MPI_Info); X(MPI_Message); X(MPI_Op); X(MPI_Request); X(MPI_Session); X(MPI_Win); X(MPIX_Stream)
