/* Uses MPICH's handles, status layout and sentinels, and says which library served each rank. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 100000, TAG = 7 };

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    static double values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = rank + i;
    int left = (rank + size - 1) % size, count;
    MPI_Status status;
    MPI_Sendrecv_replace(values, COUNT, MPI_DOUBLE, (rank + 1) % size, TAG, MPI_ANY_SOURCE,
                         MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    assert(status.MPI_SOURCE == left && status.MPI_TAG == TAG && count == COUNT);
    for (int i = 0; i < COUNT; i++)
        assert(values[i] == left + i);

    MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++)
        assert(values[i] == size * (size - 1) / 2 + size * i);

    Dl_info library;
    dladdr(dlsym(RTLD_DEFAULT, "MPI_Allreduce"), &library);
    printf("rank %d of %d ran on %s\n", rank, size, library.dli_fname);
    return MPI_Finalize();
}
