/* Usage: guest SCENARIO [refused]. What a job must do, and not do, on a machine that it shares. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"
#include "refuse_copies.h"

/* Large messages, a collective and a window: each kind of shared memory. */
static void work(void) {
    enum { COUNT = 1 << 20 };
    int *data = malloc(COUNT * sizeof *data), next = (rank + 1) % size, theirs;
    MPI_Win win;
    for (int i = 0; i < COUNT; i++) data[i] = rank + i;
    MPI_Sendrecv_replace(data, COUNT, MPI_INT, next, 0, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, data, COUNT, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++) CHECK(data[i] == size - 1 + i);
    MPI_Win_create(data, COUNT * sizeof *data, sizeof *data, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Get(&theirs, 1, MPI_INT, next, 7, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK(theirs == size + 6);
    MPI_Win_free(&win);
}

/* A token goes round. A rank that kept its CPU would poll for a whole time slice at each turn. */
static void polling(void) {
    enum { ROUNDS = 200 };
    long polls = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int done = 0;
        MPI_Request request;
        if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        for (; round % 2 && !done; polls++) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
        MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
        for (done = 0; !done; polls++) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (rank > 0) MPI_Send(NULL, 0, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    }
    CHECK(polls < ROUNDS * 500);
}

/* Our memory has no name in any file system, so /proc is the only way in. Root tries as another user. */
static void privacy(void) {
    char path[300], line[512];
    int status, mappings = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, " rw-s ")) continue;
        CHECK(strstr(line, "/memfd:"));
        mappings++;
        if (getuid() != 0) continue;
        snprintf(path, sizeof path, "/proc/%d/map_files/%.100s", getpid(), strtok(line, " "));
        if (fork() == 0) _exit(setuid(65534) == 0 && open(path, O_RDONLY) >= 0);
        CHECK(wait(&status) > 0 && status == 0);
    }
    CHECK(mappings > 0);
}

int main(int argc, char **argv) {
    const struct scenario all[] = {SCENARIO(work), SCENARIO(polling), SCENARIO(privacy)};
    if (argc > 2) refuse_copies();
    return run_scenario(argv, MPI_THREAD_SINGLE, all);
}
