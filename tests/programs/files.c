/* Files: pointers, modes, handlers, and what happens when the system refuses. */

#define _GNU_SOURCE
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "expect.h"

enum { NEW = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE };

static MPI_File file;
static MPI_Status status;

static int open_file(const char *name, int mode) {
    return MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file);
}

static MPI_Count moved(MPI_Datatype type) {
    MPI_Count count;
    MPI_Get_count_c(&status, type, &count);
    return count;
}

static MPI_Offset ask(int (*question)(MPI_File, MPI_Offset *)) {
    MPI_Offset answer;
    CHECK(question(file, &answer) == MPI_SUCCESS);
    return answer;
}

/* The ranks take turns, one int each. */
static void interleave(const char *datarep) {
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &type);
    MPI_Type_commit(&type);
    CHECK(MPI_File_set_view(file, rank * sizeof(int), MPI_INT, type, datarep, MPI_INFO_NULL) == MPI_SUCCESS);
    MPI_Type_free(&type);
}

static void shared_pointer(void) {
    enum { RECORDS = 500 };
    int records[8 * RECORDS], next[8] = {0};
    CHECK(open_file("log", NEW) == MPI_SUCCESS);
    MPI_File_set_view(file, 3, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    /* Rank 0 stays outside MPI until the others have written. */
    while (rank == 0 && access("written", F_OK) != 0) usleep(1000);
    for (int i = 0; i < RECORDS; i++) MPI_File_write_shared(file, (int[]){i * size + rank}, 1, MPI_INT, &status);
    if (rank == 1) fclose(fopen("written", "w"));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(ask(MPI_File_get_position_shared) == size * RECORDS && ask(MPI_File_get_position) == 0);
    MPI_File_read(file, records, 8 * RECORDS, MPI_INT, &status);
    CHECK(moved(MPI_INT) == size * RECORDS && ask(MPI_File_get_position) == size * RECORDS);
    for (int i = 0; i < size * RECORDS; i++) CHECK(records[i] / size == next[records[i] % size]++);

    MPI_File_seek_shared(file, -1, MPI_SEEK_END);
    MPI_File_write_ordered(file, (int[]){rank, rank, rank, rank}, rank, MPI_INT, &status);
    MPI_File_read_at(file, size * RECORDS - 1, records, 100, MPI_INT, &status);
    CHECK(moved(MPI_INT) == 6 && memcmp(records, (int[]){1, 2, 2, 3, 3, 3}, 6 * sizeof(int)) == 0);
    MPI_File_close(&file);
    if (rank == 0) unlink("written");
}

static void atomic_mode(void) {
    enum { COUNT = 300 };
    int values[COUNT] = {0};
    MPI_Datatype every_other;
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    open_file("contended", NEW);
    MPI_File_set_view(file, 0, MPI_INT, every_other, "native", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, 1);
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < COUNT; i++) values[i] = round * size + rank;
        MPI_File_write_at(file, 0, values, COUNT, MPI_INT, &status);
        MPI_File_read_at(file, 0, values, COUNT, MPI_INT, &status);
        for (int i = 0; i < COUNT; i++) CHECK(values[i] == values[0]);
    }
    MPI_File_close(&file);
}

/* Neighbours share pages. The file is cut short and grows again between the writes. */
static void rewritten_slabs(void) {
    enum { COUNT = 300001 };
    static int values[COUNT];
    int next = (rank + 1) % size;
    open_file("slabs", NEW);
    for (int round = 0; round < 6; round++) {
        if (round % 3 == 2) MPI_File_set_size(file, sizeof values * round / 3);
        for (int i = 0; i < COUNT; i++) values[i] = i * round + rank;
        CHECK(MPI_File_write_at_all(file, rank * sizeof values, values, COUNT, MPI_INT, &status) == MPI_SUCCESS);
        CHECK(moved(MPI_INT) == COUNT && ask(MPI_File_get_size) == size * sizeof values);
        MPI_File_read_at_all(file, next * sizeof values, values, COUNT, MPI_INT, &status);
        for (int i = 0; i < COUNT; i++) CHECK(values[i] == i * round + next);
    }
    MPI_File_close(&file);
}

static void modes_and_names(void) {
    char text[8] = "";
    CHECK(open_file("ufs:a:b", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY) == MPI_SUCCESS);
    CHECK(access("a:b", F_OK) == 0 && MPI_File_f2c(MPI_File_c2f(file)) == file);
    MPI_File_preallocate(file, 100);
    MPI_File_preallocate(file, 10);
    CHECK(ask(MPI_File_get_size) == 100);
    MPI_File_set_size(file, 3);
    CHECK(fails(MPI_File_read(file, text, 1, MPI_CHAR, &status), MPI_ERR_ACCESS, "only for writing"));
    MPI_File_close(&file);

    CHECK(fails(open_file("a:b", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR), MPI_ERR_FILE_EXISTS, ""));
    CHECK(file == MPI_FILE_NULL);
    open_file("a:b", MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL);
    CHECK(fails(MPI_File_write(file, "x", 1, MPI_CHAR, &status), MPI_ERR_UNSUPPORTED_OPERATION, "SEQUENTIAL"));
    MPI_File_write_ordered(file, &"abcd"[rank], 1, MPI_CHAR, &status);
    MPI_File_close(&file);

    open_file("a:b", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_read_at_all(file, 3, text, 7, MPI_CHAR, &status);
    CHECK(strcmp(text, "abcd") == 0 && moved(MPI_CHAR) == 4);
    CHECK(fails(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY, "only for reading"));
    CHECK(chdir("/") == 0 && MPI_File_close(&file) == MPI_SUCCESS);
    CHECK(fails(open_file("/", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, ""));
    CHECK(fails(MPI_File_delete("/missing", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, "/missing"));
}

static void one_rank_errs(void) {
    int last = rank == size - 1, values[4] = {0};
    const char *blame = last ? "" : "rank 3";
    MPI_Request request;
    CHECK(fails(open_file("file", last ? MPI_MODE_CREATE : NEW), MPI_ERR_AMODE, blame));
    CHECK(fails(open_file("file", last ? MPI_MODE_RDWR : NEW), MPI_ERR_NOT_SAME, "amode"));
    open_file("file", NEW);
    CHECK(fails(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME, "size"));
    CHECK(fails(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, last ? "odd" : "native", MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP, blame));
    CHECK(fails(MPI_File_write_all(file, values, last ? -1 : 1, MPI_INT, &status), MPI_ERR_COUNT, blame));
    CHECK(fails(MPI_File_write_ordered(file, last ? NULL : values, 1, MPI_INT, &status), MPI_ERR_BUFFER, blame));
    MPI_File_iread_at_all(file, last ? -1 : 0, values, 1, MPI_INT, &request);
    CHECK(fails(MPI_Wait(&request, &status), MPI_ERR_ARG, blame));
    CHECK(fails(MPI_File_write_at(file, INT64_MAX - 2, values, 4, MPI_INT, &status), MPI_ERR_ARG, "63 bits"));
    CHECK(fails(MPI_File_write_all_end(file, values, &status), MPI_ERR_IO, "no split collective"));
    CHECK(ask(MPI_File_get_size) == 0);
    interleave("external32");
    CHECK(fails(MPI_File_write_all(file, (long[]){1, 2, last ? 1L << 40 : 3}, 3, MPI_LONG, &status),
                MPI_ERR_CONVERSION, blame));
    CHECK(fails(MPI_File_write(file, values, 3, MPI_BYTE, &status), MPI_ERR_IO, "whole etypes"));
    CHECK(MPI_File_close(&file) == MPI_SUCCESS);
}

static void no_room(void) {
    enum { COUNT = 100000 };
    static int values[COUNT];
    MPI_Request request;
    CHECK(open_file("/dev/full", MPI_MODE_WRONLY) == MPI_SUCCESS);
    CHECK(fails(MPI_File_write(file, values, 1, MPI_INT, &status), MPI_ERR_NO_SPACE, "/dev/full"));
    CHECK(moved(MPI_INT) == 0);
    CHECK(fails(MPI_File_write_all(file, values, rank == 1, MPI_INT, &status), MPI_ERR_NO_SPACE, ""));
    interleave("native");
    MPI_File_iwrite_all(file, values, 10, MPI_INT, &request);
    CHECK(fails(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, ""));
    MPI_File_close(&file);

    /* The system takes all but the last byte. */
    open_file("limited", NEW);
    signal(SIGXFSZ, SIG_IGN);
    rlim_t limit = size * sizeof values - 1;
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}) == 0);
    CHECK(fails(MPI_File_write_at(file, limit - 3, values, 1, MPI_INT, &status), MPI_ERR_IO, "too large"));
    interleave("native");
    CHECK(fails(MPI_File_write_all(file, values, COUNT, MPI_INT, &status), MPI_ERR_IO, ""));
    CHECK(MPI_File_close(&file) == MPI_SUCCESS);
}

/* The buffer is one small block mapped over and over, and the file is endless. */
static void beyond_two_gib(void) {
    const size_t block = 8 << 20, bytes = (2L << 30) + block;
    int descriptor = memfd_create("block", 0);
    char *buffer = mmap(NULL, bytes + block, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(buffer != MAP_FAILED && ftruncate(descriptor, block) == 0);
    for (size_t at = 0; at < bytes; at += block)
        CHECK(mmap(buffer + at, block, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, descriptor, 0) != MAP_FAILED);
    buffer[bytes] = buffer[bytes + 1] = 1;
    open_file("/dev/zero", MPI_MODE_RDWR);
    MPI_File_read_all_c(file, buffer, bytes + 1, MPI_BYTE, &status);
    CHECK(moved(MPI_BYTE) == (MPI_Count)bytes + 1 && buffer[bytes] == 0 && buffer[bytes + 1] == 1);
    MPI_File_write(file, buffer, bytes / 8, MPI_DOUBLE, &status);
    CHECK(moved(MPI_BYTE) == (MPI_Count)bytes && ask(MPI_File_get_position) == 2 * (MPI_Offset)bytes + 1);
    MPI_File_close(&file);
}

static MPI_File blamed;

static void count_error(MPI_File culprit, int code, void *count) {
    blamed = culprit;
    *(int *)count += code != MPI_SUCCESS;
}

static void handlers(void) {
    static int errors;
    MPI_Errhandler handler, found;
    MPI_Offset bytes;
    MPI_File_get_errhandler(MPI_FILE_NULL, &found);
    CHECK(found == MPI_ERRORS_RETURN);
    MPIX_File_create_errhandler_x(count_error, NULL, &errors, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    CHECK(fails(open_file("missing", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, "") && errors == 1);
    open_file("file", NEW);
    MPI_File stale = file;
    CHECK(fails(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG, "before") && errors == 2 && blamed == file);
    MPI_File_close(&file);
    CHECK(fails(MPI_File_get_size(stale, &bytes), MPI_ERR_FILE, "no live file") && blamed == MPI_FILE_NULL);
}

/* A view's cost must not grow with the number of its runs. */
static void huge_view(void) {
    MPI_Datatype vector, etype, filetype;
    MPI_Offset displacement, byte;
    MPI_Aint extent;
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_Type_vector_c(1L << 50, 1, 3, MPI_LONG, &vector);
    MPI_Type_commit(&vector);
    open_file("file", NEW);
    CHECK(MPI_File_set_view(file, 5, MPI_LONG, vector, "external32", MPI_INFO_NULL) == MPI_SUCCESS);
    MPI_Type_free(&vector);
    MPI_File_get_byte_offset(file, 1L << 45, &byte);
    MPI_File_get_view(file, &displacement, &etype, &filetype, datarep);
    MPI_File_get_type_extent(file, filetype, &extent);
    CHECK(byte == 5 + (12L << 45) && extent == (12L << 50) - 8);
    CHECK(displacement == 5 && etype == MPI_LONG && strcmp(datarep, "external32") == 0);
    CHECK(MPI_Type_free(&filetype) == MPI_SUCCESS);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    (void)argc;
    return run_scenario(argv, MPI_THREAD_SINGLE,
                        (struct scenario[]){SCENARIO(shared_pointer), SCENARIO(atomic_mode), SCENARIO(modes_and_names),
                                            SCENARIO(one_rank_errs), SCENARIO(no_room), SCENARIO(beyond_two_gib),
                                            SCENARIO(handlers), SCENARIO(huge_view), SCENARIO(rewritten_slabs)});
}
