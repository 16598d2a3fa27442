/* What the random tests of collectives share: a seeded choice of communicator, form and size. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "seeded.h"

enum { MOST_RANKS = 32 };

static inline void require(int holds, const char *call, const char *detail, int size) {
    if (holds) return;
    fprintf(stderr, "trial %d: %s of %s, size %d, gave wrong data\n", trial, call, detail, size);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* `me` and `partner + i` name ranks uniquely, also across an intercommunicator. */
static struct {
    MPI_Comm comm;
    int inter, rank, size, partners, me, partner;
    /* The argument to pass, and the root's unique name. */
    int root, root_name;
    /* By unique name: the lowest rank of MPI_COMM_WORLD on the same node. */
    int node[MOST_RANKS];
} on;

static inline void draw_communicator(void) {
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int shape = draw(3), cut = 1 + draw(size), side = rank >= cut;
    MPI_Comm half;
    on.inter = shape == 2 && cut < size;
    MPI_Comm_split(MPI_COMM_WORLD, shape ? side : 0, on.inter ? rank : (int)(mix(rank, 3, 4) % 5), &half);
    on.comm = half;
    MPI_Comm_rank(half, &on.rank);
    MPI_Comm_size(half, &on.size);
    on.partners = on.size, on.me = on.rank, on.partner = 0;
    if (on.inter) {
        MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, side ? 0 : cut, 7, &on.comm);
        MPI_Comm_free(&half);
        on.partners = size - on.size, on.me = rank, on.partner = side ? 0 : cut;
    }
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &half);
    MPI_Bcast(&rank, 1, MPI_INT, 0, half);
    MPI_Comm_free(&half);
    MPI_Allgather(&rank, 1, MPI_INT, on.node, 1, MPI_INT, on.inter ? MPI_COMM_WORLD : on.comm);
}

static inline int is_partner(int name) { return name >= on.partner && name < on.partner + on.partners; }

static inline void draw_root(void) {
    on.root = on.root_name = draw(1000) % (on.inter ? on.size + on.partners : on.size);
    if (on.inter)
        on.root = is_partner(on.root_name) ? on.root_name - on.partner
                  : on.root_name == on.me  ? MPI_ROOT
                                           : MPI_PROC_NULL;
}

/* Makes a call in a random form. A persistent one is started twice, with `reset` in between. */
#define CALL(reset, Name, name, ...)                                     \
    do {                                                                 \
        MPI_Request request;                                             \
        int form = draw(3);                                              \
        call = #Name;                                                    \
        reset;                                                           \
        if (form == 0) {                                                 \
            MPI_##Name(__VA_ARGS__, on.comm);                            \
        } else if (form == 1) {                                          \
            MPI_I##name(__VA_ARGS__, on.comm, &request);                 \
            MPI_Wait(&request, MPI_STATUS_IGNORE);                       \
        } else {                                                         \
            MPI_##Name##_init(__VA_ARGS__, on.comm, MPI_INFO_NULL, &request); \
            for (int start = 0; start < 2; start++) {                    \
                reset;                                                   \
                MPI_Start(&request);                                     \
                MPI_Wait(&request, MPI_STATUS_IGNORE);                   \
            }                                                            \
            MPI_Request_free(&request);                                  \
        }                                                                \
    } while (0)

/* The program's arguments are the seed and the number of trials. */
static inline int run_trials(int argc, char **argv, void (*set_up)(void), void (*one_trial)(void)) {
    MPI_Init(&argc, &argv);
    seed = atoi(argv[1]);
    set_up();
    for (trial = 0; trial < atoi(argv[2]); trial++) {
        draws = 0;
        if (trial % 40 == 0) {
            if (trial > 0) MPI_Comm_free(&on.comm);
            draw_communicator();
        }
        draw_root();
        one_trial();
    }
    return MPI_Finalize();
}
