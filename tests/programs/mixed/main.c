/* Scenarios for ranks on unlike machines. They also hold where all are alike. */

/* Each builds on those before it. */
#include "data.h"
#include "numbers.h"
#include "messages.h"
#include "collectives.h"
#include "windows.h"
#include "devices.h"

/* What follows the scenario's name. */
static char **arguments;

static void messages(void) { messages_on(MPI_COMM_WORLD); }

static void collectives(void) {
    MPI_Comm ring;
    collectives_on(MPI_COMM_WORLD);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &(int){1}, 0, &ring);
    each_array(ring, trade_with_neighbours);
}

/* Ranks that may share memory are alike, and so among themselves convert nothing. */
static void sharing(void) {
    MPI_Comm shared;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
    struct array array = plain(&types[2], 1);
    char *data = filled(array, 1, 0, 0), packed[32];
    MPI_Pack(DATA(data), packed, sizeof packed, &(int){0}, shared);
    MPI_Bcast(packed, sizeof packed, MPI_BYTE, 0, shared);
    CHECK(memcmp(packed, data, sizeof packed) == 0);
}

static void use_both_groups(MPI_Comm inter, int is_high) {
    MPI_Comm merged;
    collectives_on(inter);
    MPI_Intercomm_merge(inter, is_high, &merged);
    messages_on(merged);
    MPI_Comm_disconnect(&merged);
    MPI_Comm_disconnect(&inter);
}

/* The arguments are the command of the children, which run the next scenario. */
static void spawn(void) {
    MPI_Comm children;
    MPI_Comm_spawn(arguments[0], arguments + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    use_both_groups(children, 0);
}

static void spawned(void) {
    MPI_Comm parents;
    MPI_Comm_get_parent(&parents);
    use_both_groups(parents, 1);
}

/* Each rank in turn accepts all the others. */
static void connect(void) {
    for (int server = 0; server < size; server++) {
        char port[MPI_MAX_PORT_NAME];
        MPI_Comm side, other;
        MPI_Comm_split(MPI_COMM_WORLD, rank == server, 0, &side);
        if (rank == server) MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Bcast(port, sizeof port, MPI_CHAR, server, MPI_COMM_WORLD);
        (rank == server ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, side, &other);
        collectives_on(other);
        MPI_Comm_disconnect(&other);
    }
}

/* Each rank writes external32 through the shared pointer, and reads what all have written. */
static void files(void) {
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(MPI_COMM_WORLD, "mixed.data", mode, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    EACH_TYPE(type) {
        if (type->member[0].external != type->member[0].size) continue;
        struct array array = plain(type, type < types + LONG_TYPES ? 5000 : 3);
        char *own = filled(array, 1, rank, 0), *room = blank(array, size);
        MPI_File_set_view(file, 0, type->handle, type->handle, "external32", MPI_INFO_NULL);
        MPI_File_write_ordered(file, DATA(own), MPI_STATUS_IGNORE);
        MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_sync(file);
        MPI_File_read_all(file, room, size * array.count, array.handle, MPI_STATUS_IGNORE);
        expect("a file", room, array, size, 0, 1);

        MPI_Offset end;
        MPI_File_write_shared(file, DATA(own), MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_File_get_position_shared(file, &end);
        CHECK(end == 2 * size * array.count);
        free(own), free(room);
    }
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    arguments = argv + 2;
    const struct scenario scenarios[] = {
        SCENARIO(messages), SCENARIO(collectives), SCENARIO(sharing), SCENARIO(spawn),
        SCENARIO(spawned),  SCENARIO(connect),     SCENARIO(files),   SCENARIO(windows),
        SCENARIO(external32), SCENARIO(long_double), SCENARIO(devices),
    };
    return run_scenario(argv, MPI_THREAD_SINGLE, scenarios);
}
