/* Heavy loads. Usage: loads SCENARIO AMOUNT. Rank 0 prints the largest rank's peak memory in KiB. */

#include <stdint.h>
#include <sys/resource.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD

static long amount;

static void *allocate(size_t bytes) {
    void *memory = calloc(bytes, 1);
    CHECK(memory);
    return memory;
}

static void communicators(void) {
    MPI_Comm *comms = allocate(amount * sizeof *comms);
    for (long i = 0; i < amount; i++) MPI_Comm_dup(i ? comms[i - 1] : WORLD, &comms[i]);
    for (long i = 0; i < amount; i++) {
        long sum = i;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, comms[i]);
        CHECK(sum == i * size);
    }
    for (long i = 0; i < amount; i++) MPI_Comm_free(&comms[i]);
}

/* Once with the messages first, and once with the receives first. */
static void reversed_requests(void) {
    int *values = allocate(amount * sizeof *values);
    MPI_Request *requests = allocate(amount * sizeof *requests);
    for (int posted = 0; posted < 2; posted++) {
        if (rank == 0 && !posted) MPI_Barrier(WORLD);
        for (int i = 0; rank == 0 && i < amount; i++)
            MPI_Irecv(&values[i], 1, MPI_INT, i % 2 ? 1 : MPI_ANY_SOURCE, i, WORLD, &requests[i]);
        if (posted) MPI_Barrier(WORLD);
        for (int i = amount; rank == 1 && i-- > 0;) {
            values[i] = i + posted;
            (i % 3 ? MPI_Isend : MPI_Issend)(&values[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
        }
        if (rank == 1 && !posted) MPI_Barrier(WORLD);
        MPI_Waitall(amount, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < amount; i++) CHECK(values[i] == i + posted);
    }
}

static void early_sends(void) {
    for (long i = 0; rank == 1 && i < amount; i++) MPI_Send(&i, 1, MPI_LONG, 0, 0, WORLD);
    MPI_Barrier(WORLD);
    for (long i = 0, value; rank == 0 && i < amount; i++) {
        MPI_Recv(&value, 1, MPI_LONG, 1, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(value == i);
    }
}

static void number(uint64_t *words, uint64_t first) {
    for (long i = 0; i < amount / 8; i++) words[i] = first + i;
}

static void check_numbers(const uint64_t *words, uint64_t first, const MPI_Status *status) {
    MPI_Count bytes = amount;
    if (status) MPI_Get_count_c(status, MPI_BYTE, &bytes);
    CHECK(bytes == amount);
    for (long i = 0; i < amount / 8; i++) CHECK(words[i] == first + i);
}

static void huge_transfers(void) {
    uint64_t *words = allocate(amount);
    MPI_Status status;
    MPI_File file;
    if (rank == 0) number(words, 1), MPI_Send_c(words, amount, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) MPI_Recv_c(words, amount, MPI_BYTE, 0, 0, WORLD, &status), check_numbers(words, 1, &status);

    if (rank == 1) number(words, 2);
    MPI_Bcast_c(words, amount, MPI_BYTE, 1, WORLD);
    check_numbers(words, 2, NULL);

    MPI_File_open(WORLD, "huge", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    if (rank == 0) number(words, 3);
    MPI_File_write_at_all_c(file, 0, words, rank == 0 ? amount : 0, MPI_BYTE, &status);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_File_read_at_c(file, 0, words, amount, MPI_BYTE, &status);
    check_numbers(words, 3, &status);
    MPI_File_close(&file);
}

/* Each level adds an int, beyond a gap, to the one below. */
static void nested_datatype(void) {
    MPI_Datatype type;
    MPI_Type_dup(MPI_INT, &type);
    for (long depth = 1; depth <= amount; depth++) {
        MPI_Datatype members[] = {type, MPI_INT};
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 2 * depth * sizeof(int)}, members, &type);
        MPI_Type_free(&members[0]);
    }
    MPI_Type_commit(&type);
    int *values = allocate(2 * (amount + 1) * sizeof *values);
    for (int i = 0; rank == 0 && i < 2 * (amount + 1); i++) values[i] = i;
    if (rank == 0) MPI_Send(values, 1, type, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(values, 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; rank == 1 && i < 2 * (amount + 1); i++) CHECK(values[i] == (i % 2 ? 0 : i));
    MPI_Type_free(&type);
}

/* The amount is the job's size. */
static void many_ranks(void) {
    int *out = allocate(size * sizeof *out), *in = allocate(size * sizeof *in), sum;
    MPI_Comm half;
    for (int to = 0; to < size; to++) out[to] = rank * size + to;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    for (int from = 0; from < size; from++) CHECK(in[from] == from * size + rank);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK((in[0] + 1) % size == rank);
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, half);
    CHECK(sum == (size + !(rank % 2)) / 2);
    MPI_Comm_free(&half);
}

static void report_memory(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    MPI_Allreduce(MPI_IN_PLACE, &usage.ru_maxrss, 1, MPI_LONG, MPI_MAX, WORLD);
    if (rank == 0) printf("%ld\n", usage.ru_maxrss);
}

int main(int argc, char **argv) {
    (void)argc;
    struct scenario all[] = {SCENARIO(communicators), SCENARIO(reversed_requests), SCENARIO(early_sends),
                             SCENARIO(huge_transfers), SCENARIO(nested_datatype), SCENARIO(many_ranks)};
    amount = atol(argv[2]);
    play_scenario(argv, MPI_THREAD_SINGLE, all);
    report_memory();
    return MPI_Finalize();
}
