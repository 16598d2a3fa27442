/* Usage: ending HOW [NUMBER]. Rank 1 ends in that way while the others wait for it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void note(int signal) {
    (void)!write(STDOUT_FILENO, "signalled\n", 10);
}

int main(int argc, char **argv) {
    const char *how = argv[1];
    int rank, number = argc > 2 ? atoi(argv[2]) : 0;
    if (!strcmp(how, "early")) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(how, "unstarted")) MPI_Finalize();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(how, "handle")) {
        sigaction(SIGINT, &(struct sigaction){.sa_handler = note}, NULL);
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = note}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note}, NULL);
    }
    printf("pid %d\n", getpid());
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(how, "all-abort")) MPI_Abort(MPI_COMM_WORLD, number);
    if (rank == 1) {
        if (!strcmp(how, "never") || !strcmp(how, "handle"))
            for (;;) pause();
        printf("last words");
        if (!strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, number);
        if (!strcmp(how, "exit")) exit(number);
        if (!strcmp(how, "signal")) raise(number);
        if (!strcmp(how, "exec")) execlp("sleep", "sleep", "1000", NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (!strcmp(how, "late")) MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(how, "twice")) MPI_Finalize();
    if (!strcmp(how, "again")) MPI_Init(&argc, &argv);
    return rank == 1 ? number : 0;
}
