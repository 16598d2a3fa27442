! The modules mpi and mpi_f08. Their parts are named as in MPICH, because objects that were compiled
! against MPICH's modules refer to symbols with those names.

#include "../handles.h"
#define STATUS type, bind(C) :: MPI_Status; \
    integer :: count_lo, count_hi_and_cancelled, MPI_SOURCE, MPI_TAG, MPI_ERROR; end type

! Only for the symbols that describe these types.
module mpi_constants
    EACH_HANDLE(HANDLE)
    STATUS
end module

! The preprocessor keeps blanks in arguments, and joins words across an empty comment.
#define OPERATOR(T, SIGN, NAME) interface operator(SIGN); \
    procedure T/**/_/**/NAME, T/**/_f08_/**/NAME/**/_f, T/**/_f_/**/NAME/**/_f08; end interface; \
    private :: T/**/_/**/NAME, T/**/_f08_/**/NAME/**/_f, T/**/_f_/**/NAME/**/_f08
#define OPERATORS(T) OPERATOR(T,==,eq); OPERATOR(T,/=,neq)
#define COMPARE(NAME, X, Y, TEST) elemental logical function NAME(x, y); \
    X, intent(in) :: x; Y, intent(in) :: y; NAME = TEST; end function
#define COMPARISON(T, SIGN, NAME) \
    COMPARE(T/**/_/**/NAME, type(T), type(T), x%MPI_VAL SIGN y%MPI_VAL); \
    COMPARE(T/**/_f08_/**/NAME/**/_f, type(T), integer, x%MPI_VAL SIGN y); \
    COMPARE(T/**/_f_/**/NAME/**/_f08, integer, type(T), x SIGN y%MPI_VAL)
#define COMPARISONS(T) COMPARISON(T,==,eq); COMPARISON(T,/=,neq)

module mpi_f08_types
    implicit none
    EACH_HANDLE(HANDLE)
    STATUS
    EACH_HANDLE(OPERATORS)

    interface MPI_Sizeof
        subroutine MPI_Sizeof_f08ts(x, size, ierror)
            type(*), dimension(..), intent(in) :: x
            integer, intent(out) :: size
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface
contains
    EACH_HANDLE(COMPARISONS)
end module

module mpi_f08_compile_constants
    use mpi_f08_types
    implicit none
    logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .true., MPI_ASYNC_PROTECTS_NONBLOCKING = .true.
    include 'f08_constants.inc'
end module

module mpi_f08_link_constants
    use mpi_f08_types
    implicit none
    integer, bind(C, name='MPIR_F08_MPI_BOTTOM'), target :: MPI_BOTTOM
    integer, bind(C, name='MPIR_F08_MPI_IN_PLACE'), target :: MPI_IN_PLACE
    type(MPI_Status), bind(C, name='MPIR_F08_MPI_STATUS_IGNORE_OBJ'), target :: MPI_STATUS_IGNORE
    type(MPI_Status), bind(C, name='MPIR_F08_MPI_STATUSES_IGNORE_OBJ'), target :: MPI_STATUSES_IGNORE(1)
    integer, target :: MPI_BUFFER_AUTOMATIC, MPI_ERRCODES_IGNORE(1)
    integer, target :: MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
    character, target :: MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1, 1)
end module

module mpi_f08
    use, intrinsic :: iso_c_binding, only: c_ptr
    use mpi_f08_compile_constants
    use mpi_f08_link_constants
    implicit none
    private :: c_ptr
    include 'f08_interfaces.inc'
end module

module mpi_header
    implicit none
    include 'mpif.h'
end module

module mpi
    use, intrinsic :: iso_c_binding, only: c_ptr
    use mpi_f08_types
    use mpi_header, sizeof_up_to_rank_one => MPI_SIZEOF
    implicit none
    private :: c_ptr, sizeof_up_to_rank_one
    include 'interfaces.inc'
end module
