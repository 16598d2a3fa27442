/* MPI_T, on one rank. */

#include "expect.h"

static MPI_T_pvar_session session;

static MPI_T_pvar_handle meter(const char *name, int class) {
    MPI_T_pvar_handle handle;
    int index, count;
    CHECK(MPI_T_pvar_get_index(name, class, &index) == MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle handle) {
    unsigned long long value;
    CHECK(MPI_T_pvar_read(session, handle, &value) == MPI_SUCCESS);
    return value;
}

int main(void) {
    MPI_T_cvar_handle limit;
    MPI_Request request;
    unsigned long long bytes = 20000;
    static char data[30000];
    int number, flag = 0;
    CHECK(MPI_T_cvar_get_num(&number) == MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &number);
    CHECK(MPI_T_cvar_get_index("COHORT_NOTHING", &number) == MPI_T_ERR_INVALID_NAME);
    CHECK(MPI_T_cvar_get_index(NULL, &number) == MPI_T_ERR_INVALID);
    MPI_T_cvar_get_index("COHORT_EAGER_LIMIT", &number);
    MPI_T_cvar_handle_alloc(number, NULL, &limit, &number);
    CHECK(MPI_T_cvar_write(limit, &bytes) == MPI_SUCCESS);
    MPI_Init(NULL, NULL);
    CHECK(MPI_T_cvar_write(limit, &bytes) == MPI_T_ERR_CVAR_SET_NEVER);

    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle sent = meter("messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle unexpected = meter("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL);
    CHECK(MPI_T_pvar_start(session, unexpected) == MPI_T_ERR_PVAR_NO_STARTSTOP);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    MPI_Isend(data, sizeof data, MPI_CHAR, 0, 1, MPI_COMM_SELF, &request);
    MPI_Probe(0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK(value_of(sent) == 1 && value_of(unexpected) == 2);
    /* Under the default limit, this send would be complete. */
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Recv(data, sizeof data, MPI_CHAR, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_T_pvar_reset(session, sent);
    CHECK(value_of(sent) == 0 && value_of(unexpected) == 1);

    MPI_T_pvar_handle stale = sent;
    MPI_T_pvar_handle_free(session, &sent);
    CHECK(MPI_T_pvar_read(session, stale, &bytes) == MPI_T_ERR_INVALID_HANDLE);
    MPI_Finalize();
    CHECK(MPI_T_finalize() == MPI_SUCCESS && MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
}
