/* Collectives in which the last rank disagrees with the others. */

#include "expect.h"

#define WORLD MPI_COMM_WORLD

enum { MOST = 600000 };
enum call { BARRIER, BCAST, REDUCE, ALLREDUCE, GATHER, SCATTER, ALLGATHER, ALLTOALL, SCAN };

struct side {
    enum call call;
    int count, root;
    MPI_Op op;
};

static int input[MOST], output[MOST];

static int perform(struct side it, MPI_Comm comm) {
    int count = it.count;
    switch (it.call) {
    case BARRIER: return MPI_Barrier(comm);
    case BCAST: return MPI_Bcast(rank == it.root ? input : output, count, MPI_INT, it.root, comm);
    case REDUCE: return MPI_Reduce(input, output, count, MPI_INT, it.op, it.root, comm);
    case ALLREDUCE: return MPI_Allreduce(input, output, count, MPI_INT, it.op, comm);
    case GATHER: return MPI_Gather(input, count, MPI_INT, output, count, MPI_INT, it.root, comm);
    case SCATTER: return MPI_Scatter(input, count, MPI_INT, output, count, MPI_INT, it.root, comm);
    case ALLGATHER: return MPI_Allgather(input, count, MPI_INT, output, count, MPI_INT, comm);
    case ALLTOALL: return MPI_Alltoall(input, count, MPI_INT, output, count, MPI_INT, comm);
    default: return MPI_Scan(input, output, count, MPI_INT, it.op, comm);
    }
}

static int says(int code, const char *words) {
    char message[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, message, &length);
    return code && strstr(message, words);
}

static void still_usable(MPI_Comm comm) {
    int one = 1, sum = 0;
    CHECK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS && sum == size);
}

/* Some rank must name both sides, on a new communicator and on one that has been used. */
static void differ(struct side others, struct side last, const char *ours, const char *theirs) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int round = 0; round < 2; round++) {
        int code = perform(rank == size - 1 ? last : others, comm), named = says(code, ours) && says(code, theirs);
        int needs_all = others.call == ALLREDUCE || others.call == ALLGATHER || others.call == ALLTOALL;
        CHECK(code || !needs_all || rank == size - 1);
        MPI_Allreduce(MPI_IN_PLACE, &named, 1, MPI_INT, MPI_LOR, WORLD);
        if (!named) fails(code, MPI_SUCCESS, ours);
        CHECK(named);
        still_usable(comm);
    }
    MPI_Comm_free(&comm);
}

#define SIDE(...) ((struct side){__VA_ARGS__})

static void noticed(void) {
    int last = size - 1;
    for (int n = 3; n <= MOST / size; n *= 140) {
        differ(SIDE(ALLREDUCE, n, 0, MPI_SUM), SIDE(ALLREDUCE, n, 0, MPI_MAX), "op MPI_SUM", "op MPI_MAX");
        differ(SIDE(REDUCE, n, 0, MPI_SUM), SIDE(REDUCE, n, 0, MPI_MIN), "op MPI_SUM", "op MPI_MIN");
        differ(SIDE(SCAN, n, 0, MPI_SUM), SIDE(SCAN, n, 0, MPI_MIN), "op MPI_SUM", "op MPI_MIN");
        differ(SIDE(ALLREDUCE, n, 0, MPI_SUM), SIDE(BARRIER), "an allreduce", "a barrier");
        differ(SIDE(ALLGATHER, n), SIDE(ALLTOALL, n), "an allgather", "an all-to-all");
        differ(SIDE(BCAST, n, 0), SIDE(ALLREDUCE, n, 0, MPI_SUM), "a broadcast", "an allreduce");
        differ(SIDE(SCATTER, n, 0), SIDE(GATHER, n, last), "a scatter", "a gather");
        differ(SIDE(GATHER, n, 0), SIDE(GATHER, n + 1, 0), "bytes", "room");
        for (enum call call = BCAST; call <= SCAN; call++) {
            if (call == GATHER || call == SCATTER) continue;
            differ(SIDE(call, n, 0, MPI_SUM), SIDE(call, n - 1, 0, MPI_SUM), "rank", "bytes");
            differ(SIDE(call, n, 0, MPI_SUM), SIDE(call, MOST / size, 0, MPI_SUM), "rank", "bytes");
        }
    }
    /* Lengths that differ by whole segments. */
    differ(SIDE(BCAST, 2 << 17, 0), SIDE(BCAST, 4 << 17, 0), "rank", "bytes");
    differ(SIDE(SCAN, 2 << 17, 0, MPI_SUM), SIDE(SCAN, 4 << 17, 0, MPI_SUM), "rank", "bytes");
}

/* Each waits for the other. */
static void crossed_roots(void) { differ(SIDE(BCAST, 1, 1), SIDE(BCAST, 1, 0), "root 0", "root 1"); }

/* Rank 1 only sends, so the data of rank 0's first broadcast is left over. It must stay there. */
static void skipped_broadcast(void) {
    input[0] = 1;
    perform(SIDE(rank ? GATHER : BCAST, 1, 0), WORLD);
    input[0] = 2;
    perform(SIDE(BCAST, 1, 0), WORLD);
    CHECK(rank == 0 || output[0] == 2);
}

static void on_a_freed_communicator(struct side side) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    perform(side, comm);
    MPI_Comm_free(&comm);
}

static void two_roots(void) { on_a_freed_communicator(SIDE(BCAST, 1, rank)); }

static void no_root(void) { on_a_freed_communicator(SIDE(REDUCE, 1, 1 - rank, MPI_SUM)); }

static void long_ago(void) {
    two_roots();
    for (int call = 0; call < 5000; call++) perform(SIDE(BCAST, 1, 0), WORLD);
}

static void extra_barrier(void) {
    if (rank == 0) MPI_Barrier(WORLD);
}

/* Whichever argument is bad, and in one group or both, all get an error and can try again. */
static void bad_leaders(void) {
    int upper = rank >= size / 2, other = upper ? 0 : size / 2;
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, upper, rank, &half);
    MPI_Comm_set_errhandler(half, MPI_ERRORS_RETURN);
    for (int both = 0; both < 2; both++)
        for (int argument = 0; argument < 4; argument++) {
            int bad = upper || both ? argument : -1;
            int code = MPI_Intercomm_create(half, bad == 0 ? size : 0, bad == 1 ? MPI_COMM_NULL : WORLD,
                                            bad == 2 ? size : other, bad == 3 ? -5 : 5, &inter);
            CHECK(says(code, (const char *[]){"local_leader", "peer_comm", "remote_leader", "tag is"}[argument]));
            CHECK(MPI_Intercomm_create(half, 0, WORLD, other, 5, &inter) == MPI_SUCCESS);
            CHECK(MPI_Barrier(inter) == MPI_SUCCESS);
        }
}

int main(int argc, char **argv) {
    (void)argc;
    struct scenario all[] = {SCENARIO(noticed), SCENARIO(crossed_roots), SCENARIO(skipped_broadcast),
                             SCENARIO(two_roots), SCENARIO(no_root), SCENARIO(long_ago),
                             SCENARIO(extra_barrier), SCENARIO(bad_leaders)};
    return run_scenario(argv, MPI_THREAD_SINGLE, all);
}
