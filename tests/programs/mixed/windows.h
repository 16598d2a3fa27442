/* One-sided calls, from each rank to each other. */

enum { WINDOW_BYTES = 1 << 20 };
static MPI_Win window;
static char *exposed;
static MPI_Aint *starts;

#define AT(target) target, starts[target], array.count, array.handle

static void fence(void) { MPI_Win_fence(0, window); }

/* Portable types, whose displacements count elements, lie as the target would lay them out. */
static void put_and_get(int origin, int target, struct array array) {
    MPI_Datatype alternate;
    MPI_Type_vector(array.count, 1, 2, array.handle, &alternate);
    MPI_Type_commit(&alternate);
    struct array spaced = array;
    spaced.extent *= 2, spaced.bytes *= 2;
    char *own = filled(array, 1, rank, 0), *room = blank(array, 1);
    for (int is_spaced = 0; is_spaced < 2; is_spaced++) {
        int count = is_spaced ? 1 : array.count;
        MPI_Datatype handle = is_spaced ? alternate : array.handle;
        memset(exposed, 0xa5, spaced.bytes);
        fence();
        MPI_Put(DATA(own), target, starts[target], count, handle, window);
        fence();
        MPI_Get(DATA(room), target, starts[target], count, handle, window);
        fence();
        expect("a put", exposed, is_spaced ? spaced : array, 1, origin, 0);
        expect("a get", room, array, 1, rank, 0);
    }
    MPI_Type_free(&alternate);
    free(own), free(room);
}

static void expose(char *memory, struct array array) {
    memcpy(exposed, memory, array.bytes);
    free(memory);
    fence();
}

/* The target has rank 0's operand, and the origin brings those of ranks 1 to 3. */
static void update(int target, struct array array) {
    struct array one = plain(array.type, 1);
    char *operands[] = {combined(array, 1, 2, 0, 1), combined(array, 2, 3, 0, 1), combined(one, 3, 4, 0, 1)};
    char *room = blank(array, 1), *first = blank(one, 1);
    MPI_Op op = operation_for(array.type);
    expose(combined(array, 0, 1, 0, 1), array);
    MPI_Accumulate(DATA(operands[0]), AT(target), op, window);
    MPI_Get_accumulate(DATA(operands[1]), DATA(room), AT(target), op, window);
    fence();
    compare("a get-accumulate", room, combined(array, 0, 2, 0, 1), array, 1);
    compare("an accumulate", exposed, combined(array, 0, 3, 0, 1), array, 1);

    expose(combined(one, 0, 3, 0, 1), one);
    MPI_Fetch_and_op(operands[2], first, one.handle, target, starts[target], op, window);
    fence();
    compare("a fetch", first, combined(one, 0, 3, 0, 1), one, 1);
    compare("a fetch-and-op", exposed, combined(one, 0, 4, 0, 1), one, 1);
    free(operands[0]), free(operands[1]), free(operands[2]), free(room), free(first);
}

static void swap(int origin, int target, struct array one) {
    char *own = filled(one, 1, rank, 0), *guess = filled(one, 1, ~target, 0), *room = blank(one, 1);
    expose(filled(one, 1, ~rank, 0), one);
    MPI_Compare_and_swap(own, guess, room, one.handle, target, starts[target], window);
    fence();
    expect("a comparison", room, one, 1, ~target, 0);
    expect("a swap", exposed, one, 1, origin, 0);
    free(own), free(guess), free(room);
}

static void access_every_way(MPI_Comm comm, struct array array) {
    for (int distance = 1; distance < size && !array.lead; distance++) {
        int origin = (rank + size - distance) % size, target = (rank + distance) % size;
        put_and_get(origin, target, array);
        if (is_reducible(array)) update(target, array);
        if (array.type->member[0].class == INTEGER && array.type->members == 1)
            swap(origin, target, plain(array.type, 1));
    }
}

/* Every rank adds to each rank's counter, under shared locks. */
static void count_together(void) {
    enum { ROUNDS = 100 };
    int64_t step = 0x0101, seen;
    memset(exposed, 0, sizeof step);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < ROUNDS * size; i++) {
        MPI_Fetch_and_op(&step, &seen, MPI_INT64_T, i % size, starts[i % size], MPI_SUM, window);
        MPI_Win_flush(i % size, window);
        CHECK(seen % step == 0 && seen >= i / size * step && seen < ROUNDS * size * step);
    }
    MPI_Win_unlock_all(window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    CHECK(*(int64_t *) exposed == ROUNDS * size * step);
    MPI_Win_unlock(rank, window);
}

static void use_window(MPI_Aint start) {
    MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, MPI_COMM_WORLD);
    each_array(MPI_COMM_WORLD, access_every_way);
    count_together();
    MPI_Win_free(&window);
}

static void windows(void) {
    starts = malloc(size * sizeof *starts);
    MPI_Win_allocate(WINDOW_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    use_window(0);
    exposed = malloc(WINDOW_BYTES);
    MPI_Win_create(exposed, WINDOW_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    use_window(0);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_attach(window, exposed, WINDOW_BYTES);
    use_window((MPI_Aint) exposed);
}
