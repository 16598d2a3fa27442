/* Usage: hangs SCENARIO [multiple]. Programs that hang, and programs that only seem to. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define NEXT ((rank + 1) % size)
/* Longer than mpiexec takes to prove a deadlock. */
#define LONG 3

static char **arguments;
static int word;

static void receive(int source, int tag, MPI_Comm comm) {
    MPI_Recv(&word, 1, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);
}

static void receives(void) { receive(NEXT, 5, WORLD); }

static void large_sends(void) { MPI_Send(calloc(1, 8 << 20), 8 << 20, MPI_BYTE, NEXT, 7, WORLD); }

static void wrong_tag(void) {
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 6, WORLD);
    if (rank == 1) receive(0, 5, WORLD);
}

static void wrong_communicator(void) {
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed");
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 5, WORLD);
    if (rank == 1) MPI_Probe(MPI_ANY_SOURCE, 5, reversed, MPI_STATUS_IGNORE);
    if (rank == 2) receive(2, MPI_ANY_TAG, reversed);
}

static void many_requests(void) {
    MPI_Request requests[10];
    for (int i = 0; i < 10; i++) MPI_Irecv(&word, 1, MPI_INT, 0, i, WORLD, &requests[i]);
    MPI_Waitall(10, requests, (MPI_Status[10]){0});
}

static void missed_collective(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Barrier(copy);
    if (rank > 0) MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, copy);
}

static void window(void) {
    MPI_Win win;
    int *base;
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_set_name(win, "table");
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, win);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win);
    if (rank == 2) MPI_Win_fence(0, win);
}

static void missed_post(void) {
    MPI_Win win;
    MPI_Group all;
    int *base;
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_get_group(win, &all);
    if (rank > 0) return;
    MPI_Win_post(all, 0, win);
    MPI_Win_wait(win);
}

static void file(void) {
    MPI_File file;
    MPI_File_open(WORLD, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (rank > 0) MPI_File_close(&file);
}

static void finalized_child(void) {
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) return;
    MPI_Comm_spawn(arguments[0], arguments + 1, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    receives();
}

static void *release_all(void *delay) {
    sleep((size_t)delay);
    for (int other = 0; other < size; other++) MPI_Send(&word, 1, MPI_INT, other, 5, WORLD);
    return NULL;
}

static double cpu_seconds(void) {
    struct rusage use;
    getrusage(RUSAGE_SELF, &use);
    return use.ru_utime.tv_sec + use.ru_stime.tv_sec + 1e-6 * (use.ru_utime.tv_usec + use.ru_stime.tv_usec);
}

static void slow_rank(void) {
    double before = cpu_seconds();
    if (rank == 0) release_all((void *)LONG);
    receive(0, 5, WORLD);
    CHECK(cpu_seconds() - before < 0.05);
}

/* Each rank sleeps in MPI for most of the time, so the launcher keeps asking. */
static void slow_relay(void) {
    for (int turn = 0; turn < 5; turn++) {
        if (turn % size == rank) usleep(600000);
        MPI_Barrier(WORLD);
    }
}

static void late_thread(void) {
    pthread_t thread;
    if (rank == 0) pthread_create(&thread, NULL, release_all, (void *)LONG);
    receive(0, 5, WORLD);
    if (rank == 0) pthread_join(thread, NULL);
}

static void idle_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, release_all, (void *)1000);
    receives();
}

static void unanswered_port(void) {
    char port[MPI_MAX_PORT_NAME], seconds[] = {'0' + LONG, 0};
    MPI_Info info;
    MPI_Comm other;
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", seconds);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(fails(MPI_Comm_connect(port, info, 0, WORLD, &other), MPI_ERR_PORT, "nobody accepted"));
}

/* Rank 1 is stopped inside a wait, once it has told the launcher, and its message then comes. */
static void stopped_rank(void) {
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, WORLD);
    if (rank == 0) {
        sleep(1);
        kill(pid, SIGSTOP);
        if (fork() == 0) sleep(LONG), _exit(kill(pid, SIGCONT));
        MPI_Send(&word, 1, MPI_INT, 1, 5, WORLD);
    }
    if (rank == 1) receive(0, 5, WORLD);
}

static void busy_rank(void) {
    puts("ready");
    if (rank == 0) pause();
    receive(0, 5, WORLD);
}

static void endless_barriers(void) {
    MPI_Barrier(WORLD);
    if (rank == 0) puts("ready");
    while (usleep(10000) == 0) MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    const struct scenario all[] = {
        SCENARIO(receives),          SCENARIO(large_sends),   SCENARIO(wrong_tag),   SCENARIO(wrong_communicator),
        SCENARIO(missed_collective), SCENARIO(many_requests), SCENARIO(window),      SCENARIO(missed_post),
        SCENARIO(finalized_child),   SCENARIO(file),          SCENARIO(slow_rank),   SCENARIO(slow_relay),
        SCENARIO(unanswered_port),   SCENARIO(late_thread),   SCENARIO(idle_thread), SCENARIO(stopped_rank),
        SCENARIO(endless_barriers),  SCENARIO(busy_rank),
    };
    arguments = argv;
    return run_scenario(argv, strstr(argv[1], "thread") || argc > 2 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, all);
}
