/* Threads, partitioned sends, and making communicators. */
#include "bench.h"
#include <pthread.h>

enum { THREADS = 2, WINDOW = 32, WINDOWS = 100, PARTITIONS = 16 };

static MPI_Comm comms[THREADS];
static int thread_words;

static void make_comms(int size)
{
    thread_words = words(size);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
}

static void free_comms(void)
{
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
}

/* Windows of messages both ways, on the thread's own communicator. */
static void *trade_windows(void *index)
{
    int thread = (intptr_t) index, count = thread_words;
    double *out = outgoing + thread * WINDOW * count, *in = incoming + thread * WINDOW * count;
    MPI_Request requests[2 * WINDOW];
    for (int round = 0; round < WINDOWS; round++) {
        for (int i = 0; i < WINDOW; i++)
            MPI_Irecv(in + i * count, count, MPI_DOUBLE, !rank, i, comms[thread], &requests[i]);
        for (int i = 0; i < WINDOW; i++) {
            fill(out + i * count, count, stamp(rank, !rank) + round);
            MPI_Isend(out + i * count, count, MPI_DOUBLE, !rank, i, comms[thread],
                      &requests[WINDOW + i]);
        }
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < WINDOW; i++)
            expect(in + i * count, count, stamp(!rank, rank) + round);
    }
    return NULL;
}

static int one_thread(int size)
{
    (void) size;
    trade_windows(0);
    return WINDOWS * WINDOW;
}

static int two_threads(int size)
{
    pthread_t other;
    pthread_create(&other, NULL, trade_windows, (void *) 1);
    int messages = one_thread(size);
    pthread_join(other, NULL);
    return THREADS * messages;
}

static MPI_Request partitioned[2];

static void make_partitioned(int size)
{
    int count = words(size) / PARTITIONS;
    MPI_Precv_init(incoming, PARTITIONS, count, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &partitioned[0]);
    MPI_Psend_init(outgoing, PARTITIONS, count, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &partitioned[1]);
}

static void free_partitioned(void)
{
    MPI_Request_free(&partitioned[0]);
    MPI_Request_free(&partitioned[1]);
}

/* Both ranks send, marking each partition ready as they finish writing it. */
static int partitions(int size)
{
    int count = words(size) / PARTITIONS;
    MPI_Startall(2, partitioned);
    for (int i = 0; i < PARTITIONS; i++) {
        fill(outgoing + i * count, count, stamp(rank, !rank));
        MPI_Pready(i, partitioned[1]);
    }
    MPI_Waitall(2, partitioned, MPI_STATUSES_IGNORE);
    for (int i = 0; i < PARTITIONS; i++)
        expect(incoming + i * count, count, stamp(!rank, rank));
    return 1;
}

/* A communicator's first collective is timed too, in case making it puts off some work. */
static int use_and_free(MPI_Comm comm)
{
    int one = 1, sum;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    wrong |= sum != ranks;
    MPI_Comm_free(&comm);
    return 1;
}

static int comm_dup(int size)
{
    (void) size;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    return use_and_free(comm);
}

static int comm_split(int size)
{
    (void) size;
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    return use_and_free(comm);
}

const Kernel object_kernels[] = {
    {.name = "threads_one", .run = one_thread, .set_up = make_comms, .tear_down = free_comms},
    {.name = "threads_two", .run = two_threads, .set_up = make_comms, .tear_down = free_comms},
    {.name = "partitions",
     .run = partitions,
     .set_up = make_partitioned,
     .tear_down = free_partitioned},
    {.name = "dup", .run = comm_dup},
    {.name = "split", .run = comm_split},
    {0},
};
