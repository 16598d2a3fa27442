use mpi_f08
integer :: ranks, ierror
call MPI_Init(ierror)
call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
print '(i0, " ranks")', ranks
call MPI_Finalize(ierror)
end
