/* One-sided calls on each kind of window. In the passive kernels rank 0 works on rank 1's memory,
   with a flush after each call, while rank 1 waits in MPI for the batch to end. */
#include "bench.h"

static MPI_Win window;
/* This rank's part, and the displacement of the other's. A part has two halves of `size` bytes. */
static double *exposed;
static MPI_Aint start;
static bool locked;
static long updates;

static void allocated(int bytes)
{
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
}

static void shared(int bytes)
{
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
}

static void created(int bytes)
{
    exposed = incoming + words(BUFFER_BYTES / 2);
    MPI_Win_create(exposed, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
}

static void dynamic(int bytes)
{
    exposed = incoming + words(BUFFER_BYTES / 2);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_attach(window, exposed, bytes);
    MPI_Get_address(exposed, &start);
    MPI_Sendrecv_replace(&start, 1, MPI_AINT, !rank, 0, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void open_window(void (*make)(int), int size, bool passive)
{
    start = updates = 0;
    make(2 * size);
    for (int i = 0; i < words(size); i++)
        exposed[i] = i;
    MPI_Win_fence(passive ? MPI_MODE_NOSUCCEED : 0, window);
    if ((locked = passive))
        MPI_Win_lock_all(0, window);
}

static void close_window(void)
{
    if (locked)
        MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void read_target(int count)
{
    MPI_Get(incoming, count, MPI_DOUBLE, 1, start, count, MPI_DOUBLE, window);
    MPI_Win_flush(1, window);
}

static int put(int size)
{
    int count = words(size);
    if (rank == 0) {
        fill(outgoing, count, stamp(0, 1));
        MPI_Put(outgoing, count, MPI_DOUBLE, 1, start, count, MPI_DOUBLE, window);
        MPI_Win_flush(1, window);
        if (thorough) {
            read_target(count);
            expect(incoming, count, stamp(0, 1));
        }
    }
    return 1;
}

static int get(int size)
{
    int count = words(size);
    if (rank == 0) {
        incoming[count - 1] = -1;
        read_target(count);
        wrong |= incoming[count - 1] != count - 1;
        if (thorough)
            expect(incoming, count, 0);
    }
    return 1;
}

static int accumulate(int size)
{
    int count = words(size);
    if (rank == 0) {
        for (int i = 0; i < count; i += thorough ? 1 : LINE_WORDS)
            outgoing[i] = 1;
        MPI_Accumulate(outgoing, count, MPI_DOUBLE, 1, start, count, MPI_DOUBLE, MPI_SUM, window);
        MPI_Win_flush(1, window);
        updates++;
        if (thorough) {
            read_target(count);
            expect(incoming, count, updates);
        }
    }
    return 1;
}

static int fetch_add(int size)
{
    (void) size;
    long one = 1, before;
    if (rank == 0) {
        MPI_Fetch_and_op(&one, &before, MPI_LONG, 1, start, MPI_SUM, window);
        MPI_Win_flush(1, window);
        wrong |= before != updates++;
    }
    return 1;
}

/* Both ranks put, and read what arrived. The halves take turns, so one fence a step is enough. */
static int fence(int size)
{
    int count = words(size), half = step % 2;
    fill(outgoing, count, stamp(rank, !rank));
    MPI_Put(outgoing, count, MPI_DOUBLE, !rank, start + half * size, count, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    expect(exposed + half * count, count, stamp(!rank, rank));
    return 1;
}

#define SET_UPS(flavor)                                                         \
    static void flavor##_passive(int size) { open_window(flavor, size, true); } \
    static void flavor##_active(int size) { open_window(flavor, size, false); }

SET_UPS(allocated)
SET_UPS(shared)
SET_UPS(created)
SET_UPS(dynamic)

#define KERNEL(flavor, run, epoch) {#flavor "_" #run, run, flavor##_##epoch, close_window}
#define KERNELS(flavor)                                                          \
    KERNEL(flavor, put, passive), KERNEL(flavor, get, passive),                  \
        KERNEL(flavor, accumulate, passive), KERNEL(flavor, fetch_add, passive), \
        KERNEL(flavor, fence, active)

const Kernel window_kernels[] = {
    KERNELS(allocated), KERNELS(shared), KERNELS(created), KERNELS(dynamic), {0},
};
