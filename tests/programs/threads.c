/* Threads that share a communicator for messages, and each have one for collectives. */

#include <pthread.h>
#include <stdint.h>

#include "expect.h"

enum { THREADS = 6, ROUNDS = 150, MOST = 90000 };
static MPI_Comm own[THREADS];

static void *work(void *argument) {
    int thread = (intptr_t)argument, next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int *out = malloc(MOST * sizeof(int)), *in = malloc(MOST * sizeof(int));
    for (int round = 0; round < ROUNDS; round++) {
        int count = 1 + (round * round * (thread + 3)) % (round % 10 ? 100 : MOST);
        MPI_Request request;
        MPI_Comm copy;
        for (int i = 0; i < count; i++) out[i] = i + thread + rank;
        MPI_Sendrecv(out, count, MPI_INT, next, thread, in, count, MPI_INT, previous, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) CHECK(in[i] == i + thread + previous);
        MPI_Iallreduce(out, in, count, MPI_INT, MPI_MAX, own[thread], &request);
        MPI_Comm_dup(own[thread], &copy);
        MPI_Barrier(copy);
        MPI_Comm_free(&copy);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) CHECK(in[i] == i + thread + size - 1);
    }
    free(out), free(in);
    return NULL;
}

static void traffic(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(MPI_COMM_WORLD, &own[i]);
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    (void)argc;
    return run_scenario(argv, MPI_THREAD_MULTIPLE, (struct scenario[]){SCENARIO(traffic)});
}
