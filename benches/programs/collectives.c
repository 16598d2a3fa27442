/* Collectives on `size` bytes from or for each rank. The root moves on at every step, and a
   scan changes direction, so that no rank runs ahead and hides the time that a call takes. */
#include "bench.h"

static int root(void) { return step % ranks; }

static void fill_for_all(int count) { fill(outgoing, count, stamp(rank, 0)); }

static void fill_for_each(int count)
{
    for (int to = 0; to < ranks; to++)
        fill(outgoing + to * count, count, stamp(rank, to));
}

static void expect_from_each(int count, int to)
{
    for (int from = 0; from < ranks; from++)
        expect(incoming + from * count, count, stamp(from, to));
}

static void expect_total(int count, int first, int last, int to)
{
    int terms = last - first + 1;
    expect_sum(incoming, count, (stamp(first, to) + stamp(last, to)) * terms / 2, terms);
}

static int barrier(int size)
{
    (void) size;
    MPI_Barrier(MPI_COMM_WORLD);
    return 1;
}

static int bcast(int size)
{
    int count = words(size), from = root();
    if (rank == from)
        fill_for_all(count);
    MPI_Bcast(rank == from ? outgoing : incoming, count, MPI_DOUBLE, from, MPI_COMM_WORLD);
    if (rank != from)
        expect(incoming, count, stamp(from, 0));
    return 1;
}

static int reduce(int size)
{
    int count = words(size), to = root();
    fill_for_all(count);
    MPI_Reduce(outgoing, incoming, count, MPI_DOUBLE, MPI_SUM, to, MPI_COMM_WORLD);
    if (rank == to)
        expect_total(count, 0, ranks - 1, 0);
    return 1;
}

static int allreduce(int size)
{
    int count = words(size);
    fill_for_all(count);
    MPI_Allreduce(outgoing, incoming, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    expect_total(count, 0, ranks - 1, 0);
    return 1;
}

static int iallreduce(int size)
{
    int count = words(size);
    MPI_Request request;
    fill_for_all(count);
    MPI_Iallreduce(outgoing, incoming, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_total(count, 0, ranks - 1, 0);
    return 1;
}

static int gather(int size)
{
    int count = words(size), to = root();
    fill_for_all(count);
    MPI_Gather(outgoing, count, MPI_DOUBLE, incoming, count, MPI_DOUBLE, to, MPI_COMM_WORLD);
    if (rank == to)
        expect_from_each(count, 0);
    return 1;
}

static int scatter(int size)
{
    int count = words(size), from = root();
    if (rank == from)
        fill_for_each(count);
    MPI_Scatter(outgoing, count, MPI_DOUBLE, incoming, count, MPI_DOUBLE, from, MPI_COMM_WORLD);
    expect(incoming, count, stamp(from, rank));
    return 1;
}

static int allgather(int size)
{
    int count = words(size);
    fill_for_all(count);
    MPI_Allgather(outgoing, count, MPI_DOUBLE, incoming, count, MPI_DOUBLE, MPI_COMM_WORLD);
    expect_from_each(count, 0);
    return 1;
}

static int alltoall(int size)
{
    int count = words(size);
    fill_for_each(count);
    MPI_Alltoall(outgoing, count, MPI_DOUBLE, incoming, count, MPI_DOUBLE, MPI_COMM_WORLD);
    expect_from_each(count, rank);
    return 1;
}

enum { MOST_RANKS = 64 };
static int counts[MOST_RANKS], starts[MOST_RANKS];

static void make_blocks(int size)
{
    for (int i = 0; i < ranks; i++)
        counts[i] = words(size), starts[i] = i * words(size);
}

static int gatherv(int size)
{
    int count = words(size), to = root();
    fill_for_all(count);
    MPI_Gatherv(outgoing, count, MPI_DOUBLE, incoming, counts, starts, MPI_DOUBLE, to, MPI_COMM_WORLD);
    if (rank == to)
        expect_from_each(count, 0);
    return 1;
}

static int scatterv(int size)
{
    int count = words(size), from = root();
    if (rank == from)
        fill_for_each(count);
    MPI_Scatterv(outgoing, counts, starts, MPI_DOUBLE, incoming, count, MPI_DOUBLE, from, MPI_COMM_WORLD);
    expect(incoming, count, stamp(from, rank));
    return 1;
}

static int allgatherv(int size)
{
    int count = words(size);
    fill_for_all(count);
    MPI_Allgatherv(outgoing, count, MPI_DOUBLE, incoming, counts, starts, MPI_DOUBLE, MPI_COMM_WORLD);
    expect_from_each(count, 0);
    return 1;
}

static int alltoallv(int size)
{
    fill_for_each(words(size));
    MPI_Alltoallv(outgoing, counts, starts, MPI_DOUBLE, incoming, counts, starts, MPI_DOUBLE, MPI_COMM_WORLD);
    expect_from_each(words(size), rank);
    return 1;
}

static int reduce_scatter(int size)
{
    fill_for_each(words(size));
    MPI_Reduce_scatter(outgoing, incoming, counts, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    expect_total(words(size), 0, ranks - 1, rank);
    return 1;
}

static MPI_Request persistent;

static void make_persistent(int size)
{
    MPI_Allreduce_init(outgoing, incoming, words(size), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &persistent);
}

static void free_persistent(void) { MPI_Request_free(&persistent); }

static int persistent_allreduce(int size)
{
    fill_for_all(words(size));
    MPI_Start(&persistent);
    MPI_Wait(&persistent, MPI_STATUS_IGNORE);
    expect_total(words(size), 0, ranks - 1, 0);
    return 1;
}

static MPI_Comm reversed;

static void make_reversed(int size)
{
    (void) size;
    MPI_Comm_split(MPI_COMM_WORLD, 0, ranks - rank, &reversed);
}

static void free_reversed(void) { MPI_Comm_free(&reversed); }

static int scan(int size)
{
    int count = words(size);
    bool upwards = step % 2;
    fill_for_all(count);
    MPI_Scan(outgoing, incoming, count, MPI_DOUBLE, MPI_SUM, upwards ? MPI_COMM_WORLD : reversed);
    expect_total(count, upwards ? 0 : rank, upwards ? rank : ranks - 1, 0);
    return 1;
}

const Kernel collective_kernels[] = {
    {.name = "barrier", .run = barrier},
    {.name = "bcast", .run = bcast},
    {.name = "reduce", .run = reduce},
    {.name = "allreduce", .run = allreduce},
    {.name = "iallreduce", .run = iallreduce},
    {.name = "gather", .run = gather},
    {.name = "scatter", .run = scatter},
    {.name = "allgather", .run = allgather},
    {.name = "alltoall", .run = alltoall},
    {.name = "gatherv", .run = gatherv, .set_up = make_blocks},
    {.name = "scatterv", .run = scatterv, .set_up = make_blocks},
    {.name = "allgatherv", .run = allgatherv, .set_up = make_blocks},
    {.name = "alltoallv", .run = alltoallv, .set_up = make_blocks},
    {.name = "reduce_scatter", .run = reduce_scatter, .set_up = make_blocks},
    {"persistent_allreduce", persistent_allreduce, make_persistent, free_persistent},
    {"scan", scan, make_reversed, free_reversed},
    {0},
};
