/* What the hardware allows two ranks: the same traffic through shared memory, outside MPI. */
#include "bench.h"
#include <stdalign.h>
#include <stdatomic.h>

enum { CELLS = 256, CELL_WORDS = 7, POOL_WORDS = 128 << 10, WINDOW = 64 };

/* One direction. A piece lies in its cell if it fits, and otherwise in the pool. */
typedef struct {
    struct {
        alignas(64) atomic_long number;
        double data[CELL_WORDS];
    } cells[CELLS];
    alignas(128) atomic_long taken;
    alignas(4096) double pool[POOL_WORDS];
} Pipe;

static Pipe *pipes;
static long given, taken, known_taken;
static int piece, places;

static void set_up(int size)
{
    if (!pipes)
        pipes = share(2 * sizeof(Pipe));
    piece = words(size) <= 2048 ? (words(size) + 7) / 8 * 8 : words(size) <= 32768 ? 2048 : 8192;
    places = POOL_WORDS / piece < CELLS ? POOL_WORDS / piece : CELLS;
    /* The pool is about to be cut anew. */
    MPI_Barrier(MPI_COMM_WORLD);
}

static double *place(Pipe *pipe, long number, int count)
{
    return count <= CELL_WORDS ? pipe->cells[number % CELLS].data : pipe->pool + number % places * piece;
}

/* The string instruction overwrites lines without fetching them from the other core. */
static void overwrite(void *to, const void *from, size_t bytes)
{
#ifdef __x86_64__
    if (bytes >= 512) {
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
        return;
    }
#endif
    memcpy(to, from, bytes);
}

static int give(const double *data, int left)
{
    Pipe *pipe = &pipes[rank];
    if (given - known_taken >= places && given - (known_taken = pipe->taken) >= places)
        return 0;
    int count = left < piece ? left : piece;
    overwrite(place(pipe, ++given, count), data, count * sizeof(double));
    atomic_store_explicit(&pipe->cells[given % CELLS].number, given, memory_order_release);
    return count;
}

static int take(double *data, int left)
{
    Pipe *pipe = &pipes[!rank];
    if (pipe->cells[(taken + 1) % CELLS].number != taken + 1)
        return 0;
    int count = left < piece ? left : piece;
    memcpy(data, place(pipe, ++taken, count), count * sizeof(double));
    atomic_store_explicit(&pipe->taken, taken, memory_order_release);
    return count;
}

static void transfer(int out, int in)
{
    fill(outgoing, out, stamp(rank, !rank));
    for (int sent = 0, received = 0; sent < out || received < in;) {
        int moved = sent < out ? give(outgoing + sent, out - sent) : 0;
        sent += moved;
        if (!moved && received < in)
            received += take(incoming + received, in - received);
    }
    expect(incoming, in, stamp(!rank, rank));
}

/* One transfer, in the direction opposite to the last. */
static int relay(int size)
{
    int count = words(size);
    transfer(rank == step % 2 ? count : 0, rank == step % 2 ? 0 : count);
    return 1;
}

static int round_trip(int size)
{
    for (int from = 0; from < 2; from++)
        transfer(rank == from ? words(size) : 0, rank == from ? 0 : words(size));
    return 1;
}

static int stream(int size)
{
    for (int i = 0; i < WINDOW; i++)
        transfer(rank ? 0 : words(size), rank ? words(size) : 0);
    transfer(rank, !rank);
    return WINDOW;
}

static int exchange(int size)
{
    transfer(words(size), words(size));
    return 1;
}

const Kernel bare_kernels[] = {
    {.name = "bare_relay", .run = relay, .set_up = set_up},
    {.name = "bare_round_trip", .run = round_trip, .set_up = set_up},
    {.name = "bare_stream", .run = stream, .set_up = set_up},
    {.name = "bare_exchange", .run = exchange, .set_up = set_up},
    {0},
};
