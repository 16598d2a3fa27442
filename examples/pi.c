/* Computes pi as the integral of 4 / (1 + x^2) from 0 to 1. Each rank sums a share of the strips. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    const int strips = 10000000;
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double share = 0, pi;
    for (int strip = rank; strip < strips; strip += size) {
        double x = (strip + 0.5) / strips;
        share += 4 / (1 + x * x) / strips;
    }
    MPI_Reduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);

    if (rank == 0)
        printf("%d ranks say that pi is %.10f\n", size, pi);
    MPI_Finalize();
    return 0;
}
