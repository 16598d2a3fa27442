// Usage: nvshmem unique-id|pmi|plug-in LIBRARY_DIRECTORY. Starts NVSHMEM in that way, and passes a
// number round. It is linked to no MPI. NVSHMEM's own plug-in is linked to Open MPI's library.
#include <dlfcn.h>
#include <mpi.h>
#include <nvshmem.h>
#include <nvshmemx.h>

#include <cassert>
#include <string>

static void *mpi;
#define CALL(name, ...) assert(((decltype(name) *)dlsym(mpi, #name))(__VA_ARGS__) == MPI_SUCCESS)

static void load(std::string path) {
    assert((mpi = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL)));
    CALL(MPI_Init, nullptr, nullptr);
}

int main(int argc, char **argv) {
    std::string way = argv[1], directory = argv[2];
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    int devices, rank, size, received;
    cudaGetDeviceCount(&devices);
    cudaSetDevice(atoi(getenv("MPI_LOCALRANKID")) % devices);
    if (way == "plug-in") {
        load(directory + "/libmpi.so.40");
        void *world = dlsym(mpi, "ompi_mpi_comm_world");
        attributes.mpi_comm = &world;
        assert(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attributes) == 0);
    } else if (way == "unique-id") {
        load(directory + "/libmpi.so.12");
        CALL(MPI_Comm_rank, MPI_COMM_WORLD, &rank);
        CALL(MPI_Comm_size, MPI_COMM_WORLD, &size);
        if (rank == 0) nvshmemx_get_uniqueid(&id);
        CALL(MPI_Bcast, &id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
        nvshmemx_set_attr_uniqueid_args(rank, size, &id, &attributes);
        assert(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes) == 0);
    } else {
        nvshmem_init();
    }
    rank = nvshmem_my_pe(), size = nvshmem_n_pes();
    int *number = (int *)nvshmem_malloc(sizeof(int));
    nvshmem_int_p(number, rank + 1, (rank + 1) % size);
    nvshmem_barrier_all();
    cudaMemcpy(&received, number, sizeof(int), cudaMemcpyDeviceToHost);
    assert(size == atoi(getenv("MPI_LOCALNRANKS")) && received == (rank + size - 1) % size + 1);
    nvshmem_finalize();
    if (mpi) CALL(MPI_Finalize);
}
