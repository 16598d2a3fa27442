! The loop of round_trip.c, which each interface compiles in its own way.
integer, value :: rank, trips
integer :: trip, e
double precision :: message(1)
message = 0
do trip = 1, trips
    if (rank == 0) call MPI_Send(message, 1, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD, e)
    call MPI_Recv(message, 1, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    if (rank == 1) call MPI_Send(message, 1, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, e)
end do
