/* Data of every predefined type, which each machine works out for itself from a seed. */

#include "../expect.h"

#include <stddef.h>
#include <stdint.h>

typedef unsigned __int128 bits;

enum class { OPAQUE, INTEGER, LOGICAL, REAL, BFLOAT, LONG_DOUBLE };

/* `external` is the size in external32, from the standard's table. */
struct scalar { enum class class; int size, external, offset; };
struct type { const char *name; MPI_Datatype handle; int extent, members; struct scalar member[2]; };

#define NARROW(handle, class, size, external) {#handle, handle, size, 1, {{class, size, external}}}
#define ONE(handle, class, size) {#handle, handle, size, 1, {{class, size, size}}}
#define TWO(handle, class, size) \
    {#handle, handle, 2 * size, 2, {{class, size, size}, {class, size, size, size}}}
#define PAIR(handle, class, T, external)                    \
    {#handle, handle, sizeof(struct { T value; int at; }), 2, \
     {{class, sizeof(T), external}, {INTEGER, 4, 4, offsetof(struct { T value; int at; }, at)}}}

/* The first few have one of each width, and are tried at a length past the eager limit that the runner sets. */
enum { LONG_TYPES = 5, LONG_BYTES = 70000 };
static const struct type types[] = {
    ONE(MPI_DOUBLE, REAL, 8), PAIR(MPI_LONG_DOUBLE_INT, LONG_DOUBLE, long double, 16),
    TWO(MPI_C_LONG_DOUBLE_COMPLEX, LONG_DOUBLE, 16), PAIR(MPI_SHORT_INT, INTEGER, short, 2),
    ONE(MPI_INTEGER16, INTEGER, 16),

    ONE(MPI_BYTE, OPAQUE, 1), ONE(MPI_PACKED, OPAQUE, 1), ONE(MPI_CHAR, OPAQUE, 1),
    ONE(MPI_CHARACTER, OPAQUE, 1), NARROW(MPI_WCHAR, OPAQUE, 4, 2),
    ONE(MPI_SIGNED_CHAR, INTEGER, 1), ONE(MPI_UNSIGNED_CHAR, INTEGER, 1), ONE(MPI_SHORT, INTEGER, 2),
    ONE(MPI_UNSIGNED_SHORT, INTEGER, 2), ONE(MPI_INT, INTEGER, 4), ONE(MPI_UNSIGNED, INTEGER, 4),
    NARROW(MPI_LONG, INTEGER, 8, 4), NARROW(MPI_UNSIGNED_LONG, INTEGER, 8, 4),
    ONE(MPI_LONG_LONG, INTEGER, 8), ONE(MPI_UNSIGNED_LONG_LONG, INTEGER, 8),
    ONE(MPI_INT8_T, INTEGER, 1), ONE(MPI_INT16_T, INTEGER, 2), ONE(MPI_INT32_T, INTEGER, 4),
    ONE(MPI_INT64_T, INTEGER, 8), ONE(MPI_UINT8_T, INTEGER, 1), ONE(MPI_UINT16_T, INTEGER, 2),
    ONE(MPI_UINT32_T, INTEGER, 4), ONE(MPI_UINT64_T, INTEGER, 8), ONE(MPI_AINT, INTEGER, 8),
    ONE(MPI_OFFSET, INTEGER, 8), ONE(MPI_COUNT, INTEGER, 8), ONE(MPI_INTEGER, INTEGER, 4),
    ONE(MPI_INTEGER1, INTEGER, 1), ONE(MPI_INTEGER2, INTEGER, 2), ONE(MPI_INTEGER4, INTEGER, 4),
    ONE(MPI_INTEGER8, INTEGER, 8),

    ONE(MPI_FLOAT, REAL, 4), ONE(MPI_LONG_DOUBLE, LONG_DOUBLE, 16), ONE(MPIX_C_FLOAT16, REAL, 2),
    ONE(MPIX_BFLOAT16, BFLOAT, 2), ONE(MPI_REAL, REAL, 4), ONE(MPI_DOUBLE_PRECISION, REAL, 8),
    ONE(MPI_REAL2, REAL, 2), ONE(MPI_REAL4, REAL, 4), ONE(MPI_REAL8, REAL, 8), ONE(MPI_REAL16, REAL, 16),

    TWO(MPI_C_COMPLEX, REAL, 4), TWO(MPI_C_DOUBLE_COMPLEX, REAL, 8), TWO(MPI_CXX_FLOAT_COMPLEX, REAL, 4),
    TWO(MPI_CXX_DOUBLE_COMPLEX, REAL, 8), TWO(MPI_CXX_LONG_DOUBLE_COMPLEX, LONG_DOUBLE, 16),
    TWO(MPI_COMPLEX, REAL, 4), TWO(MPI_DOUBLE_COMPLEX, REAL, 8), TWO(MPI_COMPLEX4, REAL, 2),
    TWO(MPI_COMPLEX8, REAL, 4), TWO(MPI_COMPLEX16, REAL, 8), TWO(MPI_COMPLEX32, REAL, 16),

    ONE(MPI_C_BOOL, LOGICAL, 1), ONE(MPI_CXX_BOOL, LOGICAL, 1), ONE(MPI_LOGICAL, LOGICAL, 4),
    ONE(MPI_LOGICAL1, LOGICAL, 1), ONE(MPI_LOGICAL2, LOGICAL, 2), ONE(MPI_LOGICAL4, LOGICAL, 4),
    ONE(MPI_LOGICAL8, LOGICAL, 8), ONE(MPI_LOGICAL16, LOGICAL, 16),

    PAIR(MPI_FLOAT_INT, REAL, float, 4), PAIR(MPI_DOUBLE_INT, REAL, double, 8),
    PAIR(MPI_LONG_INT, INTEGER, long, 4), TWO(MPI_2INT, INTEGER, 4), TWO(MPI_2INTEGER, INTEGER, 4),
    TWO(MPI_2REAL, REAL, 4), TWO(MPI_2DOUBLE_PRECISION, REAL, 8),
};
#define EACH_TYPE(type) \
    for (const struct type *type = types; type < types + sizeof types / sizeof *types; type++)

static inline int is_pair(const struct type *type) {
    return type->members == 2 && !strstr(type->name, "COMPLEX");
}

static inline uint64_t mix(uint64_t seed) {
    seed = (seed + 1) * 0x9e3779b97f4a7c15;
    seed = (seed ^ seed >> 31) * 0xbf58476d1ce4e5b9;
    return seed ^ seed >> 29;
}

static inline void store_bits(char *place, int size, bits value) {
    int skip = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof value - size : 0;
    memcpy(place, (char *) &value + skip, size);
}

/* With zeros for x87's padding, so that equal values have equal bytes. */
static inline void store_long_double(char *place, long double value) {
    memset(place, 0, sizeof value);
    memcpy(place, &value, __LDBL_MANT_DIG__ == 64 ? 10 : sizeof value);
}

/* A value that every machine holds exactly. */
static inline void store_random(char *place, struct scalar scalar, uint64_t seed) {
    if (scalar.class == LONG_DOUBLE) store_long_double(place, (int64_t) mix(seed) * 0x1p-70L);
    else store_bits(place, scalar.size, (bits) mix(~seed) << 64 | mix(seed));
}

/* `number` is from 0 to 127, which every type holds. */
static inline void store_number(char *place, struct scalar scalar, int number) {
    union { float value; uint32_t bits; } single = {number};
    uint32_t half = number ? (single.bits >> 13) - ((127 - 15) << 10) : 0;
    if (scalar.class == LONG_DOUBLE) store_long_double(place, number);
    else if (scalar.class == BFLOAT) store_bits(place, 2, single.bits >> 16);
    else if (scalar.class != REAL) store_bits(place, scalar.size, number);
    else if (scalar.size == 2) store_bits(place, 2, half);
    else if (scalar.size == 4) store_bits(place, 4, single.bits);
    else if (scalar.size == 8) memcpy(place, &(double){number}, 8);
    else memcpy(place, &(_Float128){number}, 16);
}

/* An array of a type itself, or of items that have a byte and then one of the type. An item's odd
 * size has frames and pieces end inside scalars. `spread` gives it gaps, which others need not have. */
struct array { const struct type *type; MPI_Datatype handle; int count, lead, extent; size_t bytes; };

static inline struct array plain(const struct type *type, int count) {
    return (struct array){type, type->handle, count, 0, type->extent, (size_t) count * type->extent};
}

static inline struct array items(const struct type *type, int count, int spread) {
    struct array array = {type, .count = count, .lead = spread ? 16 : 1};
    array.extent = array.lead + type->extent + (spread ? 8 : 0);
    array.bytes = (size_t) count * array.extent;
    MPI_Datatype item, members[] = {MPI_BYTE, type->handle};
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, array.lead}, members, &item);
    MPI_Type_create_resized(item, 0, array.extent, &array.handle);
    MPI_Type_commit(&array.handle);
    MPI_Type_free(&item);
    return array;
}

/* Memory for `blocks` of the array, in which gaps show any change. */
static inline char *blank(struct array array, int blocks) {
    return memset(malloc(blocks * array.bytes + 1), 0xa5, blocks * array.bytes + 1);
}

static inline char *fill(char *memory, struct array array, uint64_t seed) {
    seed = mix(seed);
    for (char *item = memory; item < memory + array.bytes; item += array.extent) {
        if (array.lead) *item = seed++;
        for (int i = 0; i < array.type->members; i++)
            store_random(item + array.lead + array.type->member[i].offset, array.type->member[i], seed++);
    }
    return memory;
}

/* Block `i` is filled from `seed + i * step`. */
static inline char *filled(struct array array, int blocks, int seed, int step) {
    char *memory = blank(array, blocks);
    for (int i = 0; i < blocks; i++) fill(memory + i * array.bytes, array, seed + i * step);
    return memory;
}

/* Frees `expected`, and blanks `memory` for the next try. */
static inline void compare(const char *what, char *memory, char *expected, struct array array, int blocks) {
    size_t bytes = blocks * array.bytes;
    if (memcmp(memory, expected, bytes) != 0) {
        fprintf(stderr, "rank %d: %s of %d %s%s gave other data\n", rank, what, array.count,
                array.type->name, array.lead ? " in items" : "");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    memset(memory, 0xa5, bytes);
    free(expected);
}

static inline void expect(const char *what, char *memory, struct array array, int blocks, int seed, int step) {
    compare(what, memory, filled(array, blocks, seed, step), array, blocks);
}

/* Calls `try` for each type, short and long, plain and in items. */
static inline void each_array(MPI_Comm comm, void (*try)(MPI_Comm, struct array)) {
    EACH_TYPE(type) {
        int counts[] = {3, LONG_BYTES / (type->member[0].size + type->member[1].size)};
        for (int i = 0; i < (type < types + LONG_TYPES ? 2 : 1); i++) {
            struct array array = items(type, counts[i], rank % 2);
            try(comm, plain(type, counts[i]));
            try(comm, array);
            MPI_Type_free(&array.handle);
        }
    }
}

/* Our rank, and how many ranks we can address. */
struct place { int me, peers, is_inter; };

static inline struct place place_in(MPI_Comm comm) {
    struct place place;
    MPI_Comm_rank(comm, &place.me);
    MPI_Comm_test_inter(comm, &place.is_inter);
    (place.is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &place.peers);
    return place;
}
