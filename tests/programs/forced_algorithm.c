/* Chooses an algorithm through MPI_T, and prints how many messages rank 0 sends in an allgather. */

#include "expect.h"

int main(int argc, char **argv) {
    MPI_T_cvar_handle setting;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle counter;
    unsigned long long algorithm = atoi(argv[1]), unknown = 7, messages;
    int index, count, all[8];
    MPI_T_init_thread(MPI_THREAD_SINGLE, &count);
    MPI_T_cvar_get_index("COHORT_COLLECTIVE_ALGORITHM", &index);
    MPI_T_cvar_handle_alloc(index, NULL, &setting, &count);
    CHECK(MPI_T_cvar_write(setting, &algorithm) == MPI_SUCCESS);
    CHECK(MPI_T_cvar_write(setting, &unknown) == MPI_T_ERR_INVALID);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_get_index("messages_sent", MPI_T_PVAR_CLASS_COUNTER, &index);
    MPI_T_pvar_handle_alloc(session, index, NULL, &counter, &count);
    MPI_T_pvar_start(session, counter);
    MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD);
    MPI_T_pvar_read(session, counter, &messages);
    if (rank == 0) printf("%llu\n", messages);
    return MPI_Finalize();
}
