! The calls that fortran.c times.
subroutine fortran_send(buffer, count, to) bind(C)
    include 'mpif.h'
    double precision :: buffer(*)
    integer, value :: count, to
    call MPI_Send(buffer, count, MPI_DOUBLE_PRECISION, to, 0, MPI_COMM_WORLD, ierror)
end subroutine

subroutine fortran_receive(buffer, count, from) bind(C)
    include 'mpif.h'
    double precision :: buffer(*)
    integer, value :: count, from
    call MPI_Recv(buffer, count, MPI_DOUBLE_PRECISION, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
end subroutine

subroutine fortran_sum(terms, total, count) bind(C)
    include 'mpif.h'
    double precision :: terms(*), total(*)
    integer, value :: count
    call MPI_Allreduce(terms, total, count, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierror)
end subroutine
