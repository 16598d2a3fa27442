/* MPI as a reverse-offload SHMEM library uses it. The main thread stands for the device: it queues
   commands and watches memory. A proxy thread makes the calls, and probes when it has none. */

#include "expect.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { WINDOWS = 3, WORDS = 6000, ROUNDS = 40, MOST_PENDING = 2 * WINDOWS };

/* Every window exposes the same heap, and each context works on a row of its own. */
static struct heap {
    long rows[WINDOWS][WORDS], signals[WINDOWS], tickets;
} heap;
static MPI_Win windows[WINDOWS];
static MPI_Comm team;

struct command {
    enum { PUT, GET, ADD, BARRIER, SUM, STOP } kind;
    int context, peer, count;
    long *local, *symmetric;
    atomic_int done;
};

static struct command *_Atomic queue;

static void issue(struct command *command, MPI_Request *request) {
    MPI_Win win = windows[command->context];
    MPI_Aint at = command->symmetric ? (char *) command->symmetric - (char *) &heap : 0;
    int count = command->count, peer = command->peer;
    long one = 1;
    switch (command->kind) {
    case PUT: MPI_Rput(command->local, count, MPI_LONG, peer, at, count, MPI_LONG, win, request); break;
    case GET: MPI_Rget(command->local, count, MPI_LONG, peer, at, count, MPI_LONG, win, request); break;
    case BARRIER: MPI_Ibarrier(MPI_COMM_WORLD, request); break;
    case SUM: MPI_Iallreduce(MPI_IN_PLACE, command->local, count, MPI_LONG, MPI_SUM, team, request); break;
    default:
        MPI_Win_flush_all(win);
        MPI_Fetch_and_op(&one, command->local, MPI_LONG, peer, at, MPI_SUM, win);
        MPI_Win_flush_local(peer, win);
        command->done = 1;
    }
}

static void *proxy(void *unused) {
    MPI_Request requests[MOST_PENDING];
    struct command *pending[MOST_PENDING];
    for (int i = 0; i < MOST_PENDING; i++) requests[i] = MPI_REQUEST_NULL;
    for (;;) {
        struct command *command = atomic_exchange(&queue, NULL);
        int slot = 0, finished, indices[MOST_PENDING], flag;
        if (command && command->kind == STOP) return unused;
        if (command) {
            while (requests[slot] != MPI_REQUEST_NULL) slot++;
            issue(pending[slot] = command, &requests[slot]);
        }
        MPI_Testsome(MOST_PENDING, requests, &finished, indices, MPI_STATUSES_IGNORE);
        for (int i = 0; i < finished; i++) pending[indices[i]]->done = 1;
        if (!command && finished <= 0) {
            MPI_Iprobe(MPI_ANY_SOURCE, 1000, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
            sched_yield();
        }
    }
}

static void submit(struct command *command) {
    while (queue) sched_yield();
    queue = command;
}

static void finish(struct command *command) {
    while (!command->done) sched_yield();
}

static void run(struct command command) {
    submit(&command);
    finish(&command);
}

static long word(int from, int round, int context, int index) {
    return ((from * 100L + round) * WINDOWS + context) * WORDS + index;
}

static void exchange(int round) {
    static long outgoing[WINDOWS][WORDS], fetched[WORDS];
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int count = round % 2 ? WORDS : 1 + round;
    struct command puts[WINDOWS];
    for (int c = 0; c < WINDOWS; c++) {
        for (int i = 0; i < count; i++) outgoing[c][i] = word(rank, round, c, i);
        puts[c] = (struct command){PUT, c, next, count, outgoing[c], heap.rows[c]};
        submit(&puts[c]);
    }
    for (int c = 0; c < WINDOWS; c++) {
        long before;
        finish(&puts[c]);
        run((struct command){ADD, c, next, 1, &before, &heap.signals[c]});
        CHECK(before == round);
        while (__atomic_load_n(&heap.signals[c], __ATOMIC_ACQUIRE) <= round) sched_yield();
        for (int i = 0; i < count; i++) CHECK(heap.rows[c][i] == word(previous, round, c, i));
        run((struct command){GET, c, next, count, fetched, heap.rows[c]});
        CHECK(memcmp(fetched, outgoing[c], count * sizeof(long)) == 0);
    }
}

static void offload(void) {
    pthread_t thread;
    int members;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &team);
    MPI_Comm_size(team, &members);
    for (int c = 0; c < WINDOWS; c++) {
        MPI_Win_create(&heap, sizeof heap, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &windows[c]);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, windows[c]);
    }
    pthread_create(&thread, NULL, proxy, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        long ticket, sum = round;
        exchange(round);
        run((struct command){ADD, 0, 0, 1, &ticket, &heap.tickets});
        CHECK(ticket / size == round);
        run((struct command){SUM, .count = 1, .local = &sum});
        CHECK(sum == round * members);
        run((struct command){BARRIER});
    }
    struct command stop = {STOP};
    submit(&stop);
    pthread_join(thread, NULL);
    for (int c = 0; c < WINDOWS; c++) {
        MPI_Win_unlock_all(windows[c]);
        MPI_Win_free(&windows[c]);
    }
}

int main(int argc, char **argv) {
    return run_scenario(argv, MPI_THREAD_MULTIPLE, (struct scenario[]){SCENARIO(offload)});
}
