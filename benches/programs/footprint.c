/* Usage: footprint BYTES_PER_PAIR

   Prints the largest proportional set size of any rank, in KiB, after repeated all-to-alls.
   The program's own buffers are unmapped first, so what is left is the cost of MPI. */
#include "report.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A library that cycles through buffers does not touch them all in one call. */
enum { REPEATS = 10 };

static long proportional_set_size(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    char line[256];
    long kibibytes;
    while (file && fgets(line, sizeof line, file))
        if (sscanf(line, "Pss: %ld", &kibibytes) == 1)
            return kibibytes;
    fail("/proc/self/smaps_rollup", "gives no Pss");
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc != 2)
        fail("usage", "footprint BYTES_PER_PAIR");

    int block = atoi(argv[1]);
    size_t bytes = (size_t) block * ranks;
    unsigned char *buffers =
        mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        memset(buffers, rank + repeat, bytes);
        MPI_Alltoall(buffers, block, MPI_BYTE, buffers + bytes, block, MPI_BYTE, MPI_COMM_WORLD);
        for (int from = 0; from < ranks; from++)
            if (buffers[bytes + (size_t) from * block] != (unsigned char) (from + repeat))
                fail("footprint", "wrong result");
    }
    munmap(buffers, 2 * bytes);

    MPI_Barrier(MPI_COMM_WORLD);
    long own = proportional_set_size(), largest;
    MPI_Allreduce(&own, &largest, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0) {
        print_library();
        printf("footprint %ld\n", largest);
    }
    return MPI_Finalize();
}
