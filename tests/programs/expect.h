/* Checks for programs that run one named scenario. */

#pragma once
#include <dirent.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                    \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            MPI_Abort(MPI_COMM_WORLD, 1);                                   \
        }                                                                   \
    } while (0)

static int rank, size;

/* Whether `code` has that class, and a message that holds `words`. */
static inline int fails(int code, int class, const char *words) {
    char message[MPI_MAX_ERROR_STRING];
    int actual, length;
    MPI_Error_class(code, &actual);
    MPI_Error_string(code, message, &length);
    if (actual == class && strstr(message, words)) return 1;
    fprintf(stderr, "class %d: %s\n", actual, message);
    return 0;
}

static inline int open_descriptors(void) {
    DIR *list = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(list)) count++;
    closedir(list);
    return count;
}

struct scenario {
    const char *name;
    void (*run)(void);
};
#define SCENARIO(name) {#name, name}

static inline void play_scenario(char **argv, int level, const struct scenario *scenarios) {
    MPI_Init_thread(NULL, NULL, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    while (strcmp(scenarios->name, argv[1]) != 0) scenarios++;
    scenarios->run();
}

static inline int run_scenario(char **argv, int level, const struct scenario *scenarios) {
    play_scenario(argv, level, scenarios);
    return MPI_Finalize();
}
