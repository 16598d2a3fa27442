/* What every program tells the driver. */
#pragma once
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static inline void print_library(void)
{
    Dl_info library;
    dladdr(dlsym(RTLD_DEFAULT, "MPI_Init"), &library);
    printf("library %s\n", library.dli_fname);
}

static inline _Noreturn void fail(const char *subject, const char *problem)
{
    fprintf(stderr, "%s: %s\n", subject, problem);
    MPI_Abort(MPI_COMM_WORLD, 1);
    __builtin_trap();
}
