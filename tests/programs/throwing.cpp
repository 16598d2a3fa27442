// An error handler that throws through the library.

#include <mpi.h>

#include <cstdio>

static void hurl(MPI_Comm *, int *code, ...) {
    throw *code;
}

template <typename Call> static void report(Call call) {
    try {
        call();
    } catch (int code) {
        MPI_Error_class(code, &code);
        std::printf("caught %s\n", code == MPI_ERR_RANK ? "rank" : code == MPI_ERR_IO ? "io" : "another");
    }
}

int main() {
    MPI_Errhandler handler;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_errhandler(hurl, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    report([] { MPI_Send(nullptr, 0, MPI_INT, 99, 0, MPI_COMM_WORLD); });
    report([] { MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_IO); });
    return MPI_Finalize();
}
