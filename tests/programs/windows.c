/* Usage: windows SCENARIO FLAVOR [refused]

   With `refused`, the kernel stops letting ranks copy from each other once the window is in use. */

#define _GNU_SOURCE
#include "expect.h"
#include "refuse_copies.h"
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <time.h>
#include <unistd.h>

static char **arguments;
static const char *flavor;
static int refused;

static MPI_Comm comm = MPI_COMM_WORLD;
static MPI_Win win;
static void *memory;
/* Each rank's first displacement. The unit is a byte. */
static MPI_Aint *starts;

static void open_window(size_t bytes) {
    MPI_Aint start = 0;
    if (!strcmp(flavor, "allocated")) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, comm, &memory, &win);
    } else if (!strcmp(flavor, "shared")) {
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, comm, &memory, &win);
    } else if (!strcmp(flavor, "created")) {
        MPI_Win_create(memory = malloc(bytes), bytes, 1, MPI_INFO_NULL, comm, &win);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
        MPI_Win_attach(win, memory = malloc(bytes), bytes);
        MPI_Get_address(memory, &start);
    }
    memset(memory, 0, bytes);
    starts = malloc(size * sizeof *starts);
    MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, comm);

    char *all = malloc(bytes);
    MPI_Win_fence(0, win);
    MPI_Get(all, bytes, MPI_CHAR, 0, starts[0], bytes, MPI_CHAR, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    free(all);
    if (refused) refuse_copies();
}

static MPI_Datatype every(int step, int count, MPI_Datatype element) {
    MPI_Datatype type;
    MPI_Type_vector(count, 1, step, element, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Rank 0 makes no MPI call until every other rank has ended a whole epoch on it. */
static void absent_target(void) {
    enum { COUNT = 50000 };
    struct part { long finished, data[COUNT]; } *own;
    open_window(sizeof *own);
    own = memory;
    if (rank == 0) {
        while (__atomic_load_n(&own->finished, __ATOMIC_ACQUIRE) < size - 1) sched_yield();
        for (int i = 0; i < COUNT; i++) CHECK(own->data[i] == 2L * i * (size - 1));
    } else {
        static long ours[COUNT], theirs[COUNT];
        long one = 1, before;
        MPI_Aint data = starts[0] + offsetof(struct part, data);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(theirs, COUNT, MPI_LONG, 0, data, COUNT, MPI_LONG, win);
        MPI_Win_flush(0, win);
        for (int i = 0; i < COUNT; i++) theirs[i] += ours[i] = i;
        MPI_Put(theirs, COUNT, MPI_LONG, 0, data, COUNT, MPI_LONG, win);
        MPI_Win_flush(0, win);
        MPI_Accumulate(ours, COUNT, MPI_LONG, 0, data, COUNT, MPI_LONG, MPI_SUM, win);
        MPI_Win_unlock(0, win);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Fetch_and_op(&one, &before, MPI_LONG, 0, starts[0], MPI_SUM, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_free(&win);
}

/* Each rank sends the next a large put, many small ones, and replacements whose order matters.
   Rank 0 is sometimes slow to end its epoch, so that the others cannot count on it. */
static void active_epochs(void) {
    enum { SMALL = 40, COUNT = 40000, EPOCHS = 24 };
    static long given[COUNT];
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Group all, origin, target;
    open_window(sizeof given);
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &previous, &origin);
    MPI_Group_incl(all, 1, &next, &target);
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        int fenced = epoch % 3 == 0, ended = 0;
        for (int i = 0; i < COUNT; i++) given[i] = (long) i * epoch + rank;
        if (fenced) {
            MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
        } else {
            MPI_Win_post(origin, 0, win);
            MPI_Win_start(target, 0, win);
        }
        if (rank == 0 && epoch % 4 == 0) usleep(1000);
        MPI_Aint at = starts[next];
        MPI_Put(given + SMALL, COUNT - SMALL, MPI_LONG, next, at + SMALL * sizeof(long), COUNT - SMALL, MPI_LONG, win);
        for (int i = 1; i < SMALL; i++) MPI_Put(&given[i], 1, MPI_LONG, next, at + i * sizeof(long), 1, MPI_LONG, win);
        for (int i = SMALL; i >= 0; i--) MPI_Accumulate(&given[i], 1, MPI_LONG, next, at, 1, MPI_LONG, MPI_REPLACE, win);
        if (fenced) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        else MPI_Win_complete(win);
        if (epoch % 3 == 1) MPI_Win_wait(win);
        while (epoch % 3 == 2 && !ended) MPI_Win_test(win, &ended);
        for (int i = 0; i < COUNT; i++) CHECK(((long *) memory)[i] == (long) i * epoch + previous);
    }
    MPI_Win_free(&win);
}

/* Writers add to two words with plain gets and puts, and readers never see them differ. */
static void contended_locks(void) {
    enum { TURNS = 40 };
    long pair[2];
    open_window(sizeof pair);
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        for (int i = 0; i < 2; i++) {
            MPI_Get(pair, 1, MPI_LONG, 0, starts[0] + i * sizeof(long), 1, MPI_LONG, win);
            MPI_Win_flush_local(0, win);
            pair[0]++;
            MPI_Put(pair, 1, MPI_LONG, 0, starts[0] + i * sizeof(long), 1, MPI_LONG, win);
            MPI_Win_flush_all(win);
        }
        MPI_Win_unlock(0, win);
        MPI_Win_lock_all(0, win);
        MPI_Get(pair, 2, MPI_LONG, 0, starts[0], 2, MPI_LONG, win);
        MPI_Win_unlock_all(win);
        CHECK(pair[0] == pair[1] && pair[0] > turn);
    }
    MPI_Win_fence(0, win);
    CHECK(rank != 0 || *(long *) memory == TURNS * size);
    MPI_Win_free(&win);
}

/* Half of the ranks are a second job. */
static void spawned_ranks(void) {
    MPI_Comm others;
    MPI_Comm_get_parent(&others);
    int is_child = others != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(arguments[0], arguments + 1, size, MPI_INFO_NULL, 0, comm, &others, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(others, is_child, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    absent_target();
    contended_locks();
    MPI_Comm_disconnect(&others);
}

/* The answers are more than the connections hold, in both directions. */
static void crossing_gets(void) {
    enum { COUNT = 1 << 21 };
    static int theirs[COUNT];
    MPI_Request request;
    open_window(sizeof theirs);
    for (int i = 0; i < COUNT; i++) ((int *) memory)[i] = i + rank;
    MPI_Barrier(comm);
    MPI_Win_lock_all(0, win);
    MPI_Rget(theirs, COUNT, MPI_INT, !rank, starts[!rank], COUNT, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) CHECK(theirs[i] == i + !rank);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

enum { COUNTERS = 64, THREADS = 2 };

/* A round between nodes takes a hundred times as long. */
static int rounds(void) { return atoi(getenv("COHORT_NODES")) > 1 ? 100 : 3000; }

static void *count_in_every_way(void *unused) {
    long ones[COUNTERS], seen, last = -1;
    for (int i = 0; i < COUNTERS; i++) ones[i] = 1;
    for (int round = 0; round < rounds(); round++) {
        MPI_Accumulate(ones, COUNTERS, MPI_LONG, 0, starts[0], COUNTERS, MPI_LONG, MPI_SUM, win);
        MPI_Fetch_and_op(ones, &seen, MPI_LONG, 0, starts[0], MPI_SUM, win);
        MPI_Win_flush(0, win);
        CHECK(seen > last);
        do {
            long next = (last = seen) + 1;
            MPI_Compare_and_swap(&next, &last, &seen, MPI_LONG, 0, starts[0], win);
            MPI_Win_flush(0, win);
        } while (seen != last);
    }
    return unused;
}

/* Bulk accumulates and single atomics on the same word lose none of each other's updates. */
static void mixed_atomics(void) {
    pthread_t threads[THREADS];
    open_window(COUNTERS * sizeof(long));
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, count_in_every_way, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    MPI_Win_unlock_all(win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < COUNTERS && rank == 0; i++)
        CHECK(((long *) memory)[i] == (i ? 1L : 3L) * rounds() * THREADS * size);
    MPI_Win_free(&win);
}

/* Strided pairs at all three ends. They have holes, and are many pieces long. */
static void derived_types(void) {
    enum { COUNT = 20001 };
    typedef struct { short value; int where; } Pair;
    static Pair given[3 * COUNT], old[4 * COUNT];
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    open_window(2 * COUNT * sizeof(Pair));
    Pair *own = memory;
    MPI_Datatype target = every(2, COUNT, MPI_SHORT_INT), origin = every(3, COUNT, MPI_SHORT_INT),
                 result = every(4, COUNT, MPI_SHORT_INT);

    for (int i = 0; i < COUNT; i++) given[3 * i] = (Pair){5, i + rank};
    MPI_Win_fence(0, win);
    MPI_Put(given, 1, origin, next, starts[next], 1, target, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < COUNT; i++) given[3 * i] = (Pair){i % 2 ? 9 : 1, -i};
    MPI_Get_accumulate(given, 1, origin, old, 1, result, next, starts[next], 1, target, MPI_MAXLOC, win);
    MPI_Win_fence(0, win);
    MPI_Get(given, 1, origin, next, starts[next], 1, target, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < COUNT; i++) {
        CHECK(old[4 * i].value == 5 && old[4 * i].where == i + rank && old[4 * i + 1].value == 0);
        CHECK(own[2 * i].value == (i % 2 ? 9 : 5) && own[2 * i].where == (i % 2 ? -i : i + previous));
        CHECK(own[2 * i + 1].value == 0 && own[2 * i + 1].where == 0);
        CHECK(given[3 * i].where == (i % 2 ? -i : i + rank));
    }
    MPI_Win_free(&win);
}

static double cpu_seconds(void) { return (double) clock() / CLOCKS_PER_SEC; }

/* Those who wait for a lock sleep, and still answer the holder's messages. */
static void waiting_for_a_lock(void) {
    open_window(1);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        usleep(400000);
        for (int other = 1; other < size; other++) MPI_Ssend(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD);
        *(char *) memory = 7;
        MPI_Win_unlock(0, win);
    } else {
        char value;
        MPI_Request request;
        double before = cpu_seconds();
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Win_lock_all(0, win);
        MPI_Get(&value, 1, MPI_CHAR, 0, starts[0], 1, MPI_CHAR, win);
        MPI_Win_unlock_all(win);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(value == 7 && cpu_seconds() - before < 0.2);
    }
    MPI_Win_free(&win);
}

/* A dynamic window's target on another node reports an access only when it is flushed. */
static int flushed(int code, int target) { return code != MPI_SUCCESS ? code : MPI_Win_flush(target, win); }

static void wrong_calls(void) {
    long data[4] = {0};
    MPI_Win other;
    void *base;
    open_window(2 * sizeof(long));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
#define PUT(count, to, at, room, type) MPI_Put(data, count, MPI_LONG, to, at, room, type, win)
    CHECK(fails(PUT(1, 1, starts[1], 1, MPI_LONG), MPI_ERR_RMA_SYNC, "epoch to rank 1"));
    CHECK(fails(MPI_Get(data, 1, MPI_LONG, 1, starts[1], 1, MPI_LONG, win), MPI_ERR_RMA_SYNC, "epoch to rank 1"));
    CHECK(fails(MPI_Compare_and_swap(data, data, data + 1, MPI_LONG, 1, starts[1], win), MPI_ERR_RMA_SYNC, "epoch to rank 1"));
    CHECK(fails(MPI_Win_unlock(1, win), MPI_ERR_RMA_SYNC, "has not locked rank 1"));
    CHECK(fails(MPI_Win_complete(win), MPI_ERR_RMA_SYNC, "MPI_Win_start"));
    CHECK(fails(MPI_Win_flush(0, win), MPI_ERR_RMA_SYNC, "has not opened an epoch"));
    CHECK(fails(MPI_Win_wait(win), MPI_ERR_RMA_SYNC, "MPI_Win_post"));
    CHECK(fails(MPI_Win_lock(-3, 0, 0, win), MPI_ERR_LOCKTYPE, "lock_type is -3"));
    CHECK(fails(MPI_Win_fence(1, win), MPI_ERR_ASSERT, "assert is 1"));

    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    CHECK(fails(PUT(1, 0, starts[0], 1, MPI_LONG), MPI_ERR_RMA_SYNC, "epoch to rank 0"));
    CHECK(fails(PUT(1, size, 0, 1, MPI_LONG), MPI_ERR_RANK, "target_rank"));
    CHECK(fails(flushed(PUT(2, 1, starts[1] + 1, 2, MPI_LONG), 1), MPI_ERR_RMA_RANGE, "rank 1"));
    CHECK(fails(flushed(PUT(2, 1, starts[1], 1, every(-1, 2, MPI_LONG)), 1), MPI_ERR_RMA_RANGE, "rank 1"));
    CHECK(fails(PUT(1, 1, (MPI_Aint) (~0UL >> 1), 1, MPI_LONG), MPI_ERR_RMA_RANGE, "rank 1"));
    CHECK(fails(flushed(MPI_Get(data, 3, MPI_LONG, 1, starts[1], 3, MPI_LONG, win), 1), MPI_ERR_RMA_RANGE, "rank 1"));
    CHECK(fails(flushed(MPI_Fetch_and_op(data, data + 1, MPI_LONG, 1, starts[1] + 9, MPI_SUM, win), 1), MPI_ERR_RMA_RANGE, "rank 1"));
    CHECK(fails(PUT(1, 1, -8, 1, MPI_LONG), MPI_ERR_DISP, "negative"));
    CHECK(fails(MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win), MPI_ERR_RMA_SYNC, "already locked"));
    CHECK(fails(PUT(2, 1, starts[1], 1, MPI_LONG), MPI_ERR_TRUNCATE, "room for 8"));
    CHECK(fails(MPI_Fetch_and_op(data, data + 1, MPI_DOUBLE, 1, starts[1], MPI_BOR, win), MPI_ERR_OP, "MPI_BOR"));
    CHECK(fails(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "lock is still held"));
    CHECK(PUT(2, 1, starts[1], 2, MPI_LONG) == MPI_SUCCESS);
    CHECK(MPI_Win_unlock(1, win) == MPI_SUCCESS);
    CHECK(fails(PUT(1, 1, starts[1], 1, MPI_LONG), MPI_ERR_RMA_SYNC, "epoch to rank 1"));

    MPI_Win stale = win;
    MPI_Win_free(&win);
    CHECK(fails(MPI_Win_fence(0, stale), MPI_ERR_WIN, "no live window"));
    CHECK(fails(MPI_Win_allocate(rank ? 8 : -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &other), MPI_ERR_SIZE, rank ? "rank 0" : "size is -1"));
    CHECK(fails(MPI_Win_allocate(1L << 62, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &other), MPI_ERR_NO_MEM, "the machine has"));
}

static void unshared_memory(void) {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(fails(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, comm, &memory, &win), MPI_ERR_RMA_SHARED, "MPI_COMM_TYPE_SHARED"));
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    contended_locks();
}

static void detached_memory(void) {
    static long cells[4];
    long data[2] = {3, 4};
    MPI_Aint at;
    open_window(1);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    for (int i = 3; i >= 0; i--) MPI_Win_attach(win, &cells[i], sizeof(long));
    MPI_Win_detach(win, &cells[2]);
    MPI_Get_address(cells, &at);
    MPI_Bcast(&at, 1, MPI_AINT, 0, MPI_COMM_WORLD);
    MPI_Win_fence(0, win);
    int code = MPI_SUCCESS;
    if (rank == 1) {
        CHECK(PUT(2, 0, at, 1, every(3, 2, MPI_LONG)) == MPI_SUCCESS);
        code = PUT(2, 0, at + sizeof(long), 2, MPI_LONG);
    }
    code |= MPI_Win_fence(0, win);
    CHECK(rank == 1 ? fails(code, MPI_ERR_RMA_RANGE, "not attached") : code == MPI_SUCCESS);
    CHECK(rank != 0 || (cells[0] == 3 && cells[1] == 0 && cells[2] == 0 && cells[3] == 4));
    MPI_Win_free(&win);
}

static int lines_of(const char *path) {
    int lines = 0;
    FILE *file = fopen(path, "r");
    for (int c; (c = getc(file)) != EOF;) lines += c == '\n';
    fclose(file);
    return lines;
}

/* Freed windows leave no mapping or descriptor, and allocated ones have the alignment asked for. */
static void many_windows(void) {
    enum { ALIGNMENT = 1 << 21, WINDOWS = 200 };
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "2097152");
    /* The first starts the helper, and makes connections. */
    contended_locks();
    int mappings = lines_of("/proc/self/maps"), descriptors = open_descriptors();
    for (int i = 0; i < WINDOWS; i++) {
        open_window(100);
        MPI_Win_free(&win);
        MPI_Win_allocate(8, 1, info, MPI_COMM_WORLD, &memory, &win);
        CHECK((size_t) memory % ALIGNMENT == 0);
        MPI_Win_fence(0, win);
        MPI_Put(&i, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, win);
        MPI_Win_fence(0, win);
        CHECK(*(int *) memory == i);
        MPI_Win_free(&win);
    }
    CHECK(lines_of("/proc/self/maps") < mappings + WINDOWS / 10 && open_descriptors() < descriptors + 5);
}

int main(int argc, char **argv) {
    const struct scenario scenarios[] = {
        SCENARIO(absent_target),      SCENARIO(mixed_atomics), SCENARIO(derived_types),
        SCENARIO(waiting_for_a_lock), SCENARIO(wrong_calls),   SCENARIO(detached_memory),
        SCENARIO(many_windows),       SCENARIO(active_epochs), SCENARIO(contended_locks),
        SCENARIO(spawned_ranks),      SCENARIO(crossing_gets), SCENARIO(unshared_memory),
    };
    arguments = argv;
    flavor = argv[2];
    refused = argc > 3;
    int threaded = !strcmp(argv[1], "mixed_atomics");
    return run_scenario(argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, scenarios);
}
