/* Nodes, and the connections between them. */

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "expect.h"

enum { DESCRIPTORS = 256, LONG_MESSAGE = 3 << 20 };

/* The first of this process's IP sockets that listens, or that does not; or -1. */
static int ip_socket(int listens) {
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        int domain, state;
        socklen_t length = sizeof domain;
        if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &length) != 0) continue;
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &state, &length);
        if ((domain == AF_INET || domain == AF_INET6) && state == listens) return fd;
    }
    return -1;
}

static void add_up(void) {
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == size * (size - 1) / 2);
}

static void neighbours(void) {
    MPI_Comm node;
    int first;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Allreduce(&rank, &first, 1, MPI_INT, MPI_MIN, node);
    add_up();
    printf("%d with %d%s\n", rank, first, ip_socket(1) < 0 ? "" : ", listening");
}

static void strangers(void) {
    if (rank == 0) {
        struct sockaddr_in6 address;
        socklen_t length = sizeof address;
        CHECK(getsockname(ip_socket(1), (struct sockaddr *)&address, &length) == 0);
        printf("%d\n", ntohs(address.sin6_port));
        getchar();
    }
    add_up();
}

/* Rank 1 spoils its connection and lives on, so that the launcher sees nothing wrong. */
static void spoil(const void *bytes, size_t length) {
    add_up();
    if (rank == 1) {
        CHECK(bytes ? write(ip_socket(0), bytes, length) > 0 : shutdown(ip_socket(0), SHUT_RDWR) == 0);
        pause();
    }
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void hang_up(void) { spoil(NULL, 0); }
static void bad_length(void) { spoil("\xfe\xfe\xfe\xfe", 4); }
static void bad_kind(void) { spoil((char[32]){[31] = 99}, 32); }

/* Both ways are full, and neither rank reads, for longer than the time-out. */
static void long_computation(void) {
    enum { COUNT = 100, EACH = 200000 };
    static char sent[EACH], received[EACH];
    MPI_Request requests[COUNT];
    add_up();
    for (int i = 0; i < COUNT; i++) MPI_Isend(sent, EACH, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, &requests[i]);
    sleep(7);
    for (int i = 0; i < COUNT; i++)
        MPI_Recv(received, EACH, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

/* Each message is sent from, and received in, new pages at the same address. */
static void remapped(void) {
    int *buffer = NULL, count = LONG_MESSAGE / sizeof *buffer;
    for (int round = 0; round < 4; round++) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | (buffer ? MAP_FIXED : 0);
        if (round == 3) CHECK(madvise(buffer, LONG_MESSAGE, MADV_DONTNEED) == 0);
        else buffer = mmap(buffer, LONG_MESSAGE, PROT_READ | PROT_WRITE, flags, -1, 0);
        if (rank == 0) {
            for (int i = 0; i < count; i++) buffer[i] = i + round;
            MPI_Send(buffer, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffer, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int i = 0; i < count; i++) CHECK(buffer[i] == i + round);
        }
    }
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(neighbours), SCENARIO(strangers),        SCENARIO(hang_up),  SCENARIO(bad_length),
        SCENARIO(bad_kind),   SCENARIO(long_computation), SCENARIO(remapped),
    };
    return run_scenario(argv, MPI_THREAD_SINGLE, scenarios);
}
