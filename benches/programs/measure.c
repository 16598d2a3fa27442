/* Usage: measure SHARED_FILE CPU CPU KERNEL:SIZE[:PLACEMENT]...

   Buffers are `unaligned`, or `cold`: in a new place at each step. Prints, for each sample of each case,
       sample CASE MICROSECONDS DISTANCE_BEFORE DISTANCE_AFTER */
#include "bench.h"
#include "report.h"
#include <stdlib.h>
#include <time.h>

/* Times are in microseconds. A crowded batch spans several of the scheduler's time slices. */
enum { BATCH_TIME = 2000, CROWDED_BATCH_TIME = 12000, WARM_UP_TIME = 20000, CASE_TIME = 80000 };
enum { MAX_SAMPLES = 64 };

int rank, ranks;
double *outgoing, *incoming;
long step;
bool thorough, wrong;
__attribute__((weak)) const Kernel *guest_kernels;

static double *memory[2];
/* In words: where the buffers start, and how far they move on at each step. */
static long misalignment, stride;

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

typedef struct {
    double time;
    long operations;
} Batch;

static void place_buffers(void)
{
    long start = stride ? step % (words(BUFFER_BYTES) / stride) * stride : 0;
    outgoing = memory[0] + start + misalignment;
    incoming = memory[1] + start + 3 * misalignment;
}

/* A batch takes as long as its slowest rank, so all ranks decide alike on what follows. */
static Batch run_batch(const Kernel *kernel, int size, long runs)
{
    Batch batch = {0};
    double start = now();
    for (long i = 0; i < runs; i++, step++) {
        if (stride)
            place_buffers();
        batch.operations += kernel->run(size);
    }
    double elapsed = now() - start;
    MPI_Allreduce(&elapsed, &batch.time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return batch;
}

static void run_thoroughly(const Kernel *kernel, int size)
{
    thorough = true;
    run_batch(kernel, size, 1);
    thorough = false;
}

/* Returns how many runs fill a batch. */
static long warm_up(const Kernel *kernel, int size)
{
    double target = ranks > 2 ? CROWDED_BATCH_TIME : BATCH_TIME, fastest = 1e30, spent = 0;
    long runs = 1;
    while (spent < WARM_UP_TIME + target) {
        double time = run_batch(kernel, size, runs).time;
        spent += time;
        if (time / runs < fastest)
            fastest = time / runs;
        if (time < target)
            runs *= 2;
    }
    long estimate = target / fastest + 1;
    return estimate < runs ? estimate : runs;
}

static void measure(const char *label, const Kernel *kernel, int size)
{
    run_thoroughly(kernel, size);
    long runs = warm_up(kernel, size);

    double times[MAX_SAMPLES], distances[MAX_SAMPLES + 1] = {distance()}, spent = 0;
    int samples = 0;
    while (samples < MAX_SAMPLES && spent < CASE_TIME) {
        Batch batch = run_batch(kernel, size, runs);
        spent += batch.time;
        times[samples++] = batch.time / batch.operations;
        distances[samples] = distance();
    }

    run_thoroughly(kernel, size);
    if (wrong)
        fail(label, "wrong result");
    for (int i = 0; i < samples && rank == 0; i++)
        printf("sample %s %.5g %.3f %.3f\n", label, times[i], distances[i], distances[i + 1]);
}

static const Kernel *find_kernel(const char *name)
{
    const Kernel *lists[] = {guest_kernels, point_to_point_kernels, datatype_kernels,
                             collective_kernels, window_kernels, file_kernels, object_kernels,
                             bare_kernels, NULL};
    for (const Kernel **list = lists + !guest_kernels; *list; list++)
        for (const Kernel *kernel = *list; kernel->name; kernel++)
            if (strcmp(kernel->name, name) == 0)
                return kernel;
    fail(name, "no such kernel");
}

static void run_case(const char *label)
{
    char name[32], placement[32] = "";
    int size;
    if (sscanf(label, "%31[^:]:%d:%31s", name, &size, placement) < 2)
        fail(label, "not KERNEL:SIZE");
    misalignment = strcmp(placement, "unaligned") == 0;
    stride = strcmp(placement, "cold") == 0 ? (2 * words(size) / 512 + 1) * 512 : 0;
    for (int i = 0; stride && i < 2; i++)
        memset(memory[i], 0, BUFFER_BYTES);
    place_buffers();
    const Kernel *kernel = find_kernel(name);
    if (kernel->set_up)
        kernel->set_up(size);
    measure(label, kernel, size);
    if (kernel->tear_down)
        kernel->tear_down();
}

int main(int argc, char **argv)
{
    bool threads = argc > 4 && strncmp(argv[4], "threads_", strlen("threads_")) == 0;
    int wanted = threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    if (provided < wanted)
        fail("threads", "MPI_THREAD_MULTIPLE is not provided");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    /* Printing between cases would wake the launcher on the cores that are being timed. */
    static char output[1 << 20];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    if (argc < 5 || ranks < 2)
        fail("usage", "mpiexec -n RANKS measure SHARED_FILE CPU CPU KERNEL:SIZE...");
    if (rank == 0)
        print_library();

    distance_set_up(argv[1], (int[]){atoi(argv[2]), atoi(argv[3])});
    for (int i = 0; i < 2; i++)
        memory[i] = aligned_alloc(4096, BUFFER_BYTES);
    for (int i = 4; i < argc; i++)
        run_case(argv[i]);
    fflush(stdout);
    return MPI_Finalize();
}
