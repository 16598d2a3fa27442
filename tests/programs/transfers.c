/* Partitioned and buffered sends from rank 0 to rank 1. */

#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

/* Blocks of `block` ints, each followed by a gap of `gap` ints. */
static MPI_Datatype spaced(int block, int gap) {
    MPI_Datatype run, type;
    MPI_Type_contiguous(block, MPI_INT, &run);
    MPI_Type_create_resized(run, 0, (block + gap) * sizeof(int), &type);
    MPI_Type_free(&run);
    MPI_Type_commit(&type);
    return type;
}

/* The two ends differ in partitions and in layout, and the sender runs ahead. */
static void random_partitions(void) {
    for (unsigned trial = 0; trial < 60; trial++) {
        srand(trial);
        int total = 5040 << rand() % 6, blocks[2], gaps[2], parts[2], order[12];
        for (int end = 0; end < 2; end++) {
            blocks[end] = (int[]){1, 5, 7}[rand() % 3];
            gaps[end] = rand() % 2;
            parts[end] = (int[]){1, 2, 3, 9, 12}[rand() % 5];
        }
        int block = blocks[rank], gap = gaps[rank], count = parts[rank], each = total / count;
        int *data = calloc(2 * total, sizeof(int));
#define AT(i) data[(i) / block * (block + gap) + (i) % block]
        MPI_Datatype type = spaced(block, gap);
        MPI_Request request;
        if (rank == 0) MPI_Psend_init(data, count, each / block, type, 1, 5, WORLD, MPI_INFO_NULL, &request);
        else MPI_Precv_init(data, count, each / block, type, 0, 5, WORLD, MPI_INFO_NULL, &request);
        MPI_Type_free(&type);
        for (int round = 1; round <= 3; round++) {
            MPI_Start(&request);
            for (int i = 0; i < count; i++) {
                int j = rand() % (i + 1);
                order[i] = j == i ? i : order[j];
                order[j] = i;
            }
            for (int step = 0, flag; step < count; step++) {
                int part = order[step];
                for (flag = rank == 0; !flag;) MPI_Parrived(request, part, &flag);
                for (int i = part * each; i < (part + 1) * each; i++) {
                    if (rank == 0) AT(i) = i * round + 1;
                    CHECK(AT(i) == i * round + 1);
                }
                if (rank == 0) MPI_Pready(part, request);
                if (rank == 0 && rand() % 2) MPI_Request_get_status(request, &flag, IGNORE);
            }
            MPI_Wait(&request, IGNORE);
        }
        for (int i = 0; gap && i < total / block; i++) CHECK(data[i * (block + 1) + block] == 0);
        MPI_Request_free(&request);
        free(data);
    }
}

static void empty_partitions(void) {
    MPI_Request both[2];
    int flag;
    MPI_Psend_init(NULL, 2, 0, MPI_INT, rank, 0, WORLD, MPI_INFO_NULL, &both[0]);
    MPI_Precv_init(NULL, 2, 0, MPI_INT, rank, 0, WORLD, MPI_INFO_NULL, &both[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, both);
        MPI_Parrived(both[1], 0, &flag);
        CHECK(!flag);
        MPI_Pready_range(0, 1, both[0]);
        while (!flag) MPI_Parrived(both[1], 1, &flag);
        MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    }
}

static void bad_partitions(void) {
    int data[8] = {0};
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0) {
        MPI_Psend_init(data, 4, 2, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
        CHECK(fails(MPI_Pready(0, request), MPI_ERR_REQUEST, "not waiting"));
        MPI_Start(&request);
        CHECK(fails(MPI_Pready(4, request), MPI_ERR_ARG, "no partition 4"));
        MPI_Pready(1, request);
        CHECK(fails(MPI_Pready_range(0, 3, request), MPI_ERR_ARG, "1 is ready already"));
        MPI_Pready_list(3, (int[]){3, 0, 2}, request);
        CHECK(MPI_Wait(&request, IGNORE) == MPI_SUCCESS);
    } else {
        CHECK(fails(MPI_Precv_init(data, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, &request),
                    MPI_ERR_RANK, "MPI_ANY_SOURCE"));
        data[3] = 9;
        MPI_Precv_init(data, 1, 3, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        CHECK(fails(MPI_Pready(0, request), MPI_ERR_REQUEST, "not a partitioned send"));
        CHECK(fails(MPI_Wait(&request, IGNORE), MPI_ERR_TRUNCATE, "32 bytes") && data[3] == 9);
    }
    MPI_Request_free(&request);
}

/* A flush waits for the messages before it, and not for those after it. */
static void flushes(void) {
    enum { LENGTH = 1 << 20 };
    static char data[LENGTH], small[64];
    MPI_Comm comm;
    MPI_Request request;
    int flag, length;
    void *address;
    /* As mpi4py does, it sets the handler before the duplicate is complete. */
    MPI_Comm_idup(WORLD, &comm, &request);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Wait(&request, IGNORE);
    if (rank == 0) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Comm_attach_buffer(comm, small, sizeof small);
        CHECK(fails(MPI_Bsend(data, LENGTH, MPI_CHAR, 1, 0, comm), MPI_ERR_BUFFER, "no room"));
        MPI_Comm_detach_buffer(comm, &address, &length);
        CHECK(address == small && length == sizeof small);
        data[LENGTH - 1] = 1;
        MPI_Bsend(data, LENGTH, MPI_CHAR, 1, 1, comm);
        MPI_Buffer_iflush(&request);
        data[LENGTH - 1] = 2;
        MPI_Bsend(data, LENGTH, MPI_CHAR, 1, 2, comm);
        MPI_Test(&request, &flag, IGNORE);
        CHECK(!flag);
    }
    for (int tag = 1; tag <= 2; tag++) {
        MPI_Barrier(comm);
        if (rank == 0) tag == 1 ? MPI_Wait(&request, IGNORE) : MPI_Buffer_flush();
        else MPI_Recv(data, LENGTH, MPI_CHAR, 0, tag, comm, IGNORE);
        CHECK(rank == 0 || data[LENGTH - 1] == tag);
    }
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
    const struct scenario all[] = {SCENARIO(random_partitions), SCENARIO(empty_partitions),
                                   SCENARIO(bad_partitions), SCENARIO(flushes)};
    return run_scenario(argv, MPI_THREAD_SINGLE, all);
}
