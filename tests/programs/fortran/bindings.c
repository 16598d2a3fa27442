/* Starts MPI from C, and then runs bindings.F90. */
#include "../expect.h"

void run_fortran(void);

void expect_ignored_statuses_(MPI_Fint *status, MPI_Fint *statuses)
{
    CHECK(status == MPI_F_STATUS_IGNORE && statuses == MPI_F_STATUSES_IGNORE);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    run_fortran();
    MPI_Finalize();
    puts("passed");
}
