/* The lives of communicators and of what hangs on them. */

#include <malloc.h>
#include <stdint.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD

static char story[16];

static int tell(MPI_Comm comm, int key, void *value, void *state) {
    strcat(story, value);
    return MPI_Barrier(WORLD);
}

static int refuse_on_rank_0(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep) {
    *keep = 0;
    return rank == 0 ? MPI_ERR_IO : MPI_SUCCESS;
}

static void tell_the_story(void) {
    puts(story);
}

static void finalizing(void) {
    int first, second;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, tell, &first, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, tell, &second, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, first, "a");
    MPI_Comm_set_attr(MPI_COMM_SELF, second, "c");
    MPI_Comm_set_attr(MPI_COMM_SELF, first, "b");
    MPI_Comm_set_attr(WORLD, first, "d");
    atexit(tell_the_story);
}

static int forget(MPI_Comm comm, int key, void *value, void *count) {
    ++*(int *)count;
    return MPI_SUCCESS;
}

static void copying(void) {
    int kept, refused, flag, deleted = 0;
    MPI_Comm parent, child;
    MPI_Request request;
    void *value;
    MPI_Comm_dup(WORLD, &parent);
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, forget, &kept, &deleted);
    MPI_Comm_set_attr(parent, kept, &rank);
    MPI_Comm_idup(parent, &child, &request);
    MPI_Comm_set_attr(parent, kept, &size);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_get_attr(child, kept, &value, &flag);
    CHECK(flag && value == &rank && deleted == 1);

    MPI_Comm_create_keyval(refuse_on_rank_0, MPI_COMM_NULL_DELETE_FN, &refused, NULL);
    MPI_Comm_set_attr(parent, refused, NULL);
    int code = MPI_Comm_dup(parent, &child);
    CHECK(rank == 0 ? code == MPI_ERR_IO && child == MPI_COMM_NULL && deleted == 2 : code == MPI_SUCCESS);
}

static void note(MPI_Comm comm, int code, void *state) {
    *(int *)state = code;
}

static void destroy(void *state) {
    *(int *)state = -1;
}

static void handlers(void) {
    int state = 0, *last, flag, class;
    MPI_Comm comm;
    MPI_Errhandler handler, again;
    MPIX_Comm_create_errhandler_x(note, destroy, &state, &handler);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_get_errhandler(comm, &again);
    CHECK(again == handler);
    MPI_Errhandler_free(&again);
    MPI_Errhandler_free(&handler);
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &flag);
    MPI_Add_error_class(&class);
    CHECK(*last == class && MPI_Comm_call_errhandler(comm, class) == MPI_SUCCESS && state == class);
    MPI_Remove_error_class(class);
    MPI_Comm_free(&comm);
    CHECK(*last == MPI_ERR_LASTCODE && state == -1);
}

static void from_groups(void) {
    MPI_Group all, sides[2];
    MPI_Comm side, both;
    int sum, mine = rank % 2;
    MPI_Comm_group(WORLD, &all);
    for (int i = 0; i < 2; i++) MPI_Group_range_incl(all, 1, (int[][3]){{i, size - 1, 2}}, &sides[i]);
    MPI_Comm_create_from_group(sides[mine], "side", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &side);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, side);
    CHECK(sum == (mine ? 1 + 3 : 0 + 2 + 4));
    MPI_Intercomm_create_from_groups(sides[mine], 1, sides[!mine], 1, "both", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &both);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, both);
    CHECK(sum == (mine ? 0 + 2 + 4 : 1 + 3));
}

static void disconnecting(void) {
    enum { COUNT = 1 << 20 };
    int *data = calloc(COUNT, sizeof *data);
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0) {
        data[COUNT - 1] = 7;
        MPI_Isend(data, COUNT, MPI_INT, 1, 0, comm, &request);
    } else {
        MPI_Irecv(data, COUNT, MPI_INT, 0, 0, comm, &request);
    }
    MPI_Request_free(&request);
    MPI_Comm_disconnect(&comm);
    CHECK(comm == MPI_COMM_NULL && data[COUNT - 1] == 7);
}

/* Rings of one and two have the same neighbour on both sides, and the last dimension has edges. */
static void halo(void) {
    int dims[] = {1, 2, 3}, periods[] = {1, 1, 0}, out[6], in[6], neighbours[6];
    MPI_Comm grid;
    MPI_Request request;
    MPI_Cart_create(WORLD, 3, dims, periods, 1, &grid);
    for (int i = 0; i < 3; i++) MPI_Cart_shift(grid, i, 1, &neighbours[2 * i], &neighbours[2 * i + 1]);
    for (int form = 0; form < 3; form++) {
        for (int i = 0; i < 6; i++) out[i] = 10 * rank + i, in[i] = -1;
        if (form == 0) MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, grid);
        if (form == 1) MPI_Ineighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, grid, &request);
        if (form == 2) MPI_Neighbor_alltoall_init(out, 1, MPI_INT, in, 1, MPI_INT, grid, MPI_INFO_NULL, &request);
        if (form == 2) MPI_Start(&request);
        if (form > 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < 6; i++) CHECK(in[i] == (neighbours[i] == MPI_PROC_NULL ? -1 : 10 * neighbours[i] + (i ^ 1)));
    }
}

static void make_and_free_everything(void) {
    int key;
    void *memory;
    MPI_Comm grid, copy;
    MPI_Group group;
    MPI_Info info;
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &grid);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(grid, key, NULL);
    MPI_Comm_free_keyval(&key);
    MPIX_Comm_create_errhandler_x(note, NULL, NULL, &handler);
    MPI_Comm_set_errhandler(grid, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_get_info(grid, &info);
    MPI_Comm_idup_with_info(grid, info, &copy, &request);
    MPI_Comm_free(&grid);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_get_errhandler(copy, &handler);
    MPI_Comm_group(copy, &group);
    MPI_Comm_disconnect(&copy);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "4096");
    MPI_Alloc_mem(100, info, &memory);
    CHECK((uintptr_t)memory % 4096 == 0);
    MPI_Free_mem(memory);
    MPI_Errhandler_free(&handler);
    MPI_Group_free(&group);
    MPI_Info_free(&info);
}

static size_t heap(void) {
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static void leaks(void) {
    enum { ROUNDS = 10000 };
    for (int i = 0; i < 100; i++) make_and_free_everything();
    size_t before = heap();
    for (int i = 0; i < ROUNDS; i++) make_and_free_everything();
    CHECK(heap() < before + 4 * ROUNDS);
}

static void many(void) {
    enum { COUNT = 100000 };
    static MPI_Comm comms[COUNT];
    size_t before = heap();
    for (int i = 0; i < COUNT; i++) MPI_Comm_dup(WORLD, &comms[i]);
    CHECK(heap() - before < 1024 * (size_t)COUNT);
    for (int i = 0; i < COUNT; i++) {
        int sum;
        if (i % 100 == 0) CHECK(MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, comms[i]) == MPI_SUCCESS && sum == size * i);
    }
    for (int i = 0; i < COUNT; i++) MPI_Comm_free(&comms[i]);
}

int main(int argc, char **argv) {
    (void)argc;
    struct scenario all[] = {SCENARIO(finalizing),    SCENARIO(copying), SCENARIO(handlers), SCENARIO(from_groups),
                             SCENARIO(disconnecting), SCENARIO(halo),    SCENARIO(leaks),    SCENARIO(many)};
    return run_scenario(argv, MPI_THREAD_SINGLE, all);
}
