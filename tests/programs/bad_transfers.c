/* Wrong arguments to messages and collectives. */

#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static void arguments(void) {
    int x = 0, y;
    char who[32];
    MPI_Datatype loose;
    MPI_Request request, stale;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(2, MPI_SHORT, &loose);
    snprintf(who, sizeof who, "MPI_Send on rank %d", rank);
    CHECK(fails(MPI_Send(&x, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, who));
    CHECK(fails(MPI_Send(&x, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "count is -1"));
    CHECK(fails(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "buf is a null pointer"));
    CHECK(fails(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE"));
    CHECK(fails(MPI_Send(&x, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE, "datatype is MPI_DATATYPE_NULL"));
    CHECK(fails(MPI_Send(&x, 1, loose, 0, 0, WORLD), MPI_ERR_TYPE, "datatype has not been committed"));
    CHECK(fails(MPI_Send(&x, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK, "dest is 2"));
    CHECK(fails(MPI_Send(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK, "dest is MPI_ANY_SOURCE"));
    CHECK(fails(MPI_Send(&x, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "tag is -1"));
    CHECK(fails(MPI_Send(&x, 1, MPI_INT, 0, 0, 12345), MPI_ERR_COMM, "comm is 0x3039"));
    CHECK(fails(MPI_Send(&x, 1, MPI_INT, 0, 0, loose), MPI_ERR_COMM, "no live communicator"));
    CHECK(fails(MPI_Send_c(&x, 1LL << 62, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "more than buf can hold"));
    CHECK(fails(MPI_Bsend(&x, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "no buffer is attached"));
    CHECK(fails(MPI_Recv(&x, 1, MPI_INT, -7, 0, WORLD, IGNORE), MPI_ERR_RANK, "source is -7"));
    CHECK(fails(MPI_Irecv(&x, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG, "request is a null pointer"));
    CHECK(fails(MPI_Bcast(&x, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT, "root is 2"));
    CHECK(fails(MPI_Allreduce(&x, &x, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE"));
    CHECK(fails(MPI_Allreduce(&x, &y, 1, MPI_FLOAT, MPI_BXOR, WORLD), MPI_ERR_OP, "MPI_BXOR"));
    CHECK(fails(MPI_Allgatherv(&x, 1, MPI_INT, &y, (int[]){1, -3}, (int[]){0, 0}, MPI_INT, WORLD), MPI_ERR_COUNT, "recvcounts is -3"));

    MPI_Isend(&x, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    stale = request;
    CHECK(fails(MPI_Start(&request), MPI_ERR_REQUEST, "not persistent"));
    MPI_Wait(&request, IGNORE);
    MPI_Isend(&x, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    CHECK(fails(MPI_Wait(&stale, IGNORE), MPI_ERR_REQUEST, "no live request"));
    CHECK(MPI_Wait(&request, IGNORE) == MPI_SUCCESS);
}

/* Every protocol, with the receive posted before and after, into contiguous and strided room. */
static void truncation(void) {
    enum { MOST = 1 << 20 };
    static char data[2 * MOST];
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_CHAR, 0, 2, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int bytes = 2; bytes <= MOST; bytes *= 2)
        for (int way = 0; way < 4; way++) {
            int room = bytes / 2 + bytes / 7, step = 1 + way % 2, count;
            MPI_Request request;
            MPI_Status status;
            memset(data, rank, sizeof data);
            if (rank == 1) {
                MPI_Barrier(WORLD);
                MPI_Send(data, bytes, MPI_CHAR, 0, 5, WORLD);
                continue;
            }
            if (way < 2) MPI_Barrier(WORLD), MPI_Probe(1, 5, WORLD, IGNORE);
            MPI_Irecv(data, room, step == 1 ? MPI_CHAR : spaced, 1, 5, WORLD, &request);
            if (way >= 2) MPI_Barrier(WORLD);
            CHECK(MPI_Waitall(1, &request, &status) == MPI_ERR_IN_STATUS);
            CHECK(fails(status.MPI_ERROR, MPI_ERR_TRUNCATE, "rank 1 sent"));
            MPI_Get_count(&status, MPI_CHAR, &count);
            CHECK(count == room);
            for (int i = 0; i < 2 * bytes; i++) CHECK(data[i] == (i % step == 0 && i / step < room));
        }
}

static void still_usable(void) {
    int one = 1, sum = 0;
    CHECK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS && sum == size);
}

/* Rank 1 disagrees. It must hear of it, and nobody may get wrong data without an error. */
static void disagreement(void) {
    static int data[300000], result[300000];
    int odd = rank == 1;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    still_usable();
    for (int count = 3; count <= 300000; count *= 10) {
        data[count - 1] = rank;
        int code = MPI_Bcast(data, count - odd, MPI_INT, 0, WORLD);
        CHECK(odd ? fails(code, MPI_ERR_TRUNCATE, "rank 0") && data[count - 1] == 1 : code || data[count - 1] == 0);
        still_usable();
        CHECK(MPI_Allreduce(data, result, count, MPI_INT, odd ? MPI_MAX : MPI_SUM, WORLD) != MPI_SUCCESS);
        still_usable();
        CHECK(MPI_Allreduce(data, result, count - odd, MPI_INT, MPI_SUM, WORLD) != MPI_SUCCESS);
        still_usable();
    }
}

static void fatal(void) {
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 9, 0, WORLD);
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    (void)argc;
    struct scenario all[] = {SCENARIO(arguments), SCENARIO(truncation), SCENARIO(disagreement), SCENARIO(fatal)};
    return run_scenario(argv, MPI_THREAD_SINGLE, all);
}
