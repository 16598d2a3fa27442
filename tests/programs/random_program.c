/* A random, valid program. Usage: random_program SEED STEPS [LONGEST_PAUSE_MS]

   The seed picks up to three threads. Each has its own communicator and windows, and takes steps
   whose data is checked. Nonblocking steps stay open across later ones, and ranks dawdle at random. */

#include <pthread.h>
#include <unistd.h>

#include "expect.h"
#include "seeded.h"

enum { MOST_THREADS = 3, MOST_OPEN = 6, MOST_RANKS = 16, WINDOW_WORDS = 4096, KINDS_OF_WINDOW = 2 };

static int steps, longest_pause_ms;
static MPI_Comm comms[MOST_THREADS];

static _Thread_local struct {
    MPI_Comm comm;
    int rank, size, step;
    MPI_Win windows[KINDS_OF_WINDOW];
    long *exposed[KINDS_OF_WINDOW];
} my;

/* A nonblocking step. Once its requests are complete, `in` must equal `expected`. */
struct open_step {
    int requests_used, words;
    MPI_Request requests[2 * MOST_RANKS];
    long *out, *in, *expected;
};

static long word(int from, int to, int index) { return mix(from, to, my.step) % 1000000 + index; }

static void write_words(long *words, int count, int from, int to) {
    for (int i = 0, first = word(from, to, 0); i < count; i++) words[i] = first + i;
}

static void check_words(const long *words, int count, int from, int to) {
    for (int i = 0, first = word(from, to, 0); i < count; i++) CHECK(words[i] == first + i);
}

static struct open_step open_step(int words) {
    long *memory = calloc(3 * words + 1, sizeof *memory);
    return (struct open_step){.words = words, .out = memory, .in = memory + words, .expected = memory + 2 * words};
}

static void finish(struct open_step *step) {
    int done = mix(my.rank, my.step, 1) % 2;
    if (done) MPI_Waitall(step->requests_used, step->requests, MPI_STATUSES_IGNORE);
    while (!done) MPI_Testall(step->requests_used, step->requests, &done, MPI_STATUSES_IGNORE);
    CHECK(!step->out || !memcmp(step->in, step->expected, step->words * sizeof(long)));
    free(step->out);
    *step = (struct open_step){0};
}

static struct open_step start_messages(void) {
    int count = draw_size(16), tag = my.step;
    struct open_step step = open_step(count * my.size);
    for (int peer = 0; peer < my.size; peer++) {
        if (mix(peer, my.rank, tag) % 3) {
            write_words(step.expected + peer * count, count, peer, my.rank);
            MPI_Irecv(step.in + peer * count, count, MPI_LONG, peer, tag, my.comm, &step.requests[step.requests_used++]);
        }
        uint64_t dice = mix(my.rank, peer, tag);
        if (dice % 3) {
            write_words(step.out + peer * count, count, my.rank, peer);
            (dice % 5 ? MPI_Isend : MPI_Issend)(step.out + peer * count, count, MPI_LONG, peer, tag, my.comm,
                                                &step.requests[step.requests_used++]);
        }
    }
    return step;
}

/* Makes the call blocking or nonblocking. */
#define EITHER(Name, name, ...) \
    (draw(2) ? MPI_##Name(__VA_ARGS__, my.comm) : MPI_I##name(__VA_ARGS__, my.comm, &step.requests[step.requests_used++]))

static struct open_step start_collective(void) {
    int count = draw_size(16), root = draw(my.size), call = draw(6), is_root = my.rank == root;
    struct open_step step = open_step(count * my.size);
    for (int peer = 0; peer < my.size; peer++) {
        write_words(step.out + peer * count, count, my.rank, peer);
        long *block = step.expected + peer * count;
        if (call == 0) write_words(block, count, peer, my.rank);
        if (call == 1 || (call == 2 && is_root)) write_words(block, count, peer, 0);
        if (call == 3 && peer == root) write_words(step.expected, count, root, 0);
        if (call == 4 || (call == 5 && peer <= my.rank))
            for (int i = 0, first = word(peer, 0, 0); i < count; i++) step.expected[i] += first + i;
    }
    if (call == 3 && is_root) write_words(step.in, count, root, 0);
    switch (call) {
    case 0: EITHER(Alltoall, alltoall, step.out, count, MPI_LONG, step.in, count, MPI_LONG); break;
    case 1: EITHER(Allgather, allgather, step.out, count, MPI_LONG, step.in, count, MPI_LONG); break;
    case 2: EITHER(Gather, gather, step.out, count, MPI_LONG, step.in, count, MPI_LONG, root); break;
    case 3: EITHER(Bcast, bcast, step.in, count, MPI_LONG, root); break;
    case 4: EITHER(Allreduce, allreduce, step.out, step.in, count, MPI_LONG, MPI_SUM); break;
    default: EITHER(Scan, scan, step.out, step.in, count, MPI_LONG, MPI_SUM);
    }
    return step;
}

/* On a communicator of its own, since wildcards would take the open steps' messages. */
static void wildcards(void) {
    MPI_Comm part;
    int place, members, count = draw_size(16), parts = 1 + draw(2), seen[MOST_RANKS] = {0};
    MPI_Comm_split(my.comm, mix(my.rank, my.step, 2) % parts, mix(my.rank, my.step, 3) % 4, &part);
    MPI_Comm_rank(part, &place);
    MPI_Comm_size(part, &members);
    long *words = malloc((count + 1) * sizeof *words);
    write_words(words, count, place, 0);
    if (place > 0) MPI_Send(words, count, MPI_LONG, 0, place, part);
    for (int left = members - 1; place == 0 && left > 0; left--) {
        MPI_Status status;
        MPI_Recv(words, count, MPI_LONG, MPI_ANY_SOURCE, MPI_ANY_TAG, part, &status);
        CHECK(status.MPI_TAG == status.MPI_SOURCE && !seen[status.MPI_SOURCE]++);
        check_words(words, count, status.MPI_SOURCE, 0);
    }
    free(words);
    MPI_Comm_free(&part);
}

/* Each rank puts to a neighbour and counts itself at a root; then it gets its data back. */
static void one_sided(void) {
    int kind = draw(KINDS_OF_WINDOW), count = draw_size(12) % (WINDOW_WORDS - 1), root = draw(my.size);
    int shift = draw(my.size), to = (my.rank + shift) % my.size, from = (my.rank + my.size - shift) % my.size;
    MPI_Win window = my.windows[kind];
    long *exposed = my.exposed[kind], words[WINDOW_WORDS], ticket, tickets;
    write_words(words, count, my.rank, to);
    exposed[0] = 0;
    MPI_Win_fence(0, window);
    MPI_Put(words, count, MPI_LONG, to, 1, count, MPI_LONG, window);
    MPI_Accumulate(&(long){1}, 1, MPI_LONG, root, 0, 1, MPI_LONG, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    check_words(exposed + 1, count, from, my.rank);
    CHECK(exposed[0] == (my.rank == root ? my.size : 0));
    MPI_Barrier(my.comm);

    memset(words, 0, sizeof words);
    MPI_Win_lock(draw(2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, root, 0, window);
    MPI_Fetch_and_op(&(long){1}, &ticket, MPI_LONG, root, 0, MPI_SUM, window);
    MPI_Win_unlock(root, window);
    MPI_Win_lock_all(0, window);
    MPI_Get(words, count, MPI_LONG, to, 1, count, MPI_LONG, window);
    MPI_Win_unlock_all(window);
    check_words(words, count, my.rank, to);
    MPI_Allreduce(&(long){1L << (ticket - my.size)}, &tickets, 1, MPI_LONG, MPI_BOR, my.comm);
    CHECK(tickets == (1L << my.size) - 1);
}

/* The others wait for us meanwhile, and that is no deadlock. */
static void dawdle(void) {
    uint64_t dice = mix(my.rank, my.step, 4);
    if (dice % 40 == 0) usleep((dice >> 8) % 3000);
    if (dice % 4000 == 1) usleep((dice >> 16) % (1000 * longest_pause_ms + 1));
}

static void *take_steps(void *thread) {
    struct open_step open[MOST_OPEN] = {0};
    my.comm = comms[trial = (intptr_t)thread];
    MPI_Comm_rank(my.comm, &my.rank);
    MPI_Comm_size(my.comm, &my.size);
    MPI_Aint bytes = WINDOW_WORDS * sizeof(long);
    MPI_Win_allocate(bytes, sizeof(long), MPI_INFO_NULL, my.comm, &my.exposed[0], &my.windows[0]);
    MPI_Win_create(my.exposed[1] = malloc(bytes), bytes, sizeof(long), MPI_INFO_NULL, my.comm, &my.windows[1]);
    for (my.step = 0; my.step < steps; my.step++) {
        int kind = draw(10);
        struct open_step *place = &open[draw(MOST_OPEN)];
        dawdle();
        finish(place);
        if (kind < 4) *place = start_messages();
        else if (kind < 8) *place = start_collective();
        else if (kind == 8) wildcards();
        else one_sided();
    }
    for (int i = 0; i < MOST_OPEN; i++) finish(&open[i]);
    for (int kind = 0; kind < KINDS_OF_WINDOW; kind++) MPI_Win_free(&my.windows[kind]);
    return NULL;
}

int main(int argc, char **argv) {
    seed = atoi(argv[1]), steps = atoi(argv[2]), longest_pause_ms = argc > 3 ? atoi(argv[3]) : 0;
    /* Half of all seeds have one thread: only then can the launcher prove a deadlock. */
    int threads = draw(2) ? 1 : 1 + draw(MOST_THREADS), level;
    MPI_Init_thread(NULL, NULL, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(size <= MOST_RANKS);
    pthread_t others[MOST_THREADS];
    for (intptr_t i = 0; i < threads; i++) MPI_Comm_split(MPI_COMM_WORLD, 0, mix(rank, i, 5) % 8, &comms[i]);
    for (intptr_t i = 1; i < threads; i++) pthread_create(&others[i], NULL, take_steps, (void *)i);
    take_steps(0);
    for (int i = 1; i < threads; i++) pthread_join(others[i], NULL);
    return MPI_Finalize();
}
