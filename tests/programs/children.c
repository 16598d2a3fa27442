/* Usage: children COMMAND. Each rank runs the command in three ways, and the job goes on. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

/* Python's os.environ is such a copy, made before MPI_Init. */
static char **copy_environment(void) {
    int count = 0;
    while (environ[count]) count++;
    char **copy = calloc(count + 1, sizeof *copy);
    while (count--) copy[count] = strdup(environ[count]);
    return copy;
}

int main(int argc, char **argv) {
    char **before = copy_environment();
    int status, failed, any;
    MPI_Init(&argc, &argv);
    failed = system(argv[1]);
    if (fork() == 0) {
        execle("/bin/sh", "sh", "-c", argv[1], NULL, before);
        _exit(127);
    }
    wait(&status);
    failed |= status;
    if (fork() == 0) exit(0);
    wait(&status);
    failed |= status;
    MPI_Allreduce(&failed, &any, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    MPI_Finalize();
    return any;
}
