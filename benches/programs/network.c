/* Round trips and streams between two ranks, by MPI and by a bare TCP socket on loopback in turn.
 * Each argument is KIND:BYTES, where KIND is `trip` or `stream`. */

#include <mpi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "report.h"

enum { TURNS = 5, WINDOW = 16, MOST_SAMPLES = 200, BYTES_PER_TURN = 16 << 20 };

static int rank, bare;
static char *buffer;

static void connect_bare(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    bare = socket(AF_INET, SOCK_STREAM, 0);
    if (rank == 0 && (bind(bare, name, length) || listen(bare, 1) || getsockname(bare, name, &length))) abort();
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank == 1 && connect(bare, name, length)) abort();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) bare = accept(bare, NULL, NULL);
    setsockopt(bare, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

/* The socket spins, as MPI does. */
static void by_socket(int sender, int bytes, int count) {
    for (int message = 0; message < count; message++) {
        for (int done = 0; done < bytes;) {
            int moved = rank == sender ? send(bare, buffer + done, bytes - done, MSG_DONTWAIT)
                                       : recv(bare, buffer + done, bytes - done, MSG_DONTWAIT);
            if (moved > 0) done += moved;
        }
    }
}

static void by_mpi(int sender, int bytes, int count) {
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    if (count == 1) {
        if (rank == sender) MPI_Send(buffer, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
        else MPI_Recv(buffer, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, statuses);
        return;
    }
    for (int message = 0; message < count; message++) {
        if (rank == sender) MPI_Isend(buffer, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[message]);
        else MPI_Irecv(buffer, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[message]);
    }
    MPI_Waitall(count, requests, statuses);
}

/* Prints the microseconds of each one-way message. */
static void take_turn(const char *way, void (*move)(int, int, int), const char *argument) {
    int is_stream = strncmp(argument, "stream:", 7) == 0, bytes = atoi(strchr(argument, ':') + 1);
    int count = is_stream ? WINDOW : 1, samples = 2 + BYTES_PER_TURN / count / bytes;
    double times[MOST_SAMPLES];
    if (samples > MOST_SAMPLES) samples = MOST_SAMPLES;
    for (int sample = 0; sample < samples; sample++) {
        double start = MPI_Wtime();
        move(0, bytes, count);
        move(1, is_stream ? 1 : bytes, 1);
        times[sample] = (MPI_Wtime() - start) * 1e6 / (is_stream ? WINDOW : 2);
    }
    if (rank == 1) return;
    char line[16 * MOST_SAMPLES], *end = line;
    for (int sample = 1; sample < samples; sample++) end += sprintf(end, " %.2f", times[sample]);
    printf("sample %s %s%s\n", way, argument, line);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cpu_set_t cpu;
    CPU_ZERO(&cpu);
    CPU_SET(atoi(argv[1 + rank]), &cpu);
    sched_setaffinity(0, sizeof cpu, &cpu);
    if (rank == 0) print_library();
    connect_bare();
    for (char **argument = argv + 3; *argument; argument++) {
        size_t bytes = atoi(strchr(*argument, ':') + 1);
        buffer = memset(malloc(bytes), 1, bytes);
        for (int turn = 0; turn < TURNS; turn++) {
            take_turn("mpi", by_mpi, *argument);
            take_turn("bare", by_socket, *argument);
        }
        free(buffer);
    }
    return MPI_Finalize();
}
