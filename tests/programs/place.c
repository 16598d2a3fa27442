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
    printf("rank %d of %d", rank, count);
    if (argc > 1) printf(", program %d, %s", found ? *appnum : -1, argv[1]);
    printf("\n");
    MPI_Finalize();
    return count != size;
}
