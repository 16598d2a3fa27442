/* Each rank takes a call's shortcut or its body, by calling its MPI_ or its PMPI_ name, and is
   sometimes late, so that others give up their shortcuts halfway. */

#include "expect.h"
#include "seeded.h"
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define CALL(name) (mix(rank, 3, 4) % 4 ? MPI_##name : PMPI_##name)

enum { MOST = 2200, RANKS = 8 };
static int out[RANKS * MOST], in[RANKS * MOST + 1], counts[RANKS], starts[RANKS], count, root;

static int value(int from, int index) { return mix(from, index, 5) % 1000; }

/* `length` values from `start` on are the sums of those of `ranks` ranks, from `index` on. */
static void expect(int start, int length, int first_rank, int ranks, int index) {
    for (int i = 0; i < length; i++) {
        int sum = 0;
        for (int from = first_rank; from < first_rank + ranks; from++) sum += value(from, index + i);
        CHECK(in[start + i] == sum);
    }
}

static void *in_place_or_out(void) {
    if (draw(2)) return out;
    memcpy(in, out, count * sizeof(int));
    return MPI_IN_PLACE;
}

static void ring(void) {
    int left = (rank + size - 1) % size, received;
    MPI_Request request;
    MPI_Status status;
    CALL(Isend)(out, count, MPI_INT, (rank + 1) % size, trial, WORLD, &request);
    CALL(Recv)(in, count + 1, MPI_INT, draw(2) ? left : MPI_ANY_SOURCE, draw(2) ? trial : MPI_ANY_TAG, WORLD, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Get_count(&status, MPI_INT, &received);
    CHECK(status.MPI_SOURCE == left && status.MPI_TAG == trial && received == count);
    expect(0, count, left, 1, 0);
}

static void barrier(void) { CALL(Barrier)(WORLD); }

static void bcast(void) {
    CALL(Bcast)(rank == root ? out : in, count, MPI_INT, root, WORLD);
    if (rank != root) expect(0, count, root, 1, 0);
}

static void gather(void) {
    CALL(Gather)(out, count, MPI_INT, in, count, MPI_INT, root, WORLD);
    for (int from = 0; rank == root && from < size; from++) expect(from * count, count, from, 1, 0);
}

static void gatherv(void) {
    CALL(Gatherv)(out, counts[rank], MPI_INT, in, counts, starts, MPI_INT, root, WORLD);
    for (int from = 0; rank == root && from < size; from++) expect(starts[from], counts[from], from, 1, 0);
}

static void scatter(void) {
    CALL(Scatter)(out, count, MPI_INT, in, count, MPI_INT, root, WORLD);
    expect(0, count, root, 1, rank * count);
}

static void scatterv(void) {
    CALL(Scatterv)(out, counts, starts, MPI_INT, in, counts[rank], MPI_INT, root, WORLD);
    expect(0, counts[rank], root, 1, starts[rank]);
}

static void allgather(void) {
    CALL(Allgather)(out, count, MPI_INT, in, count, MPI_INT, WORLD);
    for (int from = 0; from < size; from++) expect(from * count, count, from, 1, 0);
}

static void alltoall(void) {
    CALL(Alltoall)(out, count, MPI_INT, in, count, MPI_INT, WORLD);
    for (int from = 0; from < size; from++) expect(from * count, count, from, 1, rank * count);
}

static void reduce(void) {
    void *input = in_place_or_out();
    CALL(Reduce)(rank == root ? input : out, in, count, MPI_INT, MPI_SUM, root, WORLD);
    if (rank == root) expect(0, count, 0, size, 0);
}

static void allreduce(void) {
    CALL(Allreduce)(in_place_or_out(), in, count, MPI_INT, MPI_SUM, WORLD);
    expect(0, count, 0, size, 0);
}

static void scan(void) {
    CALL(Scan)(in_place_or_out(), in, count, MPI_INT, MPI_SUM, WORLD);
    expect(0, count, 0, rank + 1, 0);
}

static void reduce_scatter(void) {
    CALL(Reduce_scatter)(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    expect(0, counts[rank], 0, size, starts[rank]);
}

static void reduce_scatter_block(void) {
    CALL(Reduce_scatter_block)(out, in, count, MPI_INT, MPI_SUM, WORLD);
    expect(0, count, 0, size, rank * count);
}

int main(void) {
    static void (*const calls[])(void) = {ring, barrier, bcast, gather, gatherv, scatter, scatterv, allgather,
                                          alltoall, reduce, allreduce, scan, reduce_scatter, reduce_scatter_block};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (trial = 0; trial < 6000; trial++) {
        count = draw_size(13) % MOST, root = draw(size);
        for (int i = 0; i < size; i++) counts[i] = draw(count + 1), starts[i] = i ? starts[i - 1] + counts[i - 1] : 0;
        for (int i = 0; i < size * count; i++) out[i] = value(rank, i);
        memset(in, -1, (size * count + 1) * sizeof(int));
        if (mix(rank, 6, 7) % 8 == 0) usleep(20);
        calls[draw(sizeof calls / sizeof *calls)]();
        CHECK(in[size * count] == -1);
    }
    return MPI_Finalize();
}
