/* Two ranks exchange `size` bytes that lie scattered in memory, as one derived type. */
#include "bench.h"
#include <stdlib.h>

typedef struct {
    int *at, length;
} Offsets;

static MPI_Datatype type;
/* The words that `type` covers, and the first of them in each cache line. */
static Offsets every_word, every_line;

static void begin_layout(int size)
{
    every_word = (Offsets){malloc(words(size) * sizeof(int)), 0};
    every_line = (Offsets){malloc(words(size) * sizeof(int)), 0};
}

static void cover(int first, int count)
{
    for (int word = first; word < first + count; word++) {
        int lines = every_line.length;
        if (lines == 0 || every_line.at[lines - 1] / LINE_WORDS != word / LINE_WORDS)
            every_line.at[every_line.length++] = word;
        every_word.at[every_word.length++] = word;
    }
}

static void end_layout(void)
{
    MPI_Type_free(&type);
    free(every_word.at);
    free(every_line.at);
}

/* One column of a grid that is 16 cells and two ghost cells wide. */
static void column(int size)
{
    enum { PITCH = 18 };
    begin_layout(size);
    for (int row = 0; row < words(size); row++)
        cover(row * PITCH, 1);
    MPI_Type_vector(words(size), 1, PITCH, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
}

/* The inside of one face of a three-dimensional block: rows of 32 cells. */
static void face(int size)
{
    enum { ROW = 32, PITCH = ROW + 2, ROWS = 6 };
    int planes = words(size) / ROW;
    begin_layout(size);
    for (int plane = 0; plane < planes; plane++)
        cover((plane * ROWS + 1) * PITCH + 1, ROW);
    MPI_Type_create_subarray(3, (int[]){planes, ROWS, PITCH}, (int[]){planes, 1, ROW},
                             (int[]){0, 1, 1}, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
}

/* Runs of 1 to 8 words with gaps of 1 to 8, as on the border of an unstructured mesh. */
static void indexed(int size)
{
    int *lengths = malloc(words(size) * sizeof(int)), *starts = malloc(words(size) * sizeof(int));
    int blocks = 0, next = 0;
    unsigned seed = 1;
    begin_layout(size);
    for (int left = words(size); left > 0; left -= lengths[blocks++]) {
        int length = 1 + rand_r(&seed) % 8;
        starts[blocks] = next;
        lengths[blocks] = length < left ? length : left;
        cover(next, lengths[blocks]);
        next += length + 1 + rand_r(&seed) % 8;
    }
    MPI_Type_indexed(blocks, lengths, starts, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    free(lengths);
    free(starts);
}

/* The position and the identity of each particle in an array of structures. */
static void particles(int size)
{
    typedef struct {
        double position[3], velocity[3];
        int64_t identity;
        double mass;
    } Particle;
    int count = words(size) / 4;
    begin_layout(size);
    for (int i = 0; i < count; i++) {
        cover(words(i * sizeof(Particle) + offsetof(Particle, position)), 3);
        cover(words(i * sizeof(Particle) + offsetof(Particle, identity)), 1);
    }
    MPI_Datatype fields, particle;
    MPI_Aint offsets[] = {offsetof(Particle, position), offsetof(Particle, identity)};
    MPI_Type_create_struct(2, (int[]){3, 1}, offsets, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT64_T},
                           &fields);
    MPI_Type_create_resized(fields, 0, sizeof(Particle), &particle);
    MPI_Type_contiguous(count, particle, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&fields);
    MPI_Type_free(&particle);
}

static int exchange(int size)
{
    (void) size;
    Offsets touched = thorough ? every_word : every_line;
    int partner = 1 - rank;
    double sent = stamp(rank, partner), received = stamp(partner, rank);
    for (int i = 0; i < touched.length; i++)
        outgoing[touched.at[i]] = sent + i;
    MPI_Sendrecv(outgoing, 1, type, partner, 0, incoming, 1, type, partner, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    uint64_t difference = 0;
    for (int i = 0; i < touched.length; i++)
        difference |= bits(incoming[touched.at[i]]) ^ bits(received + i);
    wrong |= difference != 0;
    return 1;
}

const Kernel datatype_kernels[] = {
    {"column", exchange, column, end_layout},
    {"face", exchange, face, end_layout},
    {"indexed", exchange, indexed, end_layout},
    {"particles", exchange, particles, end_layout},
    {0},
};
