/* Usage: scenarios NAME. What needs more than one call on device memory to show. */
#include <pthread.h>
#include <sched.h>

#include "memory.h"

#define WORLD MPI_COMM_WORLD
#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

static void pass_on(MPI_Comm comm, char *out, char *in, int bytes, unsigned seed) {
    char *host = malloc(bytes);
    copy(out, scramble(host, bytes, seed * size + rank), bytes);
    MPI_Sendrecv(out, bytes, MPI_BYTE, NEXT, 0, in, bytes, MPI_BYTE, PREVIOUS, 0, comm, MPI_STATUS_IGNORE);
    CHECK(holds(in, scramble(host, bytes, seed * size + PREVIOUS), bytes));
    free(host);
}

static void queries(void) {
    int supported;
    MPI_Bcast(&supported, 1, MPI_INT, 0, WORLD);
    CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported);
    CHECK(supported == MPIX_Query_cuda_support() && !MPIX_Query_hip_support() && !MPIX_Query_ze_support());
    CHECK(supported == !!dlopen("libcuda.so.1", RTLD_LAZY));
    MPI_Bcast(&supported, 1, MPI_INT, 0, WORLD);
    printf("support: %d\n", supported);
}

static size_t free_bytes(void) {
    size_t left, total;
    MPI_Barrier(WORLD);
    CU(cuMemGetInfo_v2, &left, &total);
    MPI_Barrier(WORLD);
    return left;
}

/* New allocations at old addresses, and then more dead ones than COHORT_CUDA_IPC_LIMIT, at 64 MiB, keeps. */
static void reallocation(void) {
    enum { BYTES = 16 << 20, ALLOCATIONS = 20 };
    start_cuda();
    char *all[ALLOCATIONS];
    for (int round = 0; round < 8; round++) {
        int bytes = round < 4 ? 100000 : 3 << 20;
        char *out = allocate(DEVICE, bytes), *in = allocate(DEVICE, bytes);
        pass_on(WORLD, out, in, bytes, round);
        CU(cuMemFree_v2, in);
        CU(cuMemFree_v2, out);
    }
    size_t before = free_bytes();
    for (int index = 0; index < ALLOCATIONS; index++) {
        all[index] = allocate(DEVICE, BYTES);
        pass_on(WORLD, all[index], all[index] + BYTES / 2, 100000, index);
    }
    for (int index = 0; index < ALLOCATIONS; index++) CU(cuMemFree_v2, all[index]);
    CHECK(free_bytes() + size * (64 << 20) >= before);
}

static void reset(void) {
    for (int round = 0; round < 2; round++) {
        start_cuda();
        char *out = allocate(DEVICE, 100000), *in = allocate(DEVICE, 100000);
        pass_on(WORLD, out, in, 100, round);
        pass_on(WORLD, out, in, 100000, round);
        MPI_Barrier(WORLD);
        CU(cuDevicePrimaryCtxReset_v2, device);
    }
}

/* More transfers at once than there are staging slots, from memory that cannot go straight. */
static void crowd(void) {
    enum { BYTES = 900000, MESSAGES = 24 };
    start_cuda();
    char *out = allocate(POOLED, MESSAGES * BYTES), *in = allocate(POOLED, MESSAGES * BYTES), *host = malloc(MESSAGES * BYTES);
    MPI_Request requests[2 * MESSAGES];
    copy(out, scramble(host, MESSAGES * BYTES, 1), MESSAGES * BYTES);
    for (int index = 0; index < MESSAGES; index++) {
        MPI_Irecv(in + index * BYTES, BYTES, MPI_BYTE, (rank + size - index % size) % size, index, WORLD, &requests[index]);
        MPI_Isend(out + index * BYTES, BYTES, MPI_BYTE, (rank + index) % size, index, WORLD, &requests[MESSAGES + index]);
    }
    MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    CHECK(holds(in, host, MESSAGES * BYTES));
}

/* Ranks begin to use the GPU at different calls, and one of them need never load CUDA. */
static void latecomers(void) {
    enum { COUNT = 20000 };
    int *host = malloc(sizeof(int[COUNT])), *data = host;
    for (int round = 0; round < 2 * size + 4; round++) {
        if (round == 2 * rank + 1) start_cuda(), data = (int *)allocate(DEVICE, sizeof(int[COUNT]));
        scramble(host, sizeof(int[COUNT]), rank == round % size ? round : -1);
        if (data != host) copy(data, host, sizeof(int[COUNT]));
        MPI_Bcast(data, COUNT, MPI_INT, round % size, WORLD);
        if (data != host) copy(host, data, sizeof(int[COUNT]));
        CHECK(memcmp(host, scramble((int[COUNT]){0}, sizeof(int[COUNT]), round), sizeof(int[COUNT])) == 0);
    }
}

enum { SUMMANDS = 20000, SUMMED_BYTES = sizeof(int[SUMMANDS]) };

static char *summands(enum kind kind) {
    char *buffer = allocate(kind, SUMMED_BYTES);
    return copy(buffer, scramble((int[SUMMANDS]){0}, SUMMED_BYTES, rank), SUMMED_BYTES), buffer;
}

static void scans(void) {
    start_cuda();
    char *host = summands(HOST), *data = summands(DEVICE);
    for (int round = 0; round < 4; round++) {
        (round % 2 ? MPI_Exscan : MPI_Scan)(MPI_IN_PLACE, host, SUMMANDS, MPI_INT, MPI_SUM, WORLD);
        (round % 2 ? MPI_Exscan : MPI_Scan)(MPI_IN_PLACE, data, SUMMANDS, MPI_INT, MPI_SUM, WORLD);
        CHECK(holds(data, host, SUMMED_BYTES));
    }
}

/* One datatype takes a part of each buffer, in memory of these kinds. */
static MPI_Datatype spanning(char *parts[3], const enum kind kinds[3]) {
    MPI_Datatype type;
    for (int part = 0; part < 3; part++) parts[part] = summands(kinds[part]);
    MPI_Type_create_hindexed(3, (int[]){SUMMANDS, 3, SUMMANDS / 2}, (MPI_Aint *)parts, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static void scattered(void) {
    const enum kind kinds[][3] = {{HOST, HOST, HOST}, {HOST, DEVICE, HOST}, {DEVICE, HOST, POOLED}, {DEVICE, DEVICE, DEVICE}};
    char *sent[3], *received[4][3];
    start_cuda();
    for (int turn = 0; turn < 4; turn++) {
        MPI_Datatype from = spanning(sent, kinds[turn * 3 % 4]), to = spanning(received[turn], kinds[turn]);
        MPI_Sendrecv(MPI_BOTTOM, 1, from, NEXT, 0, MPI_BOTTOM, 1, to, PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, MPI_BOTTOM, 1, to, MPI_SUM, WORLD);
        for (int part = 0; part < 3; part++) CHECK(holds(received[turn][part], received[0][part], SUMMED_BYTES));
    }
}

/* To a datatype two allocations that adjoin are one run, but the driver copies from one at a time. */
static void adjoining(void) {
    enum { BYTES = 64 << 10, PARTS = 8 };
    char *parts[PARTS], *host = scramble(malloc(PARTS * BYTES), PARTS * BYTES, 1);
    start_cuda();
    char *packed = allocate(DEVICE, 2 * BYTES);
    for (int part = 0; part < PARTS; part++) copy(parts[part] = allocate(DEVICE, BYTES), host + part * BYTES, BYTES);
    for (int first = 0; first < PARTS; first++)
        for (int second = 0; second < PARTS; second++) {
            MPI_Datatype type;
            MPI_Type_create_hindexed_block(2, BYTES, (MPI_Aint *)(char *[]){parts[first], parts[second]}, MPI_BYTE, &type);
            MPI_Type_commit(&type);
            char *out = (first + rank) % 2 ? packed : malloc(2 * BYTES);
            MPI_Pack(MPI_BOTTOM, 1, type, out, 2 * BYTES, &(int){0}, WORLD);
            CHECK(holds(out, host + first * BYTES, BYTES) && holds(out + BYTES, host + second * BYTES, BYTES));
            MPI_Unpack(out, 2 * BYTES, &(int){0}, MPI_BOTTOM, first != second, type, WORLD);
            CHECK(holds(parts[first], host + first * BYTES, BYTES) && holds(parts[second], host + second * BYTES, BYTES));
        }
}

/* All ranks add to the same elements at once. */
static void accumulates(void) {
    start_cuda();
    char *given = summands(DEVICE), *sums[2] = {summands(HOST), summands(DEVICE)};
    for (int side = 0; side < 2; side++) {
        MPI_Win win;
        MPI_Win_create(sums[side], SUMMED_BYTES, 1, MPI_INFO_NULL, WORLD, &win);
        MPI_Win_fence(0, win);
        for (int target = 0; target < size; target++) MPI_Accumulate(given, SUMMANDS, MPI_INT, target, 0, SUMMANDS, MPI_INT, MPI_SUM, win);
        MPI_Win_fence(0, win);
        MPI_Win_free(&win);
    }
    CHECK(holds(sums[1], sums[0], SUMMED_BYTES));
}

static void *pass_on_in_thread(void *comm) {
    start_cuda();
    char *out = allocate(DEVICE, 400000), *in = allocate(*(MPI_Comm *)comm % 2 ? POOLED : DEVICE, 400000);
    for (int round = 0; round < 12; round++) pass_on(*(MPI_Comm *)comm, out, in, 400000 >> round % 4 * 2 & ~3, round);
    return NULL;
}

static void threads(void) {
    MPI_Comm comms[3];
    pthread_t ids[3];
    start_cuda();
    for (int index = 0; index < 3; index++) MPI_Comm_dup(WORLD, &comms[index]);
    for (int index = 0; index < 3; index++) pthread_create(&ids[index], NULL, pass_on_in_thread, &comms[index]);
    for (int index = 0; index < 3; index++) pthread_join(ids[index], NULL);
}

static void overrun(void) {
    start_cuda();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    char *small = allocate(DEVICE, 1000), *host = malloc(100000);
    CHECK(fails(MPI_Pack(small, 100000, MPI_BYTE, host, 100000, &(int){0}, WORLD), MPI_ERR_OTHER, "CUDA error 1: invalid argument"));
    CHECK(MPI_Pack(small, 1000, MPI_BYTE, host, 100000, &(int){0}, WORLD) == MPI_SUCCESS);
}

static void out_of_memory(void) {
    start_cuda();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(fails(MPI_Send(allocate(DEVICE, 8), 8, MPI_BYTE, rank, 0, WORLD), MPI_ERR_NO_MEM, "cuMemHostAlloc gave CUDA error 2: out of memory"));
}

static void hold_stream(void *open) {
    while (!__atomic_load_n((int *)open, __ATOMIC_ACQUIRE)) sched_yield();
}

/* The data is put in place, passed round, summed and fetched on a stream that stands still until
 * every call has returned. The receives have room for more than comes. */
static void enqueued_round(void *stream, MPI_Comm comm, enum kind kind, MPI_Datatype type, int count) {
    MPI_Aint extent;
    MPI_Type_get_extent(type, &(MPI_Aint){0}, &extent);
    size_t bytes = (count + 5) * extent;
    char *host = allocate(PINNED, bytes), *first = allocate(kind, bytes), *second = allocate(kind, bytes);
    char *expected[2] = {scramble(malloc(bytes), bytes, rank), scramble(malloc(bytes), bytes, 99)};
    copy(host, expected[0], bytes), copy(second, expected[1], bytes);
    MPI_Sendrecv(expected[0], count, type, NEXT, 0, expected[1], count, type, PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(expected[1], expected[0], count / 2, type, MPI_SUM, WORLD);
    if (rank == 0) MPI_Send(expected[1], 1, type, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(expected[0], 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE);

    int open = 0, received;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    CU(cuLaunchHostFunc, stream, hold_stream, &open);
    CU(cuMemcpyAsync, first, host, bytes, stream);
    MPIX_Irecv_enqueue(second, count + 5, type, MPI_ANY_SOURCE, 7, comm, &requests[0]);
    MPIX_Isend_enqueue(first, count, type, NEXT, 7, comm, &requests[1]);
    MPIX_Waitall_enqueue(2, requests, statuses);
    MPIX_Allreduce_enqueue(second, first, count / 2, type, MPI_SUM, comm);
    if (rank == 0) MPIX_Send_enqueue(second, 1, type, 1, 0, comm);
    if (rank == 1) MPIX_Recv_enqueue(first, 2, type, 0, 0, comm, MPI_STATUS_IGNORE);
    CU(cuMemcpyAsync, host, first, bytes, stream);
    MPI_Barrier(comm);
    __atomic_store_n(&open, 1, __ATOMIC_RELEASE);
    CU(cuStreamSynchronize, stream);

    MPI_Get_count(&statuses[0], type, &received);
    CHECK(received == count && statuses[0].MPI_SOURCE == PREVIOUS && requests[0] == MPI_REQUEST_NULL);
    CHECK(memcmp(host, expected[0], bytes) == 0 && holds(second, expected[1], bytes));
}

/* Far ahead of the stream, passes several messages at once round the whole ring, twice. */
static void enqueued_shifts(void *stream, MPI_Comm comm, int messages, int bytes) {
    int open = 0, all = messages * bytes;
    char *buffers[2] = {allocate(DEVICE, all), allocate(DEVICE, all)}, *host = scramble(malloc(all), all, rank);
    MPI_Request requests[2 * messages];
    copy(buffers[0], host, all);
    CU(cuLaunchHostFunc, stream, hold_stream, &open);
    for (int shift = 0; shift < 2 * size; shift++) {
        for (int index = 0; index < messages; index++) {
            MPIX_Irecv_enqueue(buffers[1 - shift % 2] + index * bytes, bytes, MPI_BYTE, PREVIOUS, index, comm, &requests[2 * index]);
            MPIX_Isend_enqueue(buffers[shift % 2] + index * bytes, bytes, MPI_BYTE, NEXT, index, comm, &requests[2 * index + 1]);
        }
        MPIX_Waitall_enqueue(2 * messages, requests, MPI_STATUSES_IGNORE);
    }
    __atomic_store_n(&open, 1, __ATOMIC_RELEASE);
    CU(cuStreamSynchronize, stream);
    CHECK(holds(buffers[0], host, all) && holds(buffers[1], scramble(host, all, NEXT), all));
}

static void streams(void) {
    void *stream;
    MPIX_Stream handle;
    MPI_Datatype irregular;
    MPI_Request requests[2];
    start_cuda();
    CU(cuStreamCreate, &stream, 1);
    MPI_Comm comm = communicator_on(stream, &handle);
    MPI_Type_indexed(2, (int[]){1, 3}, (int[]){0, 2}, MPI_INT, &irregular);
    MPI_Type_commit(&irregular);
    for (enum kind kind = 0; kind < PINNED; kind++) enqueued_round(stream, comm, kind, MPI_INT, 1001);
    enqueued_round(stream, comm, DEVICE, MPI_INT, 1200001);
    enqueued_round(stream, comm, DEVICE, MPI_INT, 3300001);
    enqueued_round(stream, comm, DEVICE, irregular, 20001);
    enqueued_shifts(stream, comm, 3, 1000);
    enqueued_shifts(stream, comm, 5, 1500000);

    /* Host memory and a wait on the host serve too. */
    char *out = allocate(rank ? DEVICE : HOST, 8), *in = allocate(DEVICE, 8);
    copy(out, "message", 8);
    MPIX_Irecv_enqueue(in, 8, MPI_CHAR, PREVIOUS, 0, comm, &requests[0]);
    MPIX_Isend_enqueue(out, 8, MPI_CHAR, NEXT, 0, comm, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(holds(in, "message", 8));

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(fails(MPIX_Send_enqueue(out, 8, MPI_CHAR, NEXT, 0, WORLD), MPI_ERR_COMM, "no CUDA stream"));
    MPI_Comm_free(&comm);
    CHECK(MPIX_Stream_free(&handle) == MPI_SUCCESS);
}

/* Zeros and ties are common, and floats lie between 1/2 and 2 so that no result is a NaN. */
static void make_operands(char *host, size_t bytes, int width, int exponent_bits, unsigned seed) {
    scramble(host, bytes, seed);
    for (char *place = host; place < host + bytes; place += width) {
        uint64_t bits = 0, one = 1;
        memcpy(&bits, place, width);
        int fraction = 8 * width - 1 - exponent_bits;
        if (bits % 3 == 0) bits = 0;
        if (exponent_bits) bits = (bits & (one << (8 * width - 1) | ((one << (fraction + 1)) - 1))) | ((one << (exponent_bits - 1)) - 2) << fraction;
        memcpy(place, &bits, width);
    }
}

/* Every kernel gives the very bits that the host does. */
static void kernels(void) {
    enum { BYTES = 48 * 1001 };
    const MPI_Op real[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, 0}, complex[] = {MPI_SUM, MPI_PROD, 0}, pair[] = {MPI_MAXLOC, MPI_MINLOC, 0};
    const MPI_Op integer[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, 0};
    const struct {
        MPI_Datatype type;
        const MPI_Op *ops;
        int width, exponent_bits;
    } cases[] = {
        {MPI_INT8_T, integer, 1}, {MPI_UINT8_T, integer, 1}, {MPI_INT16_T, integer, 2}, {MPI_UINT16_T, integer, 2},
        {MPI_INT, integer, 4}, {MPI_UNSIGNED, integer, 4}, {MPI_LONG, integer, 8}, {MPI_UINT64_T, integer, 8},
        {MPIX_C_FLOAT16, real, 2, 5}, {MPIX_BFLOAT16, real, 2, 8}, {MPI_FLOAT, real, 4, 8}, {MPI_DOUBLE, real, 8, 11},
        {MPI_C_FLOAT_COMPLEX, complex, 4, 8}, {MPI_C_DOUBLE_COMPLEX, complex, 8, 11}, {MPI_LOGICAL, integer + 7, 4},
        {MPI_2INT, pair, 4}, {MPI_FLOAT_INT, pair, 4, 8}, {MPI_2DOUBLE_PRECISION, pair, 8, 11}, {MPI_DOUBLE_INT, pair, 8, 11},
    };
    start_cuda();
    char *in = allocate(DEVICE, BYTES), *out = allocate(DEVICE, BYTES), *host_in = malloc(BYTES), *host_out = calloc(1, BYTES);
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++)
        for (const MPI_Op *op = cases[index].ops; *op; op++) {
            MPI_Datatype type = cases[index].type;
            MPI_Aint extent;
            MPI_Type_get_extent(type, &(MPI_Aint){0}, &extent);
            make_operands(host_in, BYTES, cases[index].width, cases[index].exponent_bits, index * size + rank);
            copy(in, host_in, BYTES), copy(out, host_out, BYTES);
            MPI_Allreduce(in, out, BYTES / extent, type, *op, WORLD);
            MPI_Allreduce(host_in, host_out, BYTES / extent, type, *op, WORLD);
            int same = holds(out, host_out, BYTES);
            if (*op == MPI_SUM && cases[index].exponent_bits) {
                MPI_Scan(in, out, BYTES / extent, type, *op, WORLD);
                MPI_Scan(host_in, host_out, BYTES / extent, type, *op, WORLD);
                same &= holds(out, host_out, BYTES);
            }
            if (rank == 0) MPI_Reduce_local(in, out, BYTES / extent, type, *op);
            if (rank == 0) MPI_Reduce_local(host_in, host_out, BYTES / extent, type, *op);
            if (same && holds(out, host_out, BYTES)) continue;
            fprintf(stderr, "case %zu differs for operation %d\n", index, (int)(op - cases[index].ops));
            MPI_Abort(WORLD, 1);
        }
}

int main(int argc, char **argv) {
    const struct scenario scenarios[] = {SCENARIO(queries), SCENARIO(reallocation), SCENARIO(reset), SCENARIO(crowd), SCENARIO(latecomers), SCENARIO(threads),
                                         SCENARIO(scans), SCENARIO(accumulates), SCENARIO(scattered), SCENARIO(overrun), SCENARIO(out_of_memory),
                                         SCENARIO(adjoining), SCENARIO(streams), SCENARIO(kernels)};
    return run_scenario(argv, strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, scenarios);
}
