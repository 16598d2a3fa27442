/* The ranks write `size` bytes each to one file with a collective call. The file stays in the page
   cache, so the time is the library's and the kernel's, not a disk's. */
#include "bench.h"
#include <stdio.h>
#include <unistd.h>

static MPI_File file;

/* The ranks take turns in the file, `block_bytes` each. */
static void open_in_blocks(int size, int block_bytes)
{
    char name[64];
    int process = getpid();
    MPI_Bcast(&process, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(name, sizeof name, P_tmpdir "/cohort-bench-%d", process);
    wrong |= MPI_File_open(MPI_COMM_WORLD, name,
                           MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                           MPI_INFO_NULL, &file) != MPI_SUCCESS;
    int block = words(block_bytes), rows = words(size) / block;
    MPI_Datatype columns;
    MPI_Type_create_subarray(2, (int[]){rows, block * ranks}, (int[]){rows, block},
                             (int[]){0, block * rank}, MPI_ORDER_C, MPI_DOUBLE, &columns);
    MPI_Type_commit(&columns);
    MPI_File_set_view(file, 0, MPI_DOUBLE, columns, "native", MPI_INFO_NULL);
    MPI_Type_free(&columns);
}

static void slabs(int size) { open_in_blocks(size, size); }
static void rows(int size) { open_in_blocks(size, 1024); }
static void cells(int size) { open_in_blocks(size, sizeof(double)); }
static void close_file(void) { MPI_File_close(&file); }

static int write_all(int size)
{
    fill(outgoing, words(size), stamp(rank, rank));
    wrong |= MPI_File_write_at_all(file, 0, outgoing, words(size), MPI_DOUBLE, MPI_STATUS_IGNORE) !=
             MPI_SUCCESS;
    if (thorough) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_File_read_at(file, 0, incoming, words(size), MPI_DOUBLE, MPI_STATUS_IGNORE);
        expect(incoming, words(size), stamp(rank, rank));
    }
    return 1;
}

const Kernel file_kernels[] = {
    {"write_slabs", write_all, slabs, close_file},
    {"write_rows", write_all, rows, close_file},
    {"write_cells", write_all, cells, close_file},
    {0},
};
