/* Every collective and constructor among many ranks, which must not need many connections each. */

#include "expect.h"

#define WORLD MPI_COMM_WORLD

enum { LONG = 100000 };

static int *numbers(int count, int first, int step) {
    int *data = malloc(count * sizeof(int));
    for (int i = 0; i < count; i++) data[i] = first + i * step;
    return data;
}

static int are(int *data, int count, int first, int step) {
    while (count > 0 && data[count - 1] == first + (count - 1) * step) count--;
    return count == 0;
}

static void reductions(int count, int root) {
    int *own = numbers(count, rank, 1), *sum = numbers(count, 0, 0), total = size * (size - 1) / 2;
    MPI_Allreduce(own, sum, count, MPI_INT, MPI_SUM, WORLD);
    CHECK(are(sum, count, total, size));
    MPI_Reduce(own, sum, count, MPI_INT, MPI_MAX, root, WORLD);
    CHECK(rank != root || are(sum, count, size - 1, 1));
    MPI_Reduce_scatter_block(own, sum, count / size, MPI_INT, MPI_SUM, WORLD);
    CHECK(are(sum, count / size, total + rank * (count / size) * size, size));
    MPI_Scan(own, sum, count, MPI_INT, MPI_MAX, WORLD);
    CHECK(are(sum, count, rank, 1));
    MPI_Bcast(own, count, MPI_INT, root, WORLD);
    CHECK(are(own, count, root, 1));
    free(own), free(sum);
}

static void movements(int root) {
    int *each = numbers(size, rank * size, 1), *all = numbers(size, 0, 0), one;
    int *ones = numbers(size, 1, 0), *backwards = numbers(size, size - 1, -1);
    MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, root, WORLD);
    CHECK(rank != root || are(all, size, 0, 1));
    MPI_Gatherv(&rank, 1, MPI_INT, all, ones, backwards, MPI_INT, root, WORLD);
    CHECK(rank != root || are(all, size, size - 1, -1));
    MPI_Scatter(each, 1, MPI_INT, &one, 1, MPI_INT, root, WORLD);
    CHECK(one == root * size + rank);
    MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    CHECK(are(all, size, 0, 1));
    MPI_Alltoall(each, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    CHECK(are(all, size, rank, size));
    MPI_Alltoallv(each, ones, backwards, MPI_INT, all, ones, backwards, MPI_INT, WORLD);
    CHECK(are(all, size, size * size - 1 - rank, -size));
    free(each), free(all), free(ones), free(backwards);
}

static void constructors(void) {
    int side = rank >= size / 2, others, *all = numbers(size, 0, 0), opposite = size - 1 - rank, in, out, weighted;
    MPI_Comm half, inter, made;
    MPI_Group group;
    MPI_Comm_split(WORLD, side, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, side ? 0 : size / 2, 1, &inter);
    MPI_Comm_remote_size(inter, &others);
    MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, inter);
    CHECK(are(all, others, side ? 0 : size / 2, 1));
    MPI_Comm_group(WORLD, &group);
    MPI_Comm_create_group(WORLD, group, 2, &made);
    MPI_Barrier(made);
    MPI_Dist_graph_create(WORLD, 1, &rank, (int[]){1}, &opposite, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &made);
    MPI_Dist_graph_neighbors_count(made, &in, &out, &weighted);
    CHECK(in == 1 && out == 1);
    free(all);
}

/* The argument is how many descriptors a rank may open. */
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    int before = open_descriptors(), most;
    for (int root = 0; root < size; root += size / 3 + 1) {
        reductions(root ? size : LONG, root);
        movements(root);
    }
    constructors();
    int opened = open_descriptors() - before;
    MPI_Allreduce(&opened, &most, 1, MPI_INT, MPI_MAX, WORLD);
    if (rank == 0) printf("%d ranks: at most %d connections each\n", size, most);
    CHECK(most <= atoi(argv[1]));
    return MPI_Finalize();
}
