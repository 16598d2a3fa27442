/* Times an 8 B round trip from C and through each Fortran interface, in turns within one job. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIPS = 2000, SAMPLES = 301, WAYS = 4 };

typedef void Trips(int rank, int trips);
Trips with_mpif_h, with_mpi, with_mpi_f08;

static void with_c(int rank, int trips)
{
    double message[1] = {0};
    for (int trip = 0; trip < trips; trip++) {
        if (rank == 0)
            MPI_Send(message, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(message, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(message, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
}

static int compare(const void *left, const void *right)
{
    double difference = *(const double *) left - *(const double *) right;
    return (difference > 0) - (difference < 0);
}

static double median(double samples[SAMPLES])
{
    qsort(samples, SAMPLES, sizeof *samples, compare);
    return samples[SAMPLES / 2];
}

int main(void)
{
    const char *names[WAYS] = {"C", "mpif.h", "use mpi", "use mpi_f08"};
    Trips *ways[WAYS] = {with_c, with_mpif_h, with_mpi, with_mpi_f08};
    static double seconds[WAYS][SAMPLES], ratios[WAYS][SAMPLES];
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int sample = 0; sample < SAMPLES; sample++)
        for (int way = 0; way < WAYS; way++) {
            double start = MPI_Wtime();
            ways[way](rank, TRIPS);
            seconds[way][sample] = (MPI_Wtime() - start) / TRIPS;
            /* Neighbouring samples are compared, since the machine's speed drifts. */
            ratios[way][sample] = seconds[way][sample] / seconds[0][sample];
        }
    for (int way = 0; way < WAYS && rank == 0; way++)
        printf("%-12s %4.0f ns  %.3f of C's\n", names[way], 1e9 * median(seconds[way]), median(ratios[way]));
    MPI_Finalize();
}
