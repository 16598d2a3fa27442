/* The shortest useful job. Its one reduction counts the set-up that a library puts off. */
#include "report.h"

int main(int argc, char **argv)
{
    int rank, ranks, one = 1, total;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (total != ranks || ranks < 2)
        fail("start", "wrong result");
    if (rank == 0)
        print_library();
    return MPI_Finalize();
}
