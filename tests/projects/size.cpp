// Prints the job's size. It needs C++'s library, so a C compiler cannot link it.
#include <iostream>
#include <mpi.h>

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    std::cout << size << " ranks" << std::endl;
    return MPI_Finalize();
}
