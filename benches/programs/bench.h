/* What the timing loop and the kernels share. Messages are arrays of doubles. */
#pragma once
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* One communication pattern. `size` is in bytes, or for matching a number of messages. */
typedef struct {
    const char *name;
    /* Runs the pattern once; returns how many operations its time is divided among. */
    int (*run)(int size);
    void (*set_up)(int size);
    void (*tear_down)(void);
} Kernel;

/* Each list ends with a kernel that has no name. */
extern const Kernel point_to_point_kernels[], datatype_kernels[], collective_kernels[];
extern const Kernel window_kernels[], file_kernels[], object_kernels[], bare_kernels[];
/* Kernels of another language's, which come before those of the same name. */
extern const Kernel *guest_kernels;

enum { LINE_WORDS = 8, BUFFER_BYTES = 128 << 20 };

extern int rank, ranks;
extern double *outgoing, *incoming;
/* Counts the runs of a kernel, so that stale data is never right. */
extern long step;
/* Untimed runs write and check every word. Timed runs touch one word in each cache line: the
   lines move as they do in an application, and little of the time is the benchmark's own. */
extern bool thorough;
extern bool wrong;

double now(void);
void distance_set_up(const char *file, const int cpus[2]);
double distance(void);
/* Collective. Memory that all ranks map, outside MPI. */
void *share(size_t bytes);

static inline int words(int bytes) { return bytes / sizeof(double); }

/* The value that one rank sends another in this step. Sums of these are exact. */
static inline double stamp(int from, int to) { return (step * ranks + from) * ranks + to; }

static inline uint64_t bits(double value)
{
    uint64_t result;
    memcpy(&result, &value, sizeof result);
    return result;
}

static inline void fill(double *buffer, int count, double value)
{
    if (thorough)
        for (int i = 0; i < count; i++)
            buffer[i] = value + i;
    else
        for (int i = 0; i < count; i += LINE_WORDS)
            buffer[i] = value;
}

/* Checks the sum of `terms` filled buffers whose values add up to `value`. */
static inline void expect_sum(const double *buffer, int count, double value, int terms)
{
    uint64_t difference = 0;
    if (thorough)
        for (int i = 0; i < count; i++)
            difference |= bits(buffer[i]) ^ bits(value + (double) terms * i);
    else
        for (int i = 0; i < count; i += LINE_WORDS)
            difference |= bits(buffer[i]) ^ bits(value);
    wrong |= difference != 0;
}

static inline void expect(const double *buffer, int count, double value)
{
    expect_sum(buffer, count, value, 1);
}
