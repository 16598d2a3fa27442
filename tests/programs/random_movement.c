/* Collectives that move data, against a serial reference, with a different datatype on each rank. */

#include "trial.h"

enum { GAP = -1 };

/* A way to lay out pairs of ints: `per_pair` elements of `type` cover `span` ints. */
static struct layout {
    MPI_Datatype type;
    int per_pair, span, at[2];
} layouts[5];

static void make_layouts(void) {
    MPI_Datatype pair, spaced, reversed, vector, padded;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_create_resized(MPI_INT, 0, 8, &spaced);
    MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &reversed);
    MPI_Type_vector(2, 1, 3, MPI_INT, &vector);
    MPI_Type_create_resized(vector, 0, 20, &padded);
    struct layout all[] = {{MPI_INT, 2, 2, {0, 1}}, {pair, 1, 2, {0, 1}}, {spaced, 2, 4, {0, 2}},
                           {reversed, 1, 2, {1, 0}}, {padded, 1, 5, {0, 3}}};
    memcpy(layouts, all, sizeof all);
    for (int i = 1; i < 5; i++) MPI_Type_commit(&layouts[i].type);
}

enum call { BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW };

static enum call chosen;
static int size;

/* Blocks that go to everyone alike do not depend on the receiver. */
static int addressee(int to) { return chosen == BCAST || chosen == ALLGATHER || chosen == ALLGATHERV ? 0 : to; }

/* Symmetric where MPI_IN_PLACE needs that. */
static int pairs(int from, int to) {
    int varies = chosen == GATHERV || chosen == SCATTERV || chosen == ALLGATHERV || chosen >= ALLTOALLV;
    return varies ? (int)(mix(from + addressee(to), 5, 6) % (size + 1)) : size;
}

/* A buffer with a block per partner, or just one. */
struct side {
    int *data, ints, counts[MOST_RANKS], displs[MOST_RANKS], offsets[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    struct layout *layouts[MOST_RANKS];
};

static void lay_out(struct side *side, int salt, int blocks, int first_name, int sending) {
    int packed = chosen == GATHER || chosen == SCATTER || chosen == ALLGATHER || chosen == ALLTOALL;
    side->ints = 0;
    for (int n = 0; n < blocks; n++) {
        /* The v and w forms get their blocks in reverse, with gaps. */
        int i = packed ? n : blocks - 1 - n, name = first_name + i;
        struct layout *layout = &layouts[mix(on.me, salt, chosen == ALLTOALLW ? i : 0) % 5];
        int count = sending ? pairs(on.me, name) : pairs(name, on.me);
        side->layouts[i] = layout, side->types[i] = layout->type;
        side->counts[i] = count * layout->per_pair;
        side->displs[i] = side->ints / layout->span * layout->per_pair;
        side->offsets[i] = side->ints * sizeof(int);
        side->ints += (count + !packed) * layout->span;
    }
    side->data = memset(malloc(side->ints * sizeof(int) + 1), GAP, side->ints * sizeof(int));
}

static void write_block(int *data, struct side *side, int block, int from, int to) {
    struct layout *layout = side->layouts[block];
    int *start = data + side->offsets[block] / sizeof(int), first = mix(from, addressee(to), 7) % 1000000;
    for (int i = 0, ints = 2 * pairs(from, to); i < ints; i++) start[i / 2 * layout->span + layout->at[i % 2]] = first + i;
}

static void one_trial(void) {
    chosen = draw(10), size = draw_size(trial % 8 ? 11 : 16);
    int gathers = chosen == GATHER || chosen == GATHERV, scatters = chosen == SCATTER || chosen == SCATTERV;
    int is_root = on.me == on.root_name, faces_root = is_partner(on.root_name);
    int in_place = draw(3) == 0 && !on.inter && chosen != BCAST && (is_root || !(gathers || scatters));
    int sends_many = chosen >= ALLTOALL || scatters, receives_many = chosen >= ALLGATHER || gathers;
    int sends = chosen >= ALLGATHER || (gathers ? faces_root : is_root);
    int receives = chosen >= ALLGATHER || (gathers ? is_root : faces_root);
    int first_to = sends_many ? on.partner : on.root_name, first_from = receives_many ? on.partner : on.root_name;
    int to_count = sends_many ? on.partners : 1, from_count = receives_many ? on.partners : 1;

    struct side s, r;
    lay_out(&s, 8, to_count, first_to, 1);
    lay_out(&r, 9, from_count, first_from, 0);
    size_t bytes = r.ints * sizeof(int);
    int *before = memcpy(malloc(bytes + 1), r.data, bytes), *after = memcpy(malloc(bytes + 1), r.data, bytes);
    for (int i = 0; sends && i < to_count; i++) write_block(s.data, &s, i, on.me, first_to + i);
    for (int i = 0; receives && !(in_place && scatters) && i < from_count; i++) {
        write_block(after, &r, i, first_from + i, on.me);
        if (in_place && (chosen >= ALLTOALL || i == on.rank)) write_block(before, &r, i, on.me, i);
    }
    if (chosen == BCAST && is_root) write_block(before, &r, 0, on.me, 0), write_block(after, &r, 0, on.me, 0);

    void *from = in_place && !scatters ? MPI_IN_PLACE : s.data, *to = in_place && scatters ? MPI_IN_PLACE : r.data;
    const char *call = "";
#define RUN(...) CALL(memcpy(r.data, before, bytes), __VA_ARGS__); break
#define ONE(side) side.counts[0], side.types[0]
#define MANY(side) side.counts, side.displs, side.types[0]
    switch (chosen) {
    case BCAST: RUN(Bcast, bcast, to, ONE(r), on.root);
    case GATHER: RUN(Gather, gather, from, ONE(s), to, ONE(r), on.root);
    case GATHERV: RUN(Gatherv, gatherv, from, ONE(s), to, MANY(r), on.root);
    case SCATTER: RUN(Scatter, scatter, from, ONE(s), to, ONE(r), on.root);
    case SCATTERV: RUN(Scatterv, scatterv, from, MANY(s), to, ONE(r), on.root);
    case ALLGATHER: RUN(Allgather, allgather, from, ONE(s), to, ONE(r));
    case ALLGATHERV: RUN(Allgatherv, allgatherv, from, ONE(s), to, MANY(r));
    case ALLTOALL: RUN(Alltoall, alltoall, from, ONE(s), to, ONE(r));
    case ALLTOALLV: RUN(Alltoallv, alltoallv, from, MANY(s), to, MANY(r));
    case ALLTOALLW: RUN(Alltoallw, alltoallw, from, s.counts, s.offsets, s.types, to, r.counts, r.offsets, r.types);
    }
    require(memcmp(r.data, after, bytes) == 0, call, in_place ? "pairs in place" : "pairs", size);
    free(s.data), free(r.data), free(before), free(after);
}

int main(int argc, char **argv) { return run_trials(argc, argv, make_layouts, one_trial); }
