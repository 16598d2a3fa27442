/* Rank 0 publishes a name with the launcher, and every rank finds it until it is withdrawn. */
#include <mpi.h>
#include <string.h>

int main(void) {
    const char *service = "a service=1", *port = "its port";
    char found[MPI_MAX_PORT_NAME];
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) MPI_Publish_name(service, MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Lookup_name(service, MPI_INFO_NULL, found);
    int failed = strcmp(found, port) != 0;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Unpublish_name(service, MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    failed |= MPI_Lookup_name(service, MPI_INFO_NULL, found) == MPI_SUCCESS;
    MPI_Finalize();
    return failed;
}
