/* Programs that fill queues, rings and boards, or leave ranks to fall asleep. */

#include <sys/resource.h>
#include <unistd.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* The limit on unexpected data is set low, so most of these 400 MB must wait at the sender. */
static void flood(void) {
    enum { COUNT = 4000, BYTES = 100000 };
    static char data[BYTES + COUNT];
    static MPI_Request requests[COUNT];
    for (int i = 0; rank == 1 && i < BYTES + COUNT; i++) data[i] = i % 251;
    for (int i = 0; rank == 1 && i < COUNT; i++) {
        MPI_Isend(data + i, BYTES, MPI_CHAR, 0, 0, WORLD, &requests[i]);
        usleep(i % 8 ? 0 : 100);
    }
    if (rank == 1) {
        MPI_Send(NULL, 0, MPI_CHAR, 0, 1, WORLD);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        return;
    }
    MPI_Recv(NULL, 0, MPI_CHAR, 1, 1, WORLD, MPI_STATUS_IGNORE);
    CHECK(peak_kib() < 40000);
    for (int i = 0; i < COUNT; i++) {
        MPI_Recv(data, BYTES, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(data[0] == (char)(i % 251) && data[BYTES - 1] == (char)((i + BYTES - 1) % 251));
    }
}

/* Rank 1 stays out of MPI, holding rank 0's buffers, until rank 2 has its data and says so. */
static void absent_receiver(void) {
    enum { COUNT = 20, BYTES = 100000 };
    static char data[BYTES];
    MPI_Request requests[COUNT];
    while (rank == 1 && access("delivered", F_OK) != 0) usleep(1000);
    for (int i = 0; rank == 0 && i < COUNT; i++) MPI_Isend(data, BYTES, MPI_CHAR, 1, 0, WORLD, &requests[i]);
    for (int i = 0; i < COUNT; i++)
        if (rank == 0) MPI_Send(data, BYTES, MPI_CHAR, 2, 0, WORLD);
        else MPI_Recv(data, BYTES, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 2) CHECK(fclose(fopen("delivered", "w")) == 0);
    MPI_Waitall(rank == 0 ? COUNT : 0, requests, MPI_STATUSES_IGNORE);
}

/* More communicators than boards, twice over, with their collectives started in different orders. */
static void many_communicators(void) {
    enum { COUNT = 100 };
    MPI_Comm comms[COUNT];
    MPI_Request requests[COUNT];
    int sums[COUNT];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT; i++) MPI_Comm_dup(WORLD, &comms[i]);
        for (int n = 0; n < COUNT; n++) {
            int i = (n + 37 * rank) % COUNT;
            sums[i] = i + round;
            MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, comms[i], &requests[i]);
        }
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < COUNT; i++) {
            CHECK(sums[i] == size * (i + round));
            MPI_Comm_free(&comms[i]);
        }
    }
}

/* Wrong by the standard, but MPICH and Intel MPI give the right result. */
static void forms_out_of_order(void) {
    for (int early = 0; early < size; early++) {
        int sum = 1;
        MPI_Request request;
        if (rank != early) MPI_Barrier(WORLD);
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
        if (rank == early) MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum == size);
    }
}

static void add_ints(void *in, void *inout, int *count, MPI_Datatype *type) {
    int bytes;
    MPI_Type_size(*type, &bytes);
    for (size_t i = 0; i < *count * bytes / sizeof(int); i++) ((int *)inout)[i] += ((int *)in)[i];
}

/* Everything that a persistent reduction was made from is freed before it starts. */
static void freed_arguments(void) {
    int values[3] = {1, 2, 3};
    MPI_Datatype triple, other;
    MPI_Request request;
    MPI_Comm comm;
    MPI_Op add;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Op_create(add_ints, 1, &add);
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Allreduce_init(MPI_IN_PLACE, values, 1, triple, add, comm, MPI_INFO_NULL, &request);
    MPI_Type_free(&triple), MPI_Op_free(&add), MPI_Comm_free(&comm);
    MPI_Type_contiguous(1, MPI_INT, &other);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(values[0] == size && values[2] == 3 * size);
    MPI_Request_free(&request);
}

/* The buffer is there, but no copy of it fits. The last call cannot return, since others wait. */
static void no_memory(void) {
    enum { COUNT = 1 << 27 };
    int *data = malloc(2L * COUNT * sizeof *data), *more;
    MPI_Datatype alternate;
    MPI_Op add;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &alternate);
    MPI_Type_commit(&alternate);
    MPI_Op_create(add_ints, 1, &add);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    long pages;
    CHECK(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) == 1);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){pages * getpagesize() + COUNT, RLIM_INFINITY}) == 0);
    CHECK(fails(MPI_Alloc_mem(4L * COUNT, MPI_INFO_NULL, &more), MPI_ERR_NO_MEM, "MPI_Alloc_mem"));
    CHECK(fails(MPI_Sendrecv_replace(data, COUNT, alternate, rank, 0, rank, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM, "536870912 bytes"));
    MPI_Allreduce(MPI_IN_PLACE, data, COUNT, alternate, add, WORLD);
}

static void sleeping(void) {
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    if (rank == 0) usleep(300000), MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(&(int){0}, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    getrusage(RUSAGE_SELF, &after);
    CHECK(after.ru_nvcsw > before.ru_nvcsw);
}

int main(int argc, char **argv) {
    (void)argc;
    struct scenario all[] = {SCENARIO(flood), SCENARIO(absent_receiver), SCENARIO(many_communicators),
                             SCENARIO(freed_arguments), SCENARIO(forms_out_of_order), SCENARIO(no_memory),
                             SCENARIO(sleeping)};
    return run_scenario(argv, MPI_THREAD_SINGLE, all);
}
