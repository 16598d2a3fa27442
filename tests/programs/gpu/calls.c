/* Usage: calls all|few FILE. Makes every class of call on each pair of kinds of memory, or on a few
 * pairs, and compares both buffers, gaps and all, with what the same call does on the host. */
#include "memory.h"

#define WORLD MPI_COMM_WORLD
#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

/* Each buffer has room for `count` items per rank. The arrays put those blocks in reverse. */
static MPI_Datatype type, types[64];
static MPI_Aint extent;
static int count, counts[64], places[64], byte_places[64];
static MPI_Comm ring, halves;
static MPI_Op subtract;
static MPI_File file;

static void wait_for(MPI_Request *request) { MPI_Wait(request, MPI_STATUS_IGNORE); }

static void start_once(MPI_Request *request) {
    MPI_Start(request);
    wait_for(request);
    MPI_Request_free(request);
}

struct call {
    const char *name;
    void (*run)(char *in, char *out);
};
static struct call calls[128];
static int call_count;

#define CALL(name)                                                                                         \
    static void name(char *in, char *out);                                                                 \
    __attribute__((constructor)) static void add_##name(void) { calls[call_count++] = (struct call){#name, name}; } \
    static void name(char *in, char *out)

#define COLLECTIVE(name, blocking, nonblocking, ...)                        \
    CALL(name) { blocking(__VA_ARGS__); }                                   \
    CALL(name##_nonblocking) {                                              \
        MPI_Request request;                                                \
        nonblocking(__VA_ARGS__, &request);                                 \
        wait_for(&request);                                                 \
    }                                                                       \
    CALL(name##_persistent) {                                               \
        MPI_Request request;                                                \
        blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &request);              \
        MPI_Start(&request);                                                \
        wait_for(&request);                                                 \
        start_once(&request);                                               \
    }

COLLECTIVE(broadcast, MPI_Bcast, MPI_Ibcast, out, count, type, size - 1, WORLD)
COLLECTIVE(gather, MPI_Gather, MPI_Igather, in, count, type, out, count, type, 1, WORLD)
COLLECTIVE(gatherv, MPI_Gatherv, MPI_Igatherv, rank ? in : MPI_IN_PLACE, count, type, out, counts, places, type, 0, WORLD)
COLLECTIVE(scatter, MPI_Scatter, MPI_Iscatter, in, count, type, out, count, type, 0, WORLD)
COLLECTIVE(scatterv, MPI_Scatterv, MPI_Iscatterv, in, counts, places, type, out, count, type, 1, WORLD)
COLLECTIVE(allgather, MPI_Allgather, MPI_Iallgather, in, count, type, out, count, type, WORLD)
COLLECTIVE(allgatherv, MPI_Allgatherv, MPI_Iallgatherv, in, count, type, out, counts, places, type, WORLD)
COLLECTIVE(alltoall, MPI_Alltoall, MPI_Ialltoall, in, count, type, out, count, type, WORLD)
COLLECTIVE(alltoallv, MPI_Alltoallv, MPI_Ialltoallv, in, counts, places, type, out, counts, places, type, WORLD)
COLLECTIVE(alltoallw, MPI_Alltoallw, MPI_Ialltoallw, in, counts, byte_places, types, out, counts, byte_places, types, WORLD)
COLLECTIVE(neighbours, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, in, count, type, out, count, type, ring)
COLLECTIVE(reduce, MPI_Reduce, MPI_Ireduce, in, out, count, type, MPI_SUM, 1, WORLD)
COLLECTIVE(allreduce, MPI_Allreduce, MPI_Iallreduce, in, out, count, type, MPI_SUM, WORLD)
COLLECTIVE(reduce_scatter, MPI_Reduce_scatter, MPI_Ireduce_scatter, in, out, counts, type, MPI_SUM, WORLD)
COLLECTIVE(scan, MPI_Scan, MPI_Iscan, in, out, count, type, MPI_SUM, WORLD)
COLLECTIVE(exscan, MPI_Exscan, MPI_Iexscan, MPI_IN_PLACE, out, count, type, MPI_SUM, WORLD)

CALL(allgather_in_place) { MPI_Allgather(MPI_IN_PLACE, 0, type, out, count, type, WORLD); }
CALL(alltoall_in_place) { MPI_Alltoall(MPI_IN_PLACE, 0, type, out, count, type, WORLD); }
CALL(alltoallv_in_place) { MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, type, out, counts, places, type, WORLD); }
CALL(reduce_in_place) { MPI_Reduce(rank ? in : MPI_IN_PLACE, out, count, type, MPI_SUM, 0, WORLD); }
CALL(allreduce_in_place) { MPI_Allreduce(MPI_IN_PLACE, out, count, type, MPI_SUM, WORLD); }
CALL(reduce_scatter_in_place) { MPI_Reduce_scatter_block(MPI_IN_PLACE, out, count, type, MPI_SUM, WORLD); }
CALL(allreduce_between_groups) { MPI_Allreduce(in, out, count, type, MPI_SUM, halves); }
CALL(allreduce_by_user) { MPI_Allreduce(in, out, count, MPI_INT, subtract, WORLD); }
CALL(reduce_local) { MPI_Reduce_local(in, out, count, type, MPI_SUM); }
CALL(reduce_local_by_user) { MPI_Reduce_local(in, out, count, MPI_INT, subtract); }

#define SEND(name, send)                                           \
    CALL(name) {                                                   \
        MPI_Request request;                                       \
        MPI_Irecv(out, count, type, PREVIOUS, 0, WORLD, &request); \
        send;                                                      \
        wait_for(&request);                                        \
    }
SEND(standard_send, MPI_Send(in, count, type, NEXT, 0, WORLD))
SEND(synchronous_send, MPI_Ssend(in, count, type, NEXT, 0, WORLD))
SEND(buffered_send, MPI_Bsend(in, count, type, NEXT, 0, WORLD))
SEND(short_send, MPI_Send(in, count / 2, type, NEXT, 0, WORLD))
SEND(send_of_plain_numbers, MPI_Send(in, count, MPI_INT, NEXT, 0, WORLD))

CALL(send_to_self) { MPI_Sendrecv(in, count, type, rank, 0, out, count, type, rank, 0, WORLD, MPI_STATUS_IGNORE); }
CALL(replace) { MPI_Sendrecv_replace(out, count, type, NEXT, 0, PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE); }
CALL(odd_bytes) { MPI_Sendrecv(in + 1, 3 * count, MPI_BYTE, NEXT, 0, out + 2, 3 * count, MPI_BYTE, PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE); }
CALL(into_plain_numbers) { MPI_Sendrecv(in, count, type, NEXT, 0, out, count * extent / 4, MPI_INT, PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE); }

CALL(truncated_message) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int code = MPI_Sendrecv(in, 2 * count, type, NEXT, 0, out, count, type, PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK(fails(code, MPI_ERR_TRUNCATE, "make room for"));
}

CALL(matched_probe) {
    MPI_Request request;
    MPI_Message message;
    MPI_Isend(in, count, type, NEXT, 0, WORLD, &request);
    MPI_Mprobe(PREVIOUS, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(out, count, type, &message, MPI_STATUS_IGNORE);
    wait_for(&request);
}

/* What is sent changes between the starts. */
CALL(persistent_messages) {
    MPI_Request requests[2];
    MPI_Send_init(in, count, type, NEXT, 0, WORLD, &requests[0]);
    MPI_Recv_init(out, count, type, PREVIOUS, 0, WORLD, &requests[1]);
    for (int start = 0; start < 2; start++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Reduce_local(out, in, count, type, MPI_SUM);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

CALL(partitioned_messages) {
    MPI_Request requests[2];
    MPI_Psend_init(in, 2, count, type, NEXT, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(out, 2, count, type, PREVIOUS, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready(1, requests[0]), MPI_Pready(0, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

CALL(pack) { MPI_Pack(in, count, type, out, 2 * count * extent, &(int){3}, WORLD); }
CALL(unpack) { MPI_Unpack(in, 2 * count * extent, &(int){4}, out, count, type, WORLD); }
CALL(pack_external) { MPI_Pack_external("external32", in, count, type, out, count * extent, &(MPI_Aint){0}); }
CALL(unpack_external) { MPI_Unpack_external("external32", in, count * extent, &(MPI_Aint){0}, out, count, type); }

CALL(files) {
    MPI_File_write_at_all(file, rank * count * extent, in, count, type, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, rank * count * extent, out, count, type, MPI_STATUS_IGNORE);
    MPI_File_write_at(file, rank * count * extent, in + count * extent, count, type, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, rank * count * extent, out + count * extent, count, type, MPI_STATUS_IGNORE);
}

/* `out` is the window. */
#define ACCESS(name, access)                                                   \
    CALL(name) {                                                               \
        MPI_Win win;                                                           \
        MPI_Win_create(out, count * extent, 1, MPI_INFO_NULL, WORLD, &win);    \
        for (int target = NEXT, turn = 0; turn < 2; target = rank, turn++) {   \
            MPI_Win_fence(0, win);                                             \
            access;                                                            \
        }                                                                      \
        MPI_Win_fence(0, win);                                                 \
        MPI_Win_free(&win);                                                    \
    }
ACCESS(put, MPI_Put(in, turn ? count / 2 : count, type, target, 0, count, type, win))
ACCESS(get, MPI_Get(in + turn * count * extent, count, type, target, 0, count, type, win))
ACCESS(get_accumulate, MPI_Get_accumulate(in, count, type, in + count * extent, count, type, target, 0, count, type, MPI_SUM, win))
ACCESS(fetch_and_op, MPI_Fetch_and_op(in, in + 4, MPI_INT, target, 0, MPI_SUM, win))
ACCESS(compare_and_swap, MPI_Compare_and_swap(in, out, in + 4, MPI_INT, target, 0, win))

CALL(passive_dynamic_window) {
    MPI_Win win;
    MPI_Aint ours = (MPI_Aint)out, theirs;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_attach(win, out, count * extent);
    MPI_Sendrecv(&ours, 1, MPI_AINT, PREVIOUS, 0, &theirs, 1, MPI_AINT, NEXT, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock(MPI_LOCK_SHARED, NEXT, 0, win);
    MPI_Accumulate(in, count, type, NEXT, theirs, count, type, MPI_SUM, win);
    MPI_Win_unlock(NEXT, win);
    MPI_Win_free(&win);
}

static void subtract_numbers(void *in, void *inout, int *len, MPI_Datatype *datatype) {
    for (int index = 0; index < *len; index++) ((unsigned *)inout)[index] -= ((unsigned *)in)[index];
}

/* Sizes on both sides of a frame, of the least that goes straight, and of a staging slot. */
enum { PLAIN, STRIDED, IRREGULAR, BACKWARDS, SHAPES = 8, MOST_BYTES = 600 << 10 };
static const int shapes[SHAPES][2] = {{PLAIN, 20011}, {STRIDED, 9001}, {PLAIN, 1}, {IRREGULAR, 3001}, {PLAIN, 1001}, {PLAIN, 2001}, {BACKWARDS, 11}, {PLAIN, 150001}};
static MPI_Datatype layouts[4];

static void prepare(const char *path) {
    MPI_Comm half;
    layouts[PLAIN] = MPI_INT;
    MPI_Type_create_resized(MPI_INT, 0, 12, &layouts[STRIDED]);
    MPI_Type_indexed(3, (int[]){1, 3, 2}, (int[]){0, 2, 7}, MPI_INT, &layouts[IRREGULAR]);
    MPI_Type_vector(100, 2, -3, MPI_INT, &layouts[BACKWARDS]);
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){99 * 12}, layouts[BACKWARDS], &layouts[BACKWARDS]);
    for (int layout = STRIDED; layout <= BACKWARDS; layout++) MPI_Type_commit(&layouts[layout]);
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &halves);
    MPI_Op_create(subtract_numbers, 0, &subtract);
    MPI_Buffer_attach(allocate(rank % 2 ? DEVICE : HOST, 4 * MOST_BYTES), 4 * MOST_BYTES);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
}

static char *memory[KINDS][2], *expected[2];

/* Odd ranks swap the two kinds. */
static void compare(struct call call, int shape, const enum kind kinds[2]) {
    static unsigned seed;
    type = layouts[shapes[shape][0]], count = shapes[shape][1];
    MPI_Type_get_extent(type, &(MPI_Aint){0}, &extent);
    for (int other = 0; other < size; other++) {
        counts[other] = count, types[other] = type;
        places[other] = (size - 1 - other) * count, byte_places[other] = places[other] * extent;
    }
    size_t bytes = size * count * extent + 16;
    char *buffers[2];
    for (int side = 0; side < 2; side++) {
        buffers[side] = memory[kinds[(side + rank) % 2]][side];
        copy(buffers[side], scramble(expected[side], bytes, ++seed * size + rank), bytes);
    }
    call.run(expected[0], expected[1]);
    call.run(buffers[0], buffers[1]);
    if (holds(buffers[0], expected[0], bytes) && holds(buffers[1], expected[1], bytes)) return;
    fprintf(stderr, "%s is wrong for shape %d in %s and %s memory\n", call.name, shape, kind_names[kinds[0]], kind_names[kinds[1]]);
    MPI_Abort(WORLD, 1);
}

int main(int argc, char **argv) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    start_cuda();
    prepare(argv[2]);
    for (int side = 0; side < 2; side++) {
        expected[side] = malloc(size * MOST_BYTES);
        /* Libraries hand out parts of their allocations. */
        for (enum kind kind = 0; kind < KINDS; kind++) memory[kind][side] = allocate(kind, size * MOST_BYTES + 256) + 256 * side;
    }
    for (int index = 0, turn = 0; index < call_count; index++) {
        for (int shape = 0; shape < SHAPES; shape++) compare(calls[index], shape, (enum kind[]){DEVICE, DEVICE});
        for (int pair = 1; pair < KINDS * KINDS; pair++)
            if (strcmp(argv[1], "all") == 0 || pair == POOLED || pair == HOST || pair == HOST * KINDS)
                compare(calls[index], turn++ / 2 % SHAPES, (enum kind[]){pair / KINDS, pair % KINDS});
    }
    MPI_File_close(&file);
    return MPI_Finalize();
}
