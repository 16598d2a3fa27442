/* Keeps the job on two CPUs, and times a bare cache-line round trip between them, outside MPI. */
#include "bench.h"
#include "report.h"
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BURSTS = 4, ROUND_TRIPS = 50 };

static struct {
    alignas(128) atomic_long ping;
    alignas(128) atomic_long pong;
    alignas(128) pthread_barrier_t everyone;
} *shared;

/* Where a rank runs its kernels, and where ranks 0 and 1 run the round trips. */
static cpu_set_t home, post;

static void move_to(const cpu_set_t *cpus)
{
    if (sched_setaffinity(0, sizeof *cpus, cpus) != 0)
        fail("sched_setaffinity", "refused");
}

static void place_rank(const int cpus[2])
{
    cpu_set_t both = {0};
    CPU_SET(cpus[0], &both);
    CPU_SET(cpus[1], &both);
    CPU_SET(cpus[rank % 2], &post);
    /* Crowded ranks keep the binding that their MPI chose, if it lies on the two CPUs. */
    sched_getaffinity(0, sizeof home, &home);
    CPU_AND(&home, &home, &both);
    if (ranks == 2)
        home = post;
    else if (CPU_COUNT(&home) == 0)
        home = both;
    move_to(&home);
}

static int shared_file;

void *share(size_t bytes)
{
    static off_t used;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, used);
    if (memory == MAP_FAILED || posix_fallocate(shared_file, used, bytes) != 0)
        fail("the shared file", "cannot be mapped");
    used += (bytes / getpagesize() + 1) * getpagesize();
    MPI_Barrier(MPI_COMM_WORLD);
    return memory;
}

/* `file` exists and is empty. */
void distance_set_up(const char *file, const int cpus[2])
{
    place_rank(cpus);
    shared_file = open(file, O_RDWR);
    shared = share(sizeof *shared);
    if (rank == 0) {
        pthread_barrierattr_t between_processes;
        pthread_barrierattr_init(&between_processes);
        pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
        pthread_barrier_init(&shared->everyone, &between_processes, ranks);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void round_trip(void)
{
    static long turn;
    turn++;
    if (rank == 0)
        atomic_store_explicit(&shared->ping, turn, memory_order_release);
    while (atomic_load_explicit(rank ? &shared->ping : &shared->pong, memory_order_acquire) < turn)
        continue;
    if (rank == 1)
        atomic_store_explicit(&shared->pong, turn, memory_order_release);
}

/* The quickest burst, since an interrupt can only lengthen one. */
static double time_round_trip(void)
{
    double quickest = 1e30;
    for (int burst = 0; burst < BURSTS; burst++) {
        double start = now();
        for (int i = 0; i < ROUND_TRIPS; i++)
            round_trip();
        double time = (now() - start) / ROUND_TRIPS;
        quickest = time < quickest ? time : quickest;
    }
    return quickest;
}

/* Microseconds, on ranks 0 and 1. All ranks call it, and leave it together. */
double distance(void)
{
    if (ranks == 2)
        return time_round_trip();
    /* The other ranks sleep meanwhile. */
    double time = 0;
    if (rank < 2) {
        move_to(&post);
        time = time_round_trip();
        move_to(&home);
    }
    pthread_barrier_wait(&shared->everyone);
    return time;
}
