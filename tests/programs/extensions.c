/* MPICH's extensions, on one rank. */

#include "expect.h"

static void streams(void) {
    MPIX_Stream own[2] = {MPIX_STREAM_NULL};
    MPI_Comm comm;
    MPIX_Stream_create(MPI_INFO_NULL, &own[1]);
    MPIX_Stream_comm_create_multiplex(MPI_COMM_WORLD, 2, own, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int pair = 0; pair < 4; pair++) MPIX_Stream_send(&pair, 1, MPI_INT, 0, 0, comm, pair / 2, pair % 2);
    for (int pair = 3, got; pair >= 0; pair--) {
        MPIX_Stream_recv(&got, 1, MPI_INT, 0, 0, comm, pair / 2, pair % 2, MPI_STATUS_IGNORE);
        CHECK(got == pair);
    }
    CHECK(fails(MPIX_Stream_send(NULL, 0, MPI_INT, 0, 0, comm, 0, 2), MPI_ERR_ARG, "no index 2"));
    CHECK(fails(MPIX_Comm_revoke(comm), MPI_ERR_UNSUPPORTED_OPERATION, "MPIX_Comm_revoke"));
}

static MPI_Request polled;

/* More rounds than a wait spins for before it sleeps. */
static int poll_request(void *rounds, MPI_Status *status) {
    return --*(int *)rounds == 0 ? MPI_Grequest_complete(polled) : MPI_SUCCESS;
}

static int count_down(MPIX_Async_thing thing) {
    int *rounds = MPIX_Async_get_state(thing);
    if (--*rounds > 0) MPIX_Async_spawn(thing, count_down, rounds, MPIX_STREAM_NULL);
    else puts("counted down");
    return MPIX_ASYNC_DONE;
}

static void polling(void) {
    static int rounds = 200000;
    MPIX_Grequest_class class;
    MPIX_Grequest_class_create(NULL, NULL, NULL, poll_request, NULL, &class);
    MPIX_Grequest_class_allocate(class, &rounds, &polled);
    CHECK(!MPIX_Request_is_complete(polled));
    MPI_Wait(&polled, MPI_STATUS_IGNORE);
    CHECK(rounds == 0);
    rounds = 1000;
    MPIX_Async_start(count_down, &rounds, MPIX_STREAM_NULL);
}

/* The test stands in for MPICH's Fortran library. */
enum { WIDE = 1 };
int MPII_Comm_get_attr(MPI_Comm, int, void *, int *, int);
int MPII_Comm_set_attr(MPI_Comm, int, void *, int);
void MPII_Keyval_set_proxy(int, void *, void *);
void MPII_Grequest_set_lang_f77(MPI_Request);

static MPI_Aint deleted;

static int copy_proxy(void *function, int comm, int key, void *state, int form, MPI_Aint value,
                      MPI_Aint *copy, int *keep) {
    *copy = value + 1;
    *keep = form == WIDE;
    return MPI_SUCCESS;
}

static int delete_proxy(void *function, int comm, int key, int form, MPI_Aint value, void *state) {
    deleted = value;
    return MPI_SUCCESS;
}

static void query(int *tag, MPI_Status *status, int *error) {
    status->MPI_TAG = *tag;
    *error = MPI_SUCCESS;
}

static void languages(void) {
    MPI_Comm copy;
    MPI_Request request;
    MPI_Status status;
    MPI_Aint value, *pointer;
    int key, found, tag = 12;
    MPII_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB + 1, &value, &found, WIDE);
    CHECK(found && value == 0x7fffffff);
    MPI_Comm_create_keyval((void *)abort, (void *)abort, &key, NULL);
    MPII_Keyval_set_proxy(key, copy_proxy, delete_proxy);
    MPII_Comm_set_attr(MPI_COMM_WORLD, key, (void *)(1L << 40), WIDE);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_get_attr(copy, key, &pointer, &found);
    CHECK(found && *pointer == (1L << 40) + 1);
    MPI_Comm_free(&copy);
    CHECK(deleted == (1L << 40) + 1);
    MPI_Grequest_start((void *)query, NULL, NULL, &tag, &request);
    MPII_Grequest_set_lang_f77(request);
    MPI_Grequest_complete(request);
    CHECK(MPI_Wait(&request, &status) == MPI_SUCCESS && status.MPI_TAG == tag);
}

int main(int argc, char **argv) {
    const struct scenario all[] = {SCENARIO(streams), SCENARIO(polling), SCENARIO(languages)};
    return run_scenario(argv, MPI_THREAD_SINGLE, all);
}
