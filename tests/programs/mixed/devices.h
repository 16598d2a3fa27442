/* Rank 0 keeps its data in a GPU's memory, and the others in the host's. */

#include "../gpu/memory.h"

static char *near[2];

static void move(void *to, const void *from, size_t bytes) {
    if (rank == 0) copy(to, from, bytes);
    else memcpy(to, from, bytes);
}

/* Moves `memory` to the first buffer, and blanks the second. */
static void load(char *memory, struct array array) {
    move(near[0], memory, array.bytes);
    move(near[1], memset(memory, 0xa5, array.bytes), array.bytes);
    free(memory);
}

static void expect_second(const char *what, char *expected, struct array array) {
    char *found = blank(array, 1);
    move(found, near[1], array.bytes);
    compare(what, found, expected, array, 1);
    free(found);
}

static void use_device(MPI_Comm comm, struct array array) {
    if (array.type >= types + LONG_TYPES) return;
    int before = (rank + size - 1) % size, after = (rank + 1) % size;
    load(filled(array, 1, rank, 0), array);
    MPI_Sendrecv(DATA(near[0]), after, 0, DATA(near[1]), before, 0, comm, MPI_STATUS_IGNORE);
    expect_second("a message", filled(array, 1, before, 0), array);
    for (int root = 0; root < size; root++) {
        load(filled(array, 1, rank, 0), array);
        MPI_Bcast(DATA(near[rank != root]), root, comm);
        if (rank != root) expect_second("a broadcast", filled(array, 1, root, 0), array);
    }
    if (array.lead) return;

    load(filled(array, 1, rank, 0), array);
    fence();
    MPI_Put(DATA(near[0]), after, 0, array.count, array.handle, window);
    fence();
    MPI_Get(DATA(near[1]), before, 0, array.count, array.handle, window);
    fence();
    expect_second("a put and a get", filled(array, 1, (before + size - 1) % size, 0), array);

    load(combined(array, rank, rank + 1, 0, 1), array);
    MPI_Allreduce(near[0], DATA(near[1]), operation_for(array.type), comm);
    expect_second("an allreduce", combined(array, 0, size, 0, 1), array);
}

static void devices(void) {
    if (rank == 0) start_cuda();
    for (int i = 0; i < 2; i++) near[i] = rank == 0 ? allocate(DEVICE, WINDOW_BYTES) : malloc(WINDOW_BYTES);
    MPI_Win_allocate(WINDOW_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    each_array(MPI_COMM_WORLD, use_device);
    MPI_Win_free(&window);
}
