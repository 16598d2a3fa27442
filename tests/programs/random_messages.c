/* Random traffic between all ranks in every send mode, with wildcards, probes and cancels.
 * Each message's size and data follow from its place in its pair's order, which checks that order. */

#include "trial.h"

enum { MOST = 16 * 24, CANCELLED_TAG = 99 };

static int messages(int from, int to) { return mix(from, to, 1) % 24; }
static int tag_of(int from, int to, int index) { return mix(from, to, 100 + index) % 3; }

static int length(int from, int to, int index) {
    uint64_t x = mix(from, to, 200 + index);
    return (x >> 8) % (1 << x % (x % 7 ? 14 : 21));
}

static unsigned char *fill(int from, int to, int index) {
    int bytes = length(from, to, index);
    unsigned char *data = malloc(bytes + 1), first = mix(from, to, 300 + index);
    for (int i = 0; i < bytes; i++) data[i] = first + i + (i >> 8) + (i >> 16);
    return data;
}

static void attach_buffer(void) { MPI_Buffer_attach(malloc(1 << 27), 1 << 27); }

static void receive(int *source, int *tag, unsigned char *room, int capacity, int way, MPI_Status *status) {
    MPI_Request request;
    MPI_Message message;
    int done = 0;
    if (way == 0) {
        MPI_Recv(room, capacity, MPI_BYTE, *source, *tag, on.comm, status);
    } else if (way == 1) {
        MPI_Irecv(room, capacity, MPI_BYTE, *source, *tag, on.comm, &request);
        while (!done) MPI_Test(&request, &done, status);
    } else if (way == 2) {
        MPI_Mprobe(*source, *tag, on.comm, &message, status);
        MPI_Mrecv(room, capacity, MPI_BYTE, &message, status);
    } else {
        MPI_Probe(*source, *tag, on.comm, status);
        MPI_Recv(room, capacity, MPI_BYTE, status->MPI_SOURCE, status->MPI_TAG, on.comm, status);
    }
    *source = status->MPI_SOURCE, *tag = status->MPI_TAG;
}

static void cancel_one(int dest, int bytes, unsigned char *room) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int send_cancelled, receive_cancelled;
    MPI_Irecv(room, 1, MPI_BYTE, dest, CANCELLED_TAG + 1, on.comm, &requests[0]);
    (bytes % 2 ? MPI_Isend : MPI_Issend)(room, bytes, MPI_BYTE, dest, CANCELLED_TAG, on.comm, &requests[1]);
    MPI_Cancel(&requests[0]), MPI_Cancel(&requests[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Test_cancelled(&statuses[0], &receive_cancelled), MPI_Test_cancelled(&statuses[1], &send_cancelled);
    require(send_cancelled && receive_cancelled, "Cancel", "bytes", bytes);
}

static void one_trial(void) {
    static unsigned char room[1 << 20];
    unsigned char *sent[MOST];
    MPI_Request requests[MOST];
    int count = 0, due = 0, received[16][24] = {{0}};
    cancel_one(mix(on.me, 2, 3) % on.partners, length(on.me, 0, 50), room);
    MPI_Barrier(on.comm);
    for (int index = 0; index < 24; index++)
        for (int dest = 0; dest < on.partners; dest++) {
            int to = on.partner + dest, mode = mix(on.me, to, 400 + index) % 6;
            due += index < messages(to, on.me);
            if (index >= messages(on.me, to)) continue;
            sent[count] = fill(on.me, to, index);
            (mode == 0 ? MPI_Issend : mode == 1 ? MPI_Ibsend : MPI_Isend)(
                sent[count], length(on.me, to, index), MPI_BYTE, dest, tag_of(on.me, to, index), on.comm, &requests[count]);
            count++;
        }
    for (; due > 0; due--) {
        /* Aim at a message that is still to come, and then blur the aim. */
        uint64_t x = mix(on.me, due, 5);
        int source = x % on.partners, index = (x >> 8) % 24;
        while (index >= messages(on.partner + source, on.me) || received[source][index])
            if (++index == 24) index = 0, source = (source + 1) % on.partners;
        int tag = tag_of(on.partner + source, on.me, index), bytes;
        int wanted_tag = (x >> 16) % 3 ? tag : MPI_ANY_TAG;
        if ((x >> 24) % 3 == 0) source = MPI_ANY_SOURCE;
        MPI_Status status;
        tag = wanted_tag;
        receive(&source, &tag, room, sizeof room, (x >> 32) % 4, &status);
        MPI_Get_count(&status, MPI_BYTE, &bytes);

        int from = on.partner + source;
        for (index = 0; received[source][index] || (wanted_tag != MPI_ANY_TAG && tag_of(from, on.me, index) != tag);) index++;
        received[source][index] = 1;
        unsigned char *expected = fill(from, on.me, index);
        require(tag == tag_of(from, on.me, index) && bytes == length(from, on.me, index) && !memcmp(room, expected, bytes), "Recv", "bytes", bytes);
        free(expected);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    while (count > 0) free(sent[--count]);
    MPI_Barrier(on.comm);
}

int main(int argc, char **argv) { return run_trials(argc, argv, attach_buffer, one_trial); }
