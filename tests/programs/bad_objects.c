/* Wrong arguments to the calls on groups, communicators, attributes, info and topologies. */

#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define INTS(...) ((int[]){__VA_ARGS__})

static void groups(void) {
    MPI_Group all, made, stale;
    int out[2];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_group(WORLD, &all);
    CHECK(fails(MPI_Group_incl(all, -1, out, &made), MPI_ERR_ARG, "n is -1"));
    CHECK(fails(MPI_Group_incl(all, 1, INTS(4), &made), MPI_ERR_RANK, "ranks holds 4, but the ranks are 0 to 3"));
    CHECK(fails(MPI_Group_excl(all, 2, INTS(1, 1), &made), MPI_ERR_RANK, "ranks holds 1 twice"));
    CHECK(fails(MPI_Group_range_incl(all, 1, (int[][3]){{0, 3, 0}}, &made), MPI_ERR_ARG, "ranges[0]"));
    CHECK(fails(MPI_Group_range_excl(all, 2, (int[][3]){{0, 0, 1}, {3, 1, 1}}, &made), MPI_ERR_ARG, "ranges[1]"));
    CHECK(fails(MPI_Group_range_incl(all, 1, (int[][3]){{0, 0x7fffffff, 1}}, &made), MPI_ERR_RANK, "ranges holds 4"));
    CHECK(fails(MPI_Group_translate_ranks(all, 1, INTS(-9), all, out), MPI_ERR_RANK, "ranks1 holds -9"));
    stale = all;
    MPI_Group_free(&all);
    CHECK(fails(MPI_Group_size(stale, out), MPI_ERR_GROUP, "no live group"));
    CHECK(fails(MPI_Group_free(&all), MPI_ERR_GROUP, "group is MPI_GROUP_NULL"));
}

/* Where only one rank is wrong, the others must not be left waiting. */
static void communicators(void) {
    MPI_Comm world = WORLD, half, made;
    MPI_Group all;
    int x;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_group(WORLD, &all);
    MPI_Comm_split(WORLD, rank / 2, 0, &half);
    CHECK(fails(MPI_Comm_free(&world), MPI_ERR_COMM, "MPI_COMM_WORLD, which is predefined"));
    CHECK(fails(MPI_Comm_remote_size(WORLD, &x), MPI_ERR_COMM, "comm is not an intercommunicator"));
    CHECK(fails(MPI_Intercomm_merge(half, 0, &made), MPI_ERR_COMM, "intercomm is not"));
    CHECK(fails(MPI_Comm_create(half, all, &made), MPI_ERR_GROUP, "group has a member that comm lacks"));
    CHECK(fails(MPI_Comm_create_group(WORLD, all, -4, &made), MPI_ERR_TAG, "tag is -4"));

    x = MPI_Comm_split(WORLD, rank ? 0 : -5, 0, &made);
    CHECK(rank ? x == MPI_SUCCESS : fails(x, MPI_ERR_ARG, "color is -5") && made == MPI_COMM_NULL);
    x = MPI_Comm_split_type(WORLD, rank ? MPI_COMM_TYPE_SHARED : 99, 0, MPI_INFO_NULL, &made);
    CHECK(rank ? x == MPI_SUCCESS : fails(x, MPI_ERR_ARG, "split_type is 99"));

    const char *told = "the local leader, rank 0";
    int leads = rank % 2 == 0;
    x = MPI_Intercomm_create(half, 0, WORLD, 4, 0, &made);
    CHECK(fails(x, MPI_ERR_RANK, leads ? "remote_leader is 4" : told) && made == MPI_COMM_NULL);
    x = MPI_Intercomm_create(half, 0, WORLD, rank + 1, 0, &made);
    CHECK(fails(x, MPI_ERR_RANK, leads ? "in the local group" : told));
    x = MPI_Intercomm_create(half, 0, MPI_COMM_NULL, 0, 0, &made);
    CHECK(fails(x, MPI_ERR_COMM, leads ? "peer_comm is MPI_COMM_NULL" : told));
    CHECK(MPI_Intercomm_create(half, 0, leads ? WORLD : MPI_COMM_NULL, rank ^ 2, 0, &made) == MPI_SUCCESS);
    CHECK(fails(MPI_Cart_create(made, 1, INTS(1), INTS(0), 0, &half), MPI_ERR_COMM, "comm_old is an intercommunicator"));
}

/* `MPI_COMM_WORLD`'s handler is fatal here. */
static void parentless(void) {
    MPI_Comm made;
    int code = MPI_Comm_create_from_group(MPI_GROUP_NULL, "tag", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
    CHECK(fails(code, MPI_ERR_GROUP, "group is MPI_GROUP_NULL"));
}

static void keys(void) {
    int key, stale, flag, x, class, code;
    void *value;
    char text[MPI_MAX_INFO_VAL + 2] = "";
    MPI_Info info;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
    CHECK(fails(MPI_Comm_set_attr(WORLD, key, &x), MPI_ERR_KEYVAL, "comm_keyval is a key for a datatype"));
    CHECK(fails(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL, "a key for a datatype"));
    CHECK(fails(MPI_Comm_delete_attr(WORLD, MPI_TAG_UB), MPI_ERR_KEYVAL, "MPI_TAG_UB, which is predefined"));
    CHECK(fails(MPI_Type_get_attr(MPI_INT, MPI_TAG_UB, &value, &flag), MPI_ERR_KEYVAL, "not a key for a datatype"));
    stale = key;
    MPI_Type_free_keyval(&key);
    CHECK(fails(MPI_Type_get_attr(MPI_INT, key, &value, &flag), MPI_ERR_KEYVAL, "MPI_KEYVAL_INVALID"));
    CHECK(fails(MPI_Type_set_attr(MPI_INT, stale, &x), MPI_ERR_KEYVAL, "no live attribute key"));

    MPI_Info_create(&info);
    CHECK(fails(MPI_Info_set(info, text, "v"), MPI_ERR_INFO_KEY, "key has 0 characters"));
    memset(text, 'x', MPI_MAX_INFO_VAL + 1);
    CHECK(fails(MPI_Info_set(info, text, "v"), MPI_ERR_INFO_KEY, "key has 1025 characters"));
    CHECK(fails(MPI_Info_set(info, "k", text), MPI_ERR_INFO_VALUE, "value takes 1025 characters"));
    CHECK(fails(MPI_Info_delete(info, "k"), MPI_ERR_INFO_NOKEY, "key is 'k'"));
    CHECK(fails(MPI_Info_get_nthkey(info, 0, text), MPI_ERR_ARG, "n is 0, but info has 0 keys"));
    CHECK(fails(MPI_Info_set(MPI_INFO_ENV, "k", "v"), MPI_ERR_INFO, "info is MPI_INFO_ENV"));

    MPI_Info_set(info, "mpi_minimum_memory_alignment", "48");
    CHECK(fails(MPI_Alloc_mem(8, info, &value), MPI_ERR_INFO_VALUE, "'48', not a power of two"));
    CHECK(fails(MPI_Alloc_mem(1L << 62, MPI_INFO_NULL, &value), MPI_ERR_NO_MEM, "size is"));
    CHECK(fails(MPI_Free_mem(&x), MPI_ERR_BASE, "base is"));

    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    CHECK(fails(MPI_Add_error_code(code, &x), MPI_ERR_ARG, "no error class"));
    CHECK(fails(MPI_Add_error_string(MPI_ERR_TAG, "mine"), MPI_ERR_ARG, "errorcode is 4"));
    CHECK(fails(MPI_Remove_error_class(class), MPI_ERR_ARG, "still has 1 error codes"));
    CHECK(fails(MPI_Remove_error_code(class), MPI_ERR_ARG, "which is an error class"));
    CHECK(fails(-12, MPI_ERR_UNKNOWN, "unknown error code -12"));
    CHECK(fails(MPI_Status_c2f(MPI_STATUS_IGNORE, &x), MPI_ERR_ARG, "c_status is MPI_STATUS_IGNORE"));
    CHECK(fails(MPI_Status_f082c(MPI_F08_STATUS_IGNORE, &(MPI_Status){0}), MPI_ERR_ARG, "f08_status is"));
}

static void topologies(void) {
    MPI_Comm grid, made;
    int x[4], y[4];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(fails(MPI_Dims_create(10, 2, INTS(3, 0)), MPI_ERR_DIMS, "does not divide nnodes"));
    CHECK(fails(MPI_Dims_create(10, 1, INTS(5)), MPI_ERR_DIMS, "its product is not nnodes"));
    CHECK(fails(MPI_Dims_create(10, -1, x), MPI_ERR_DIMS, "ndims is -1"));
    CHECK(fails(MPI_Cart_create(WORLD, 2, INTS(2, -2), INTS(0, 0), 0, &made), MPI_ERR_DIMS, "dims holds -2"));
    CHECK(fails(MPI_Cart_create(WORLD, 4, INTS(1 << 16, 1 << 16, 1 << 16, 1 << 16), INTS(0, 0, 0, 0), 0, &made), MPI_ERR_ARG, "there are 4"));
    CHECK(fails(MPI_Graph_create(WORLD, 2, INTS(2, 1), INTS(1, 0), 0, &made), MPI_ERR_ARG, "index decreases"));
    CHECK(fails(MPI_Graph_create(WORLD, 2, INTS(1, 2), INTS(1, 2), 0, &made), MPI_ERR_RANK, "edges holds 2"));
    CHECK(fails(MPI_Dist_graph_create(WORLD, 1, INTS(0), INTS(1), INTS(1), INTS(-3), MPI_INFO_NULL, 0, &made), MPI_ERR_ARG, "weights holds -3"));
    CHECK(fails(MPI_Neighbor_alltoall(x, 1, MPI_INT, y, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY, "comm has no topology"));
    MPI_Cart_create(WORLD, 2, INTS(2, 2), INTS(1, 0), 0, &grid);
    CHECK(fails(MPI_Cart_rank(grid, INTS(2, 2), x), MPI_ERR_ARG, "coords[1] is 2"));
    CHECK(fails(MPI_Cart_coords(grid, 0, 1, x), MPI_ERR_ARG, "maxdims is 1"));
    CHECK(fails(MPI_Cart_shift(grid, 2, 1, x, y), MPI_ERR_ARG, "direction is 2"));
    CHECK(fails(MPI_Graphdims_get(grid, x, y), MPI_ERR_TOPOLOGY, "comm has no graph topology"));
}

static void raised(void) {
    int class;
    MPI_Add_error_class(&class);
    MPI_Add_error_string(class, "the mesh is tangled");
    MPI_Comm_call_errhandler(WORLD, class);
}

int main(int argc, char **argv) {
    (void)argc;
    struct scenario all[] = {SCENARIO(groups), SCENARIO(communicators), SCENARIO(parentless),
                             SCENARIO(keys),   SCENARIO(topologies),    SCENARIO(raised)};
    return run_scenario(argv, MPI_THREAD_SINGLE, all);
}
