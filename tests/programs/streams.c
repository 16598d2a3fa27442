/* Usage: streams lines COUNT LENGTH | prompt. Neither flushes, as programs for MPICH need not. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each line is one rank's letter, written in pieces, on stdout and stderr in turn. */
static void write_lines(int rank, int count, int length) {
    char *text = malloc(length);
    memset(text, 'a' + rank, length);
    for (int line = 0; line < count; line++) {
        FILE *stream = line % 2 ? stderr : stdout;
        fwrite(text, 1, length / 2, stream);
        if (line == 0 && length < 1000) MPI_Barrier(MPI_COMM_WORLD);
        fwrite(text, 1, length - length / 2, stream);
        fputc('\n', stream);
    }
    free(text);
}

/* Rank 1 speaks while rank 0 waits for the answer. */
static void prompt(int rank) {
    int answer = 0;
    if (rank == 0) printf("size? ");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) printf("waiting\n");
    if (rank == 0 && scanf("%d", &answer) != 1) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Bcast(&answer, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 1) printf("got %d\n", answer);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "lines"))
        write_lines(rank, atoi(argv[2]), atoi(argv[3]));
    else
        prompt(rank);
    return MPI_Finalize();
}
