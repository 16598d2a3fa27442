/* Round trips, streams, halo exchange and deep matching. All but the halo need two ranks. */
#include "bench.h"

enum { SMALL_WINDOW = 64, LARGE_WINDOW = 8, MAX_DEPTH = 4096, GO = MAX_DEPTH };

static MPI_Request requests[MAX_DEPTH];

static void signal_partner(void) { MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, GO, MPI_COMM_WORLD); }

static void await_partner(void)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 1 - rank, GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Message `slot` of a step has its own place in the buffer and its own value. */
static double *written(int slot, int count, int to)
{
    fill(outgoing + slot * count, count, stamp(rank, to) + slot);
    return outgoing + slot * count;
}

static void check(int slot, int count, int from)
{
    expect(incoming + slot * count, count, stamp(from, rank) + slot);
}

static void send(int slot, int count)
{
    MPI_Send(written(slot, count, 1 - rank), count, MPI_DOUBLE, 1 - rank, slot, MPI_COMM_WORLD);
}

static void receive(int slot, int count)
{
    MPI_Recv(incoming + slot * count, count, MPI_DOUBLE, 1 - rank, slot, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    check(slot, count, 1 - rank);
}

static void start_send(int slot, int count, int to, MPI_Request *request)
{
    MPI_Isend(written(slot, count, to), count, MPI_DOUBLE, to, slot, MPI_COMM_WORLD, request);
}

static void start_receive(int slot, int count, int from, MPI_Request *request)
{
    MPI_Irecv(incoming + slot * count, count, MPI_DOUBLE, from, slot, MPI_COMM_WORLD, request);
}

static void start_sends(int messages, int count, MPI_Request *first)
{
    for (int slot = 0; slot < messages; slot++)
        start_send(slot, count, 1 - rank, first + slot);
}

static void start_receives(int messages, int count)
{
    for (int slot = 0; slot < messages; slot++)
        start_receive(slot, count, 1 - rank, requests + slot);
}

static void wait_for(int count) { MPI_Waitall(count, requests, MPI_STATUSES_IGNORE); }

static void check_all(int messages, int count)
{
    for (int slot = 0; slot < messages; slot++)
        check(slot, count, 1 - rank);
}

static int round_trip(int size)
{
    if (rank == 0)
        send(0, words(size));
    receive(0, words(size));
    if (rank == 1)
        send(0, words(size));
    return 1;
}

static int wildcard_trip(int size)
{
    MPI_Status status;
    if (rank == 0)
        send(0, words(size));
    MPI_Recv(incoming, words(size), MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    check(0, words(size), status.MPI_SOURCE);
    if (rank == 1)
        send(0, words(size));
    return 1;
}

static int synchronous_trip(int size)
{
    for (int from = 0; from < 2; from++)
        if (rank == from)
            MPI_Ssend(written(0, words(size), !rank), words(size), MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD);
        else
            receive(0, words(size));
    return 1;
}

static void make_persistent(int size)
{
    MPI_Recv_init(incoming, words(size), MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(outgoing, words(size), MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, &requests[1]);
}

static void free_persistent(void)
{
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static int persistent_exchange(int size)
{
    written(0, words(size), !rank);
    MPI_Startall(2, requests);
    wait_for(2);
    check(0, words(size), !rank);
    return 1;
}

static int window(int size) { return size <= 16384 ? SMALL_WINDOW : LARGE_WINDOW; }

/* Windows of messages in one direction, each window acknowledged. */
static int stream(int size)
{
    int messages = window(size);
    if (rank == 0) {
        start_sends(messages, words(size), requests);
        wait_for(messages);
        await_partner();
    } else {
        start_receives(messages, words(size));
        wait_for(messages);
        check_all(messages, words(size));
        signal_partner();
    }
    return messages;
}

static int two_way_stream(int size)
{
    int messages = window(size);
    start_receives(messages, words(size));
    start_sends(messages, words(size), requests + messages);
    wait_for(2 * messages);
    check_all(messages, words(size));
    return messages;
}

/* Each rank of a ring trades with both of its neighbours. */
static int halo(int size)
{
    int count = words(size), left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    start_receive(0, count, left, &requests[0]);
    start_receive(1, count, right, &requests[1]);
    start_send(0, count, right, &requests[2]);
    start_send(1, count, left, &requests[3]);
    wait_for(4);
    check(0, count, left);
    check(1, count, right);
    return 1;
}

/* Receives are posted first, and matched in the reverse order. */
static int posted(int depth)
{
    if (rank == 0) {
        await_partner();
        for (int slot = depth - 1; slot >= 0; slot--)
            send(slot, 1);
    } else {
        start_receives(depth, 1);
        signal_partner();
        wait_for(depth);
        check_all(depth, 1);
    }
    return 1;
}

/* Messages arrive first, and are received in the reverse order. */
static int unexpected(int depth)
{
    if (rank == 0) {
        start_sends(depth, 1, requests);
        wait_for(depth);
        await_partner();
    } else {
        for (int slot = depth - 1; slot >= 0; slot--)
            receive(slot, 1);
        signal_partner();
    }
    return 1;
}

const Kernel point_to_point_kernels[] = {
    {.name = "round_trip", .run = round_trip},
    {.name = "wildcard_trip", .run = wildcard_trip},
    {.name = "synchronous_trip", .run = synchronous_trip},
    {"persistent_exchange", persistent_exchange, make_persistent, free_persistent},
    {.name = "stream", .run = stream},
    {.name = "two_way_stream", .run = two_way_stream},
    {.name = "halo", .run = halo},
    {.name = "posted", .run = posted},
    {.name = "unexpected", .run = unexpected},
    {0},
};
