/* Loads the MPI library that argv[1] names with RTLD_LOCAL, and calls it only through dlsym. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 3;
    }
    int ranks = 1;
    CALL(MPI_Init, &argc, &argv);
    CALL(MPI_Allreduce, MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d ranks\n", ranks);
    CALL(MPI_Finalize);
    return dlclose(library);
}
