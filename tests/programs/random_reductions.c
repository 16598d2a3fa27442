/* Reductions against a serial reference that follows the documented tree, compared bit for bit. */

#include <float.h>
#include <math.h>

#include "trial.h"

enum op { MAX, MIN, SUM, PROD, LAND, LOR, LXOR, BAND, BOR, BXOR, MAXLOC, MINLOC, COMPOSE };
static MPI_Op ops[] = {MPI_MAX, MPI_MIN, MPI_SUM, MPI_PROD, MPI_LAND, MPI_LOR, MPI_LXOR,
                       MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MAXLOC, MPI_MINLOC, MPI_OP_NULL};
static enum op op;

/* Defines how a type's values are made from random bits `x`, combined, and compared. */
#define TYPE(name, T, make, combine, same)                                                      \
    static void make_##name(void *out, uint64_t x) { *(T *)out = make; }                        \
    static void combine_##name(void *left, const void *right) {                                 \
        T a = *(T *)left, b = *(const T *)right;                                                \
        *(T *)left = combine;                                                                   \
    }                                                                                           \
    static int same_##name(const void *left, const void *right) {                               \
        T a = *(const T *)left, b = *(const T *)right;                                          \
        return same;                                                                            \
    }                                                                                           \
    enum { size_##name = sizeof(T) };

#define ORDER(other) (op == MAX ? (a > b ? a : b) : op == MIN ? (a < b ? a : b) : other)
#define TOP(T) ((uint64_t)1 << (8 * sizeof(T) - 1))
#define INTEGER(name, T)                                                                        \
    TYPE(name, T, (T)((uint64_t[]){0, 1, -1, TOP(T), TOP(T) - 1, x >> 3, x >> 40, 2})[x % 8],   \
         ORDER((T)((uint64_t[]){(uint64_t)a + b, (uint64_t)a * b, a && b, a || b, !a != !b,     \
                                a & b, a | b, a ^ b})[op - SUM]),                               \
         a == b)

/* Extremes are rare, or every sum would be infinite. Order among NaNs and zeros is MPI's to pick. */
static long double real(uint64_t x, long double most, long double least) {
    long double extremes[] = {most, -most, least, -least, INFINITY, -INFINITY, 0, -0.0, NAN};
    unsigned pick = x % 128;
    return pick < (op <= MIN ? 7 : 9) ? extremes[pick] : (int64_t)x / 0x1p61L / (1 + (x >> 8) % 7);
}
#define SAME_REAL(a, b) (a != a ? b != b : a == b && !signbit((long double)a) == !signbit((long double)b))
#define REAL(name, T, most, least) \
    TYPE(name, T, (T)real(x, most, least), ORDER(op == SUM ? (T)(a + b) : (T)(a * b)), SAME_REAL(a, b))
#define COMPLEX(name, T, most, least)                                                           \
    typedef struct { T re, im; } name;                                                          \
    TYPE(name, name, ((name){real(x, most, least), real(x * 31 + (x >> 9), most, least)}),      \
         (op == SUM ? (name){a.re + b.re, a.im + b.im}                                          \
                    : (name){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}),            \
         SAME_REAL(a.re, b.re) && SAME_REAL(a.im, b.im))
#define LOCATED(name, T)                                                                        \
    typedef struct { T value; int at; } name;                                                   \
    TYPE(name, name, ((name){(int)(x % 5) - 2, x >> 32}),                                       \
         (a.value == b.value ? a.at < b.at : (a.value > b.value) == (op == MAXLOC)) ? a : b,    \
         a.value == b.value && a.at == b.at)

INTEGER(i8, int8_t) INTEGER(i16, int16_t) INTEGER(i32, int32_t) INTEGER(i64, int64_t)
INTEGER(u8, uint8_t) INTEGER(u16, uint16_t) INTEGER(u32, uint32_t) INTEGER(u64, uint64_t)
REAL(f16, _Float16, 65504, 0x1p-24) REAL(f32, float, FLT_MAX, FLT_TRUE_MIN)
REAL(f64, double, DBL_MAX, DBL_TRUE_MIN) REAL(f80, long double, LDBL_MAX, LDBL_TRUE_MIN)
COMPLEX(c32, float, FLT_MAX, FLT_TRUE_MIN) COMPLEX(c64, double, DBL_MAX, DBL_TRUE_MIN)
COMPLEX(c80, long double, LDBL_MAX, LDBL_TRUE_MIN)
LOCATED(short_int, short) LOCATED(int_int, int) LOCATED(long_int, long) LOCATED(float_int, float)
LOCATED(double_int, double) LOCATED(long_double_int, long double)
TYPE(truth, _Bool, x % 2, op == LAND ? a && b : op == LOR ? a || b : a != b, a == b)

typedef union { float value; uint32_t bits; } single;
static float widen(uint16_t brain) { return (single){.bits = (uint32_t)brain << 16}.value; }
static uint16_t narrow(float value) {
    uint32_t bits = (single){value}.bits;
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16) % 2) >> 16;
}
static float arithmetic(float a, float b) { return ORDER(op == SUM ? a + b : a * b); }
TYPE(bf16, uint16_t, narrow(real(x, 0x1.fep127, 0x1p-133)), narrow(arithmetic(widen(a), widen(b))),
     SAME_REAL(widen(a), widen(b)))

/* x -> scale * x + shift, whose composition does not commute. The datatype leaves out `hole`. */
typedef struct { uint32_t scale, hole, shift; } affine;
TYPE(affine, affine, ((affine){x | 1, 0, x >> 32}), ((affine){a.scale * b.scale, 0, a.scale * b.shift + a.shift}),
     a.scale == b.scale && a.shift == b.shift && a.hole == b.hole)

static void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    for (affine *left = in, *right = inout; left < (affine *)in + *count; left++, right++)
        right->shift = left->scale * right->shift + left->shift, right->scale *= left->scale;
}

#define ROW(name, type, first, last) {#type, type, size_##name, first, last, make_##name, combine_##name, same_##name}
#define INTEGERS(name, type) ROW(name, type, MAX, BXOR)
static struct type {
    const char *name;
    MPI_Datatype type;
    size_t size;
    enum op first, last;
    void (*make)(void *, uint64_t);
    void (*combine)(void *, const void *);
    int (*same)(const void *, const void *);
} *type, types[] = {
    ROW(affine, MPI_DATATYPE_NULL, COMPOSE, COMPOSE), ROW(affine, MPI_DATATYPE_NULL, COMPOSE, COMPOSE),
    INTEGERS(i8, MPI_INT8_T), INTEGERS(i8, MPI_SIGNED_CHAR), INTEGERS(u8, MPI_UINT8_T), INTEGERS(u8, MPI_UNSIGNED_CHAR),
    INTEGERS(i16, MPI_INT16_T), INTEGERS(i16, MPI_SHORT), INTEGERS(u16, MPI_UINT16_T), INTEGERS(u16, MPI_UNSIGNED_SHORT),
    INTEGERS(i32, MPI_INT32_T), INTEGERS(i32, MPI_INT), INTEGERS(u32, MPI_UINT32_T), INTEGERS(u32, MPI_UNSIGNED),
    INTEGERS(i64, MPI_INT64_T), INTEGERS(i64, MPI_LONG), INTEGERS(i64, MPI_LONG_LONG), INTEGERS(u64, MPI_UINT64_T),
    INTEGERS(u64, MPI_UNSIGNED_LONG), INTEGERS(u64, MPI_UNSIGNED_LONG_LONG),
    ROW(i64, MPI_AINT, MAX, PROD), ROW(i64, MPI_COUNT, MAX, PROD), ROW(i64, MPI_OFFSET, MAX, PROD),
    ROW(i32, MPI_INTEGER, MAX, PROD), ROW(u8, MPI_BYTE, BAND, BXOR), ROW(truth, MPI_C_BOOL, LAND, LXOR),
    ROW(f16, MPIX_C_FLOAT16, MAX, PROD), ROW(bf16, MPIX_BFLOAT16, MAX, PROD), ROW(f32, MPI_FLOAT, MAX, PROD),
    ROW(f32, MPI_REAL, MAX, PROD), ROW(f64, MPI_DOUBLE, MAX, PROD), ROW(f64, MPI_DOUBLE_PRECISION, MAX, PROD),
    ROW(f80, MPI_LONG_DOUBLE, MAX, PROD), ROW(c32, MPI_C_FLOAT_COMPLEX, SUM, PROD),
    ROW(c64, MPI_C_DOUBLE_COMPLEX, SUM, PROD), ROW(c80, MPI_C_LONG_DOUBLE_COMPLEX, SUM, PROD),
    ROW(short_int, MPI_SHORT_INT, MAXLOC, MINLOC), ROW(int_int, MPI_2INT, MAXLOC, MINLOC),
    ROW(long_int, MPI_LONG_INT, MAXLOC, MINLOC), ROW(float_int, MPI_FLOAT_INT, MAXLOC, MINLOC),
    ROW(double_int, MPI_DOUBLE_INT, MAXLOC, MINLOC), ROW(long_double_int, MPI_LONG_DOUBLE_INT, MAXLOC, MINLOC),
};

static void make_user_types(void) {
    MPI_Type_vector(2, 1, 2, MPI_UINT32_T, &types[0].type);
    MPI_Type_contiguous(3, MPI_UINT32_T, &types[1].type);
    MPI_Type_commit(&types[0].type), MPI_Type_commit(&types[1].type);
    MPI_Op_create(compose, 0, &ops[COMPOSE]);
}

/* The operands' ranks, node after node, and where each node's start. */
static int members[MOST_RANKS], starts[MOST_RANKS + 1], nodes;

static void arrange(int first, int ranks, int by_node) {
    int count = 0, placed[MOST_RANKS] = {0}, in_order = 1;
    for (int leader = nodes = 0; leader < ranks; leader++) {
        if (placed[leader]) continue;
        starts[nodes++] = count;
        for (int i = leader; i < ranks; i++)
            if (!by_node || on.node[first + i] == on.node[first + leader])
                in_order &= i == count, placed[i] = 1, members[count++] = first + i;
    }
    starts[nodes] = count;
    if (op == COMPOSE && !in_order) arrange(first, ranks, 0);
}

/* Element `index` over `count` leaves from `first` on. The left half is a power of two. */
static void tree(void *out, int first, int count, int index, void (*leaf)(void *, int, int)) {
    if (count == 1) return leaf(out, first, index);
    int half = 1;
    while (2 * half < count) half *= 2;
    long double right[2];
    tree(out, first, half, index, leaf);
    tree(right, first + half, count - half, index, leaf);
    type->combine(out, right);
}

static void operand(void *out, int name, int index) { type->make(out, mix(name, index, 10)); }

static void of_member(void *out, int member, int index) { operand(out, members[member], index); }

static void of_node(void *out, int node, int index) {
    tree(out, starts[node], starts[node + 1] - starts[node], index, of_member);
}

static void one_trial(void) {
    enum { REDUCE, ALLREDUCE, SCATTER, SCATTER_BLOCK, SCAN, EXSCAN } chosen = draw(on.inter ? 4 : 6);
    type = &types[draw(sizeof types / sizeof *types)];
    op = type->first + draw(type->last - type->first + 1);
    int count = draw_size(trial % 8 ? 10 : 16), is_root = on.me == on.root_name;
    int in_place = draw(3) == 0 && !on.inter && (chosen != REDUCE || is_root);
    int ranks = chosen == SCAN ? on.rank + 1 : chosen == EXSCAN ? on.rank : on.partners;
    int start = 0, results = (chosen == REDUCE && !is_root) || ranks == 0 ? 0 : count, shares[MOST_RANKS];
    if (chosen == SCATTER_BLOCK) {
        count -= count % (on.size * on.partners);
        results = count / on.size, start = on.rank * results;
    } else if (chosen == SCATTER) {
        for (int i = 0, left = count; i < on.size; left -= shares[i++]) {
            shares[i] = i == on.size - 1 ? left : (int)(mix(i, 11, 12) % (left + 1));
            if (i == on.rank) start = count - left, results = shares[i];
        }
    }

    size_t bytes = count * type->size;
    char *input = malloc(bytes + 1), *output = calloc(bytes + 1, 1);
    for (int i = 0; i < count; i++) operand(input + i * type->size, on.me, i);
    void *from = in_place ? MPI_IN_PLACE : input;
    const char *call = "";
#define RUN(Name, name, amount, ...) \
    CALL(if (in_place) memcpy(output, input, bytes), Name, name, from, output, amount, type->type, __VA_ARGS__); break
    switch (chosen) {
    case REDUCE: RUN(Reduce, reduce, count, ops[op], on.root);
    case ALLREDUCE: RUN(Allreduce, allreduce, count, ops[op]);
    case SCATTER: RUN(Reduce_scatter, reduce_scatter, shares, ops[op]);
    case SCATTER_BLOCK: RUN(Reduce_scatter_block, reduce_scatter_block, results, ops[op]);
    case SCAN: RUN(Scan, scan, count, ops[op]);
    case EXSCAN: RUN(Exscan, exscan, count, ops[op]);
    }
    arrange(on.partner, ranks, chosen < SCAN);
    for (int i = 0; i < results; i++) {
        long double expected[2];
        tree(expected, 0, nodes, start + i, of_node);
        require(type->same(output + i * type->size, expected), call, type->name, count);
    }
    require(output[bytes] == 0, call, "the byte after the buffer", count);
    free(input), free(output);
}

int main(int argc, char **argv) { return run_trials(argc, argv, make_user_types, one_trial); }
