/* Times the swapping of contiguous doubles, to and from external32, against memcpy. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST = 64 << 20, BYTES_PER_SAMPLE = 128 << 20, SAMPLES = 7 };
static char *from, *to;

static void copy(int bytes) { memcpy(to, from, bytes); }

static void pack(int bytes)
{
    MPI_Pack_external("external32", from, bytes / 8, MPI_DOUBLE, to, bytes, &(MPI_Aint){0});
}

static void unpack(int bytes)
{
    MPI_Unpack_external("external32", from, bytes, &(MPI_Aint){0}, to, bytes / 8, MPI_DOUBLE);
}

/* The best of the samples, in GB/s. The data reads the same in either byte order. */
static double speed(void (*volatile run)(int), int bytes)
{
    double best = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        memset(to, 0, bytes);
        double start = MPI_Wtime();
        for (int done = 0; done < BYTES_PER_SAMPLE; done += bytes)
            run(bytes);
        double speed = BYTES_PER_SAMPLE / (MPI_Wtime() - start) / 1e9;
        if (memcmp(to, from, bytes) != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
        best = speed > best ? speed : best;
    }
    return best;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    from = memset(malloc(LARGEST), 1, LARGEST);
    to = malloc(LARGEST);
    puts("| KiB | memcpy, GB/s | Pack, GB/s | Unpack, GB/s | Slower of the two / memcpy |");
    puts("|--:|--:|--:|--:|--:|");
    for (int bytes = 16 << 10; bytes <= LARGEST; bytes *= 8) {
        double copies = speed(copy, bytes), packs = speed(pack, bytes), unpacks = speed(unpack, bytes);
        printf("| %d | %.1f | %.1f | %.1f | %.2f |\n", bytes >> 10, copies, packs, unpacks,
               (packs < unpacks ? packs : unpacks) / copies);
    }
    return MPI_Finalize();
}
