/* Ranks that may each be built for another binary interface use every kind of object together. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    assert(*type == MPI_INT);
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

int main(int argc, char **argv)
{
    int rank, size, length, flag;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;

    int key, *kept;
    MPI_Comm node, ring;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(node, key, &size);
    MPI_Comm_dup(node, &ring);
    MPI_Comm_get_attr(ring, key, &kept, &flag);
    assert(flag && kept == &size);

#ifdef OPEN_MPI
    MPI_Comm host;
    MPI_Comm_split_type(MPI_COMM_SELF, OMPI_COMM_TYPE_HOST, 0, MPI_INFO_NULL, &host);
    assert(host != MPI_COMM_NULL);
#endif

    int value = rank, sum = rank;
    MPI_Status status;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, right, 5, MPI_ANY_SOURCE, MPI_ANY_TAG, ring, &status);
    assert(value == left && status.MPI_SOURCE == left && status.MPI_TAG == 5);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, ring);
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce(&rank, &value, 1, MPI_INT, op, ring);
    assert(sum == size * (size - 1) / 2 && value == sum);

    MPI_Win window;
    MPI_Win_create(&sum, sizeof sum, 1, MPI_INFO_NULL, ring, &window);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Accumulate(&rank, 1, MPI_INT, right, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_free(&window);
    assert(sum == value + left && window == MPI_WIN_NULL);

    MPI_File file;
    char name[4096];
    snprintf(name, sizeof name, "%s.data", argv[0]);
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, ring);
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    assert(MPI_File_open(ring, name, mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_write_at_all(file, rank * sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Barrier(ring);
    MPI_File_read_at_all(file, left * sizeof rank, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
    assert(value == left && MPI_File_close(&file) == MPI_SUCCESS);

    char text[MPI_MAX_ERROR_STRING], library[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
    int code = MPI_Send(&rank, 1, (MPI_Datatype)0x1230, right, 0, ring), class;
    MPI_Error_class(code, &class);
    MPI_Error_string(code, text, &length);
    assert(class == MPI_ERR_TYPE && strstr(text, "0x1230"));

    int version, subversion;
    MPI_Get_version(&version, &subversion);
    MPI_Get_library_version(library, &length);
    printf("%d.%d on %s\n", version, subversion, library);
    return MPI_Finalize();
}
