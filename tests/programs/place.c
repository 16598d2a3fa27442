/* Prints what a rank knows of its place in the job, once the ranks have reached each other. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, size, count, one = 1, found, *appnum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
    MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    /* One write, since other launchers mix the pieces of different ranks' lines. */
    if (argc > 1) printf("rank %d of %d, program %d, %s\n", rank, count, found ? *appnum : -1, argv[1]);
    else printf("rank %d of %d\n", rank, count);
    MPI_Finalize();
    return count != size;
}
