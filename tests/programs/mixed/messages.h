/* Every way to send and to receive, from each rank to each other. */

#define DATA(memory) memory, array.count, array.handle

static void send_every_way(MPI_Comm comm, struct array array, int to, int seed) {
    char *data = filled(array, 1, seed, 0);
    int room, position = 0;
    MPI_Request request;
    MPI_Send(DATA(data), to, 0, comm);
    MPI_Ssend(DATA(data), to, 1, comm);
    MPI_Bsend(DATA(data), to, 2, comm);
    MPI_Send_init(DATA(data), to, 3, comm, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);

    MPI_Psend_init(data, array.count, 1, array.handle, to, 4, comm, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Pready_range(2, array.count - 1, request);
    MPI_Pready(0, request);
    MPI_Pready(1, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);

    MPI_Pack_size(array.count, array.handle, comm, &room);
    char *packed = malloc(room);
    MPI_Pack(DATA(data), packed, room, &position, comm);
    MPI_Send(packed, position, MPI_PACKED, to, 5, comm);
    MPI_Send(packed, position, MPI_PACKED, to, 6, comm);
    MPI_Send(DATA(data), to, 7, comm);
    MPI_Send(DATA(data), to, 8, comm);
    MPI_Sendrecv_replace(DATA(data), to, 9, to, 9, comm, MPI_STATUS_IGNORE);
    expect("a reply", data, array, 1, ~seed, 0);
    free(packed), free(data);
}

static void check_counts(MPI_Status *status, struct array array) {
    int count, per_item = (array.lead > 0) + 1 + is_pair(array.type);
    CHECK(MPI_Get_count(status, array.handle, &count) == MPI_SUCCESS && count == array.count);
    CHECK(MPI_Get_elements(status, array.handle, &count) == MPI_SUCCESS && count == array.count * per_item);
}

static void receive_packed(MPI_Comm comm, struct array array, char *data, int from, int tag) {
    int bytes, position = 0;
    MPI_Status status;
    MPI_Probe(from, tag, comm, &status);
    MPI_Get_count(&status, MPI_PACKED, &bytes);
    char *packed = malloc(bytes);
    MPI_Recv(packed, bytes, MPI_PACKED, from, tag, comm, &status);
    MPI_Unpack(packed, bytes, &position, DATA(data), comm);
    CHECK(position == bytes);
    free(packed);
}

static void receive_every_way(MPI_Comm comm, struct array array, int from, int seed) {
    char *data = blank(array, 1);
    MPI_Status status;
    MPI_Request request;
    MPI_Message message;
    MPI_Probe(from, 0, comm, &status);
    check_counts(&status, array);
    MPI_Recv(DATA(data), from, 0, comm, &status);
    expect("a probed receive", data, array, 1, seed, 0);
    MPI_Irecv(DATA(data), from, MPI_ANY_TAG, comm, &request);
    MPI_Wait(&request, &status);
    check_counts(&status, array);
    expect("a synchronous send", data, array, 1, seed, 0);
    MPI_Mprobe(from, 2, comm, &message, &status);
    MPI_Mrecv(DATA(data), &message, &status);
    expect("a buffered send", data, array, 1, seed, 0);

    MPI_Request persistent[2];
    MPI_Recv_init(DATA(data), from, 3, comm, &persistent[0]);
    MPI_Precv_init(data, 1, array.count, array.handle, from, 4, comm, MPI_INFO_NULL, &persistent[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&persistent[i]);
        MPI_Wait(&persistent[i], &status);
        MPI_Request_free(&persistent[i]);
        expect(i ? "a partitioned send" : "a persistent send", data, array, 1, seed, 0);
    }

    MPI_Recv(DATA(data), from, 5, comm, &status);
    expect("a packed send", data, array, 1, seed, 0);
    for (int tag = 6; tag <= 7; tag++) {
        receive_packed(comm, array, data, from, tag);
        expect("a packed receive", data, array, 1, seed, 0);
    }

    struct array fewer = array;
    fewer.count--, fewer.bytes -= array.extent;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(fails(MPI_Recv(data, fewer.count, array.handle, from, 8, comm, &status), MPI_ERR_TRUNCATE, "room"));
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    compare("a truncated receive", data, fill(blank(array, 1), fewer, seed), array, 1);

    MPI_Sendrecv_replace(DATA(fill(data, array, ~seed)), from, 9, from, 9, comm, &status);
    expect("a replacing receive", data, array, 1, seed, 0);
    free(data);
}

static void exchange_every_way(MPI_Comm comm, struct array array) {
    struct place place = place_in(comm);
    for (int peer = 0; peer < place.peers; peer++) {
        if (peer == place.me) continue;
        if (peer > place.me) send_every_way(comm, array, peer, place.me);
        receive_every_way(comm, array, peer, peer);
        if (peer < place.me) send_every_way(comm, array, peer, place.me);
    }
}

static void messages_on(MPI_Comm comm) {
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    each_array(comm, exchange_every_way);
    MPI_Comm_detach_buffer(comm, &(void *){0}, &(int){0});
}
