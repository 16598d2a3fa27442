/* Times calls on device memory. Prints a line for each case: its name, its bytes and microseconds. */
#include "../../tests/programs/gpu/memory.h"

#define WORLD MPI_COMM_WORLD
enum { MOST_BYTES = 64 << 20, ROWS = 4096, WORK = 1 << 20, BATCHES = 5 };

static char *in, *out;
static int bytes, turn;
static MPI_Datatype column;
static void *stream, *kernel;

static void round_trip(void) {
    if (rank % 2) MPI_Recv(out, bytes, MPI_BYTE, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(in, bytes, MPI_BYTE, rank ^ 1, 0, WORLD);
    if (rank % 2 == 0) MPI_Recv(out, bytes, MPI_BYTE, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void allreduce(void) { MPI_Allreduce(in, out, bytes / 4, MPI_FLOAT, MPI_SUM, WORLD); }
static void broadcast(void) { MPI_Bcast(out, bytes, MPI_BYTE, turn++ % size, WORLD); }
static void alltoall(void) { MPI_Alltoall(in, bytes / size, MPI_BYTE, out, bytes / size, MPI_BYTE, WORLD); }
static void strided_column(void) { MPI_Sendrecv(in, 1, column, rank ^ 1, 0, out, 1, column, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE); }

/* in[i] = (in[i] + out[i]) / 2 */
static const char SOURCE[] =
    ".version 7.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry relax(.param .u64 in, .param .u64 out) { .reg .u32 b, t; .reg .u64 p, q; .reg .f32 x, y;"
    "mov.u32 b, %ctaid.x; mov.u32 t, %tid.x; mad.lo.u32 t, b, 256, t; ld.param.u64 p, [in]; ld.param.u64 q, [out];"
    "mad.wide.u32 p, t, 4, p; mad.wide.u32 q, t, 4, q; ld.global.f32 x, [p]; ld.global.f32 y, [q];"
    "add.f32 x, x, y; mul.f32 x, x, 0.5; st.global.f32 [p], x; }";

static void compute(void) { CU(cuLaunchKernel, kernel, WORK / 256, 1, 1, 256, 1, 1, 0, stream, (void *[]){&in, &out}, NULL); }

static void compute_and_exchange(void) {
    compute();
    CU(cuStreamSynchronize, stream);
    MPI_Sendrecv(in, bytes, MPI_BYTE, rank ^ 1, 0, out, bytes, MPI_BYTE, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
}

#ifdef MPIX_STREAM_NULL
static MPI_Comm on_stream;

static void compute_and_enqueue(void) {
    MPI_Request requests[2];
    compute();
    MPIX_Irecv_enqueue(out, bytes, MPI_BYTE, rank ^ 1, 0, on_stream, &requests[0]);
    MPIX_Isend_enqueue(in, bytes, MPI_BYTE, rank ^ 1, 0, on_stream, &requests[1]);
    MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE);
}
#endif

/* The slowest rank's time for one call. */
static double batch(void (*run)(void), int calls) {
    MPI_Barrier(WORLD);
    double seconds = -MPI_Wtime();
    for (int call = 0; call < calls; call++) run();
    CU(cuStreamSynchronize, stream);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds / calls;
}

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

/* The median of batches of 10 ms, after calls that map memory and compile kernels. A case that
 * takes over 0.1 s has one sample. */
static void measure(const char *name, void (*run)(void), int case_bytes) {
    double samples[BATCHES];
    bytes = case_bytes;
    batch(run, 2);
    double estimate = samples[BATCHES / 2] = batch(run, 1);
    if (estimate < 0.1) {
        for (int index = 0; index < BATCHES; index++) samples[index] = batch(run, size * (1 + 0.01 / estimate / size));
        qsort(samples, BATCHES, sizeof(double), by_value);
    }
    if (rank == 0) printf("case %s %d %.1f\n", name, bytes, samples[BATCHES / 2] * 1e6), fflush(stdout);
}
#define MEASURE(name, bytes) measure(#name, name, bytes)

/* Whether the first and the last float of the result are `expected`. */
static int gave(float expected) { return holds(out, &expected, 4) && holds(out + bytes - 4, &expected, 4); }

int main(void) {
    void *module;
    /* Some MPIs look for a context when they start. */
    rank = atoi(getenv("OMPI_COMM_WORLD_LOCAL_RANK"));
    start_cuda();
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CU(cuStreamCreate, &stream, 1);
    CU(cuModuleLoadData, &module, SOURCE);
    CU(cuModuleGetFunction, &kernel, module, "relax");
    in = allocate(DEVICE, MOST_BYTES), out = allocate(DEVICE, MOST_BYTES);
    float *ours = malloc(MOST_BYTES);
    for (int index = 0; index < MOST_BYTES / 4; index++) ours[index] = rank + 1;
    copy(in, ours, MOST_BYTES);
    MPI_Type_vector(ROWS, 1, 512, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);

    const int sizes[] = {8, 4 << 10, 8 << 10, 32 << 10, 64 << 10, 256 << 10, 1 << 20, MOST_BYTES, 0};
    for (const int *each = sizes; *each; each++) {
        MEASURE(round_trip, *each);
        CHECK(gave((rank ^ 1) + 1));
        MEASURE(allreduce, *each);
        CHECK(gave(size * (size + 1) / 2));
        MEASURE(broadcast, *each);
        MEASURE(alltoall, *each);
    }
    MEASURE(strided_column, ROWS * 8);
    MEASURE(compute_and_exchange, 4 << 10);
    MEASURE(compute_and_exchange, 1 << 20);
#ifdef MPIX_STREAM_NULL
    MPIX_Stream handle;
    on_stream = communicator_on(stream, &handle);
    MEASURE(compute_and_enqueue, 4 << 10);
    MEASURE(compute_and_enqueue, 1 << 20);
#endif
    return MPI_Finalize();
}
