subroutine with_mpif_h(rank, trips) bind(C)
    include 'mpif.h'
    include 'trips.inc'
end subroutine

subroutine with_mpi(rank, trips) bind(C)
    use mpi
    include 'trips.inc'
end subroutine

subroutine with_mpi_f08(rank, trips) bind(C)
    use mpi_f08
    include 'trips.inc'
end subroutine
