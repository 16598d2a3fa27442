/* Kernels for two ranks, whose calls go through Fortran's interface. */
#include "bench.h"

void fortran_send(double *buffer, int count, int to);
void fortran_receive(double *buffer, int count, int from);
void fortran_sum(double *terms, double *total, int count);

static int round_trip(int size)
{
    for (int from = 0; from < 2; from++)
        if (rank == from) {
            fill(outgoing, words(size), stamp(rank, 0));
            fortran_send(outgoing, words(size), !rank);
        } else {
            fortran_receive(incoming, words(size), from);
            expect(incoming, words(size), stamp(from, 0));
        }
    return 1;
}

static int allreduce(int size)
{
    fill(outgoing, words(size), stamp(rank, 0));
    fortran_sum(outgoing, incoming, words(size));
    expect_sum(incoming, words(size), stamp(0, 0) + stamp(1, 0), 2);
    return 1;
}

const Kernel *guest_kernels = (const Kernel[]){
    {.name = "round_trip", .run = round_trip},
    {.name = "allreduce", .run = allreduce},
    {0},
};
