! Only for the symbols: those that describe the types of Open MPI's modules, and the sentinels.

#include "../handles.h"
#define TYPES EACH_HANDLE(HANDLE); \
    type, bind(C) :: MPI_Status; integer :: MPI_SOURCE, MPI_TAG, MPI_ERROR, hidden(3); end type

module mpi_f08_types
    TYPES
end module

module mpi_types
    TYPES
    integer :: bottom, in_place, status(6), statuses(6), errcodes, unweighted, weights_empty
    character :: argv, argvs
    common /mpi_fortran_bottom/ bottom /mpi_fortran_in_place/ in_place
    common /mpi_fortran_status_ignore/ status /mpi_fortran_statuses_ignore/ statuses
    common /mpi_fortran_errcodes_ignore/ errcodes
    common /mpi_fortran_unweighted/ unweighted /mpi_fortran_weights_empty/ weights_empty
    common /mpi_fortran_argv_null/ argv /mpi_fortran_argvs_null/ argvs
end module
