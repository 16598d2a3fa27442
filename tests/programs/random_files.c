/* Random views, representations and forms of call, against a model of the file's bytes. */

#include <fcntl.h>
#include <unistd.h>

#include "trial.h"

enum { MOST_CELLS = 1 << 16, MOST_BYTES = 1 << 23, HOLE = -1, UNTOUCHED = 0x55 };

/* A cell is an etype. Its value fits the file's bytes, which hold it with the lowest byte first or last. */
static const struct cell {
    const char *datarep;
    MPI_Datatype type;
    int in_memory, in_file, lowest_last;
} cells[] = {
    {"native", MPI_BYTE, 1, 1, 0},
    {"native", MPI_INT, 4, 4, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__},
    {"internal", MPI_LONG, 8, 8, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__},
    {"external32", MPI_LONG, 8, 4, 1},
    {"external32", MPI_INT64_T, 8, 8, 1},
    {"three bytes", MPI_LONG, 8, 3, 1},
};
static struct cell cell;

/* Who sees each cell of one copy of the filetypes, and how far apart the cells lie in memory. */
static int owner[MOST_CELLS], period, spacing;
static unsigned char model[MOST_BYTES], actual[MOST_BYTES];
static char memory[MOST_BYTES];
static int rank, ranks;

static void encode(unsigned char *bytes, long value) {
    for (int i = 0; i < cell.in_file; i++) bytes[cell.lowest_last ? cell.in_file - 1 - i : i] = value >> 8 * i;
}

static long decode(const unsigned char *bytes) {
    unsigned long value = 0;
    for (int i = 0; i < cell.in_file; i++) value = value << 8 | bytes[cell.lowest_last ? i : cell.in_file - 1 - i];
    return value;
}

static long value_of(int who, int index) { return mix(who, index, 5) >> (65 - 8 * cell.in_file); }

static void store(long index, long value) {
    void *place = memory + index * spacing * cell.in_memory;
    if (cell.in_memory == 1) *(char *)place = value;
    if (cell.in_memory == 4) *(int *)place = value;
    if (cell.in_memory == 8) *(long *)place = value;
}

static long load(const char *buffer, long index) {
    const void *place = buffer + index * spacing * cell.in_memory;
    return cell.in_memory == 1 ? *(char *)place : cell.in_memory == 4 ? *(int *)place : *(long *)place;
}

static int to_file(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    (void)type, (void)state;
    for (int i = 0; i < count; i++) encode((unsigned char *)file + 3 * i, load(user, position + i));
    return MPI_SUCCESS;
}

static int from_file(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    (void)type, (void)state;
    for (int i = 0; i < count; i++) ((long *)user)[(position + i) * spacing] = decode((unsigned char *)file + 3 * i);
    return MPI_SUCCESS;
}

static int extent_in_file(MPI_Datatype type, MPI_Aint *extent, void *state) {
    (void)state;
    *extent = 3;
    return type != MPI_LONG;
}

static void set_up(void) {
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Register_datarep("three bytes", from_file, to_file, extent_in_file, NULL);
}

static MPI_Datatype resized(MPI_Datatype type, MPI_Aint extent) {
    MPI_Datatype result;
    MPI_Type_create_resized(type, 0, extent, &result);
    MPI_Type_free(&type);
    return result;
}

/* Blocks of random lengths and owners, listed in cells or in the file's bytes. */
static MPI_Datatype irregular(void) {
    static int lengths[MOST_CELLS], starts[MOST_CELLS];
    static MPI_Aint offsets[MOST_CELLS];
    int blocks = 0, longest = 1 + draw_size(9), holes = draw(2);
    period = 1 + draw_size(13);
    for (int at = 0, length; at < period; at += length) {
        int who = draw(ranks + holes) - holes;
        length = 1 + draw(longest < period - at ? longest : period - at);
        for (int i = 0; i < length; i++) owner[at + i] = who;
        if (who == rank) lengths[blocks] = length, starts[blocks] = at, offsets[blocks++] = at * cell.in_file;
    }
    MPI_Datatype type;
    if (draw(2)) MPI_Type_indexed(blocks, lengths, starts, cell.type, &type);
    else MPI_Type_create_hindexed(blocks, lengths, offsets, cell.type, &type);
    return resized(type, period * cell.in_file);
}

/* Each rank has some columns of a matrix, and the last few may be nobody's. */
static MPI_Datatype columns(void) {
    int width = 1 + draw_size(5), rows = 1 + draw_size(7), pitch = ranks * width + draw(2) * draw(9);
    period = rows * pitch;
    for (int at = 0; at < period; at++) owner[at] = at % pitch < ranks * width ? at % pitch / width : HOLE;
    MPI_Datatype type, vector;
    switch (draw(3)) {
    case 0:
        MPI_Type_create_subarray(2, (int[]){rows, pitch}, (int[]){rows, width}, (int[]){0, rank * width},
                                 MPI_ORDER_C, cell.type, &type);
        return type;
    case 1:
        MPI_Type_create_subarray_c(2, (MPI_Count[]){pitch, rows}, (MPI_Count[]){width, rows},
                                   (MPI_Count[]){rank * width, 0}, MPI_ORDER_FORTRAN, cell.type, &type);
        return type;
    default:
        MPI_Type_vector(rows, width, pitch, cell.type, &vector);
        MPI_Type_create_struct(1, (int[]){1}, (MPI_Aint[]){rank * width * cell.in_file}, &vector, &type);
        MPI_Type_free(&vector);
        return resized(type, period * cell.in_file);
    }
}

static MPI_Datatype cyclic(void) {
    int block = 1 + draw_size(10);
    period = 1 + draw_size(15);
    for (int at = 0; at < period; at++) owner[at] = at / block % ranks;
    MPI_Datatype type;
    MPI_Type_create_darray(ranks, rank, 1, &period, (int[]){MPI_DISTRIBUTE_CYCLIC}, &block, &ranks, MPI_ORDER_C,
                           cell.type, &type);
    return type;
}

/* Lists the first `limit` cells of the file that `who` sees, and returns how many there are. */
static int visible(int who, int limit, int *found) {
    int count = 0;
    for (int at = 0; at < limit; at++)
        if (owner[at % period] == who) found[count++] = at;
    return count;
}

/* Moves `count` cells at `offset` in a random form of the call, and returns how many it moved. */
#define TRANSFER(verb)                                                                               \
    static int verb##_somehow(MPI_File file, MPI_Offset offset, int count) {                         \
        MPI_Datatype type, one;                                                                      \
        MPI_Request request = MPI_REQUEST_NULL;                                                      \
        MPI_Status status;                                                                           \
        MPI_Type_dup(cell.type, &one);                                                               \
        type = resized(one, spacing * cell.in_memory);                                               \
        MPI_Type_commit(&type);                                                                      \
        MPI_File_seek(file, offset, MPI_SEEK_SET);                                                   \
        switch (draw(8)) {                                                                           \
        case 0: MPI_File_##verb##_at(file, offset, memory, count, type, &status); break;             \
        case 1: MPI_File_i##verb(file, memory, count, type, &request); break;                        \
        case 2: MPI_File_##verb##_all_c(file, memory, count, type, &status); break;                  \
        case 3: MPI_File_i##verb##_all(file, memory, count, type, &request); break;                  \
        case 4: MPI_File_i##verb##_at_all(file, offset, memory, count, type, &request); break;       \
        case 5:                                                                                      \
            MPI_File_##verb##_all_begin(file, memory, count, type);                                  \
            MPI_File_##verb##_all_end(file, memory, &status);                                        \
            break;                                                                                   \
        default: MPI_File_##verb##_at_all(file, offset, memory, count, type, &status);               \
        }                                                                                            \
        MPI_Type_free(&type);                                                                        \
        if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);                                \
        MPI_Get_count(&status, cell.type, &count);                                                   \
        return count;                                                                                \
    }
TRANSFER(write)
TRANSFER(read)

static MPI_File open_with_view(MPI_Comm comm, const char *name, int displacement) {
    MPI_Datatype (*const shapes[])(void) = {irregular, columns, cyclic};
    MPI_Datatype filetype = shapes[draw(3)]();
    MPI_File file;
    MPI_Info info;
    char chunk[16];
    sprintf(chunk, "%d", 4096 + draw_size(18));
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", chunk);
    MPI_File_open(comm, name, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info, &file);
    MPI_Type_commit(&filetype);
    MPI_File_set_view(file, displacement, cell.type, filetype, cell.datarep, MPI_INFO_NULL);
    MPI_File_set_atomicity(file, draw(10) == 0);
    MPI_Type_free(&filetype);
    MPI_Info_free(&info);
    return file;
}

static void one_trial(void) {
    static int found[2 * MOST_CELLS];
    MPI_Comm comm = on.inter ? MPI_COMM_WORLD : on.comm;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    cell = cells[draw(sizeof cells / sizeof *cells)], spacing = 1 + draw(2);
    int displacement = draw_size(13), limit = draw(2) ? draw_size(16) : draw(MOST_CELLS), first;
    int old_cells = draw(limit + 2), size = displacement + old_cells * cell.in_file;

    char name[32];
    MPI_Comm_rank(MPI_COMM_WORLD, &first);
    MPI_Bcast(&first, 1, MPI_INT, 0, comm);
    sprintf(name, "file-%d", first);
    memset(model, 0, displacement + (limit + 2) * cell.in_file);
    memset(model, 'd', displacement);
    for (int at = 0; at < old_cells; at++) encode(model + displacement + at * cell.in_file, value_of(HOLE, at));
    int descriptor = rank == 0 ? open(name, O_CREAT | O_EXCL | O_RDWR, 0600) : -1;
    require(rank > 0 || write(descriptor, model, size) == size, "filling", name, size);
    MPI_File file = open_with_view(comm, name, displacement);

    int offset = 0, count = 0, whole = draw(2);
    for (int who = 0; who < ranks; who++) {
        int seen = visible(who, limit, found), from = whole ? 0 : draw(seen + 1);
        int to = whole ? seen : from + draw(seen - from + 1);
        for (int i = from; i < to; i++) {
            int at = displacement + found[i] * cell.in_file;
            encode(model + at, value_of(who, i));
            if (size < at + cell.in_file) size = at + cell.in_file;
            if (who == rank) store(i - from, value_of(who, i));
        }
        if (who == rank) offset = from, count = to - from;
    }
    require(write_somehow(file, offset, count) == count, "the count of a write", cell.datarep, count);
    MPI_Barrier(comm);
    if (rank == 0) {
        int equal = pread(descriptor, actual, MOST_BYTES, 0) == size && memcmp(actual, model, size) == 0;
        require(equal, "a write", cell.datarep, size);
        close(descriptor);
    }

    int seen = visible(rank, limit + draw(limit + 1), found), there = 0;
    while (there < seen && displacement + found[there] * cell.in_file < size) there++;
    offset = mix(rank, 6, 7) % (there / 4 + 1), count = seen - offset;
    MPI_Offset end, byte;
    if (there < seen) {
        MPI_File_seek(file, 0, MPI_SEEK_END);
        MPI_File_get_position(file, &end);
        MPI_File_get_byte_offset(file, end, &byte);
        require(end == there && byte == displacement + found[there] * cell.in_file, "a seek", cell.datarep, size);
    }
    long room = (count + 1L) * spacing * cell.in_memory;
    memset(memory, UNTOUCHED, room);
    for (int i = offset; i < there; i++) store(i - offset, decode(model + displacement + found[i] * cell.in_file));
    memcpy(actual, memory, room);
    memset(memory, UNTOUCHED, room);
    require(read_somehow(file, offset, count) == there - offset, "the count of a read", cell.datarep, count);
    require(memcmp(actual, memory, room) == 0, "a read", cell.datarep, count);
    MPI_File_close(&file);
}

int main(int argc, char **argv) { return run_trials(argc, argv, set_up, one_trial); }
