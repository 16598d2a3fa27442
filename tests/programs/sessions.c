/* Sessions before, beside and after MPI_Init. */

#include "expect.h"

static MPI_Session open_session(const char *level) {
    MPI_Session session;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", level);
    MPI_Info_set(info, "mpi_memory_alloc_kinds", "rocm:device,mpi:alloc_mem");
    CHECK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS);
    MPI_Info_free(&info);
    return session;
}

/* A communicator two steps away from its process set. */
static MPI_Comm everyone(MPI_Session session) {
    MPI_Group group;
    MPI_Comm first, comm;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "everyone", MPI_INFO_NULL, MPI_ERRORS_RETURN, &first);
    MPI_Comm_split(first, 0, 0, &comm);
    MPI_Comm_free(&first);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    return comm;
}

static int holds(MPI_Info info, const char *key, const char *expected) {
    char value[100];
    int length = sizeof value, found;
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return found && strcmp(value, expected) == 0;
}

static void use(MPI_Session session) {
    MPI_Comm comm = everyone(session);
    MPI_Info info;
    int one = 1, sum;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == size);
    MPI_Comm_get_info(comm, &info);
    CHECK(holds(info, "mpi_memory_alloc_kinds", "mpi,system,mpi:alloc_mem"));
    CHECK(fails(MPI_Session_get_pset_info(session, "mpi://MARS", &info), MPI_ERR_ARG, "MARS"));
    MPI_Comm_free(&comm);
    CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS && session == MPI_SESSION_NULL);
}

static void around_the_world(void) {
    int initialized;
    use(open_session("MPI_THREAD_SINGLE"));
    MPI_Initialized(&initialized);
    CHECK(!initialized);
    MPI_Init(NULL, NULL);
    MPI_Session session = open_session("MPI_THREAD_MULTIPLE");
    MPI_Info info;
    MPI_Session_get_info(session, &info);
    CHECK(holds(info, "thread_level", "MPI_THREAD_MULTIPLE"));
    MPI_Finalize();
    use(session);
    use(open_session("MPI_THREAD_SINGLE"));
}

static void after_the_world(void) {
    MPI_Init(NULL, NULL);
    MPI_Finalize();
    use(open_session("MPI_THREAD_SINGLE"));
}

static void unfinished(void) { open_session("MPI_THREAD_SINGLE"); }

/* The sender exits as soon as its session has ended. */
static void last_words(void) {
    enum { LENGTH = 1 << 20 };
    static int words[2][LENGTH];
    MPI_Session session = open_session("MPI_THREAD_SINGLE");
    MPI_Comm comm = everyone(session);
    MPI_Request request;
    if (rank == 0) {
        words[0][LENGTH - 1] = words[1][LENGTH - 1] = 7;
        MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
        CHECK(MPI_Bsend(words[0], LENGTH, MPI_INT, 1, 0, comm) == MPI_SUCCESS);
        MPI_Isend(words[1], LENGTH, MPI_INT, 1, 0, comm, &request);
        MPI_Request_free(&request);
    }
    for (int i = 0; rank == 1 && i < 2; i++) {
        MPI_Recv(words[i], LENGTH, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        CHECK(words[i][LENGTH - 1] == 7);
    }
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    const struct scenario all[] = {SCENARIO(around_the_world), SCENARIO(after_the_world),
                                   SCENARIO(unfinished), SCENARIO(last_words)};
    const struct scenario *scenario = all;
    while (strcmp(scenario->name, argv[1]) != 0) scenario++;
    scenario->run();
}
