/* Every collective, with each rank as the root. */

#define BLOCKS(memory) memory, counts, offsets, array.handle

/* Of a block that goes from one rank to another. */
static int block_seed(int from, int to) { return from * 100 + to; }

static void move_every_way(MPI_Comm comm, struct array array) {
    struct place place = place_in(comm);
    int me = place.me, ranks = place.peers, counts[ranks], offsets[ranks], byte_offsets[ranks];
    MPI_Datatype handles[ranks];
    MPI_Request request;
    for (int i = 0; i < ranks; i++) {
        counts[i] = array.count, handles[i] = array.handle;
        offsets[i] = i * array.count, byte_offsets[i] = i * array.bytes;
    }
    char *own = filled(array, 1, me, 0), *each = filled(array, ranks, block_seed(me, 0), 1);
    char *room = blank(array, ranks);
    for (int root = 0; root < ranks && !place.is_inter; root++) {
        MPI_Bcast(DATA(me == root ? fill(room, array, root) : room), root, comm);
        expect("a broadcast", room, array, 1, root, 0);
        MPI_Gather(DATA(own), DATA(room), root, comm);
        if (me == root) expect("a gather", room, array, ranks, 0, 1);
        MPI_Gatherv(DATA(own), BLOCKS(room), root, comm);
        if (me == root) expect("a gatherv", room, array, ranks, 0, 1);
        MPI_Scatter(DATA(each), DATA(room), root, comm);
        expect("a scatter", room, array, 1, block_seed(root, me), 0);
        MPI_Scatterv(BLOCKS(each), DATA(room), root, comm);
        expect("a scatterv", room, array, 1, block_seed(root, me), 0);
    }
    MPI_Allgather(DATA(own), DATA(room), comm);
    expect("an allgather", room, array, ranks, 0, 1);
    MPI_Iallgatherv(DATA(own), BLOCKS(room), comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect("a nonblocking allgatherv", room, array, ranks, 0, 1);
    MPI_Alltoall(DATA(each), DATA(room), comm);
    expect("an all-to-all", room, array, ranks, block_seed(0, me), 100);
    MPI_Alltoallv_init(BLOCKS(each), BLOCKS(room), comm, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    expect("a persistent all-to-all v", room, array, ranks, block_seed(0, me), 100);
    MPI_Alltoallw(each, counts, byte_offsets, handles, room, counts, byte_offsets, handles, comm);
    expect("an all-to-all w", room, array, ranks, block_seed(0, me), 100);
    if (!place.is_inter) {
        fill(room + me * array.bytes, array, me);
        MPI_Allgather(DATA(MPI_IN_PLACE), DATA(room), comm);
        expect("an allgather in place", room, array, ranks, 0, 1);
        MPI_Alltoall(DATA(MPI_IN_PLACE), DATA(each), comm);
        expect("an all-to-all in place", each, array, ranks, block_seed(0, me), 100);
    }
    free(own), free(each), free(room);
}

static void trade_with_neighbours(MPI_Comm ring, struct array array) {
    int before = (rank + size - 1) % size, after = (rank + 1) % size;
    char *own = filled(array, 2, rank, 0), *room = blank(array, 2);
    MPI_Neighbor_allgather(DATA(own), DATA(room), ring);
    expect("a neighbourhood allgather", room, array, 2, before, after - before);
    MPI_Neighbor_alltoall(DATA(own), DATA(room), ring);
    expect("a neighbourhood all-to-all", room, array, 2, before, after - before);
    free(own), free(room);
}

static MPI_Op operation_for(const struct type *type) {
    return is_pair(type) ? MPI_MAXLOC : type->member[0].class == LOGICAL ? MPI_LXOR : MPI_SUM;
}

/* The result of `operation_for` on ranks `from` to `to` less one, for `blocks` from the `first` on.
 * That of one rank is its operand. */
static char *combined(struct array array, int from, int to, int first, int blocks) {
    const struct type *type = array.type;
    char *memory = blank(array, blocks);
    for (int item = 0; item < blocks * array.count; item++) {
        int numbers[2] = {0, 0}, best = -1, winner = 0;
        for (int who = from; who < to; who++) {
            uint64_t random = mix((first * array.count + item) * 100 + who);
            int value = random % 16;
            numbers[0] += value, numbers[1] += random / 16 % 16;
            if (value > best) best = value, winner = who;
        }
        if (is_pair(type)) numbers[0] = best, numbers[1] = winner;
        if (type->member[0].class == LOGICAL) numbers[0] %= 2;
        for (int i = 0; i < type->members; i++)
            store_number(memory + item * array.extent + type->member[i].offset, type->member[i], numbers[i]);
    }
    return memory;
}

static int is_reducible(struct array array) { return !array.lead && array.type->member[0].class != OPAQUE; }

/* The built-in operation, on the memory that a user's is shown. */
static const struct type *type_in_hand;
static void by_hand(void *in, void *inout, int *count, MPI_Datatype *handle) {
    MPI_Reduce_local(in, inout, *count, *handle, operation_for(type_in_hand));
}

static void reduce_every_way(MPI_Comm comm, struct array array) {
    if (!is_reducible(array)) return;
    struct place place = place_in(comm);
    int me = place.me, ranks = place.peers;
    char *own = combined(array, me, me + 1, 0, ranks), *room = blank(array, 1);
    MPI_Op op = operation_for(type_in_hand = array.type), users;
    MPI_Op_create(by_hand, 0, &users);
    MPI_Allreduce(own, DATA(room), op, comm);
    compare("an allreduce", room, combined(array, 0, ranks, 0, 1), array, 1);
    MPI_Allreduce(own, DATA(room), users, comm);
    compare("a user's allreduce", room, combined(array, 0, ranks, 0, 1), array, 1);
    if (!place.is_inter) {
        for (int root = 0; root < ranks; root++) {
            MPI_Reduce(own, DATA(room), op, root, comm);
            if (me == root) compare("a reduce", room, combined(array, 0, ranks, 0, 1), array, 1);
        }
        MPI_Reduce_scatter_block(own, DATA(room), op, comm);
        compare("a reduce-scatter", room, combined(array, 0, ranks, me, 1), array, 1);
        MPI_Scan(own, DATA(room), op, comm);
        compare("a scan", room, combined(array, 0, me + 1, 0, 1), array, 1);
        MPI_Exscan(own, DATA(room), op, comm);
        if (me > 0) compare("an exscan", room, combined(array, 0, me, 0, 1), array, 1);
        MPI_Allreduce(MPI_IN_PLACE, DATA(own), op, comm);
        compare("an allreduce in place", own, combined(array, 0, ranks, 0, 1), array, 1);
    }
    MPI_Op_free(&users);
    free(own), free(room);
}

static void collectives_on(MPI_Comm comm) {
    each_array(comm, move_every_way);
    each_array(comm, reduce_every_way);
}
