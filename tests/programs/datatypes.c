/* The datatype, packing and operation calls, on one rank. The argument names the check to run. */

#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define require(holds) \
    ((holds) ? (void) 0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(1)))
#define INTS(...) ((int[]){__VA_ARGS__})
#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define COUNTS(...) ((MPI_Count[]){__VA_ARGS__})

static MPI_Datatype type;

static int class_of(int code) {
    int class;
    MPI_Error_class(code, &class);
    return class;
}

/* Checks and frees `type`. `contents` lists its integers, addresses and large counts. */
static void decodes_as(int combiner, const char *contents, MPI_Aint extent) {
    MPI_Count counts[4], large[16];
    MPI_Aint addresses[16], lb, found_extent;
    MPI_Datatype parts[2];
    int integers[16], found;
    char text[200], *end = text;
    MPI_Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3], &found);
    MPI_Type_get_contents_c(type, 16, 16, 16, 2, integers, addresses, large, parts);
    for (int list = 0; list < 3; list++) {
        for (int i = 0; i < counts[list]; i++)
            end += sprintf(end, "%lld ", (long long) (list == 0 ? integers[i] : list == 1 ? addresses[i] : large[i]));
        end += sprintf(end, "|");
    }
    MPI_Type_get_extent(type, &lb, &found_extent);
    if (strcmp(text, contents) != 0) fprintf(stderr, "%s is not %s\n", text, contents), exit(1);
    require(found == combiner && found_extent == extent && parts[0] == MPI_INT);
    int plain = MPI_Type_get_envelope(type, &integers[0], &integers[1], &integers[2], &found);
    require(class_of(plain) == (counts[2] > 0 ? MPI_ERR_TYPE : MPI_SUCCESS));
    MPI_Type_free(&type);
}

static void decoding(void) {
    MPI_Datatype members[] = {MPI_INT, MPI_CHAR}, inner;
#define BOTH_FORMS(combiner, extent, call, plain, plain_contents, large, large_contents) \
    MPI_Type_##call plain, decodes_as(MPI_COMBINER_##combiner, plain_contents, extent); \
    MPI_Type_##call##_c large, decodes_as(MPI_COMBINER_##combiner, large_contents, extent)
    BOTH_FORMS(CONTIGUOUS, 12, contiguous, (3, MPI_INT, &type), "3 |||", (3, MPI_INT, &type), "||3 |");
    BOTH_FORMS(VECTOR, 32, vector, (2, 3, 5, MPI_INT, &type), "2 3 5 |||",
               (2, 3, 5, MPI_INT, &type), "||2 3 5 |");
    BOTH_FORMS(HVECTOR, 32, create_hvector, (2, 3, -20, MPI_INT, &type), "2 3 |-20 ||",
               (2, 3, -20, MPI_INT, &type), "||2 3 -20 |");
    BOTH_FORMS(INDEXED, 32, indexed, (2, INTS(1, 3), INTS(4, 9), MPI_INT, &type), "2 1 3 4 9 |||",
               (2, COUNTS(1, 3), COUNTS(4, 9), MPI_INT, &type), "||2 1 3 4 9 |");
    BOTH_FORMS(HINDEXED, 17, create_hindexed,
               (2, INTS(1, 3), AINTS(4, 9), MPI_INT, &type), "2 1 3 |4 9 ||",
               (2, COUNTS(1, 3), COUNTS(4, 9), MPI_INT, &type), "||2 1 3 4 9 |");
    BOTH_FORMS(INDEXED_BLOCK, 32, create_indexed_block,
               (2, 3, INTS(4, 9), MPI_INT, &type), "2 3 4 9 |||",
               (2, 3, COUNTS(4, 9), MPI_INT, &type), "||2 3 4 9 |");
    BOTH_FORMS(HINDEXED_BLOCK, 17, create_hindexed_block,
               (2, 3, AINTS(4, 9), MPI_INT, &type), "2 3 |4 9 ||",
               (2, 3, COUNTS(4, 9), MPI_INT, &type), "||2 3 4 9 |");
    BOTH_FORMS(STRUCT, 8, create_struct, (2, INTS(1, 3), AINTS(4, 8), members, &type), "2 1 3 |4 8 ||",
               (2, COUNTS(1, 3), COUNTS(4, 8), members, &type), "||2 1 3 4 8 |");
    BOTH_FORMS(RESIZED, 9, create_resized, (MPI_INT, -1, 9, &type), "|-1 9 ||",
               (MPI_INT, -1, 9, &type), "||-1 9 |");
    char plain[50], large[50];
    int order = MPI_ORDER_C, cyclic = MPI_DISTRIBUTE_CYCLIC;
    sprintf(plain, "1 7 3 2 %d |||", order), sprintf(large, "1 %d ||7 3 2 |", order);
    BOTH_FORMS(SUBARRAY, 28, create_subarray,
               (1, INTS(7), INTS(3), INTS(2), order, MPI_INT, &type), plain,
               (1, COUNTS(7), COUNTS(3), COUNTS(2), order, MPI_INT, &type), large);
    sprintf(plain, "3 0 1 7 %d 2 3 %d |||", cyclic, order);
    sprintf(large, "3 0 1 %d 2 3 %d ||7 |", cyclic, order);
    BOTH_FORMS(DARRAY, 28, create_darray,
               (3, 0, 1, INTS(7), &cyclic, INTS(2), INTS(3), order, MPI_INT, &type), plain,
               (3, 0, 1, COUNTS(7), &cyclic, INTS(2), INTS(3), order, MPI_INT, &type), large);

    /* A part outlives its own handle. */
    MPI_Type_contiguous(3, MPI_INT, &type);
    MPI_Type_dup(type, &inner);
    MPI_Type_free(&type);
    MPI_Type_get_contents(inner, 0, 0, 1, NULL, NULL, &type);
    decodes_as(MPI_COMBINER_CONTIGUOUS, "3 |||", 12);
}

static void refusals(void) {
    int data[4] = {0}, packed[3] = {0, 0, -1}, position = 0;
    MPI_Aint far = 0;
    MPI_Datatype named = MPI_INT;
#define REFUSED(class, call) require(class_of(MPI_##call) == MPI_ERR_##class)
    REFUSED(COUNT, Type_indexed(1, INTS(-1), INTS(0), MPI_INT, &type));
    REFUSED(ARG, Type_indexed(1, NULL, INTS(0), MPI_INT, &type));
    REFUSED(TYPE, Type_create_struct(1, INTS(1), AINTS(0), (MPI_Datatype[]){MPI_DATATYPE_NULL}, &type));
    REFUSED(ARG, Type_contiguous_c(LLONG_MAX / 2, MPI_INT, &type));
    REFUSED(ARG, Type_create_subarray(1, INTS(4), INTS(3), INTS(2), MPI_ORDER_C, MPI_INT, &type));
    REFUSED(ARG, Type_create_darray(2, 0, 1, INTS(9), INTS(MPI_DISTRIBUTE_BLOCK), INTS(4), INTS(2),
                                    MPI_ORDER_C, MPI_INT, &type));
    REFUSED(TYPE, Type_free(&named));
    REFUSED(ARG, Type_match_size(MPI_TYPECLASS_REAL, 3, &type));
    REFUSED(TRUNCATE, Pack(data, 3, MPI_INT, packed, 8, &position, MPI_COMM_SELF));
    REFUSED(TRUNCATE, Unpack(packed, 8, &position, data, 3, MPI_INT, MPI_COMM_SELF));
    require(position == 0 && packed[2] == -1 && data[2] == 0);
    REFUSED(CONVERSION, Pack_external("external32", &(long){LONG_MAX}, 1, MPI_LONG, packed, 12, &far));
    REFUSED(UNSUPPORTED_DATAREP, Pack_external_size("ebcdic", 1, MPI_INT, &far));
    REFUSED(OP, Reduce_local(data, packed, 1, MPI_FLOAT, MPI_BAND));
    REFUSED(OP, Reduce_local(data, packed, 1, MPI_INT, MPI_REPLACE));
    MPI_Type_contiguous(2, MPI_INT, &type);
    REFUSED(TYPE, Pack(data, 1, type, packed, 8, &position, MPI_COMM_SELF));
    REFUSED(ARG, Type_get_contents(type, 0, 0, 1, data, NULL, &named));
}

static void external32(void) {
    struct { short s; long l; double d; long double q; } in = {-2, 0x01020304, 1.5, -2.5L}, out = {0};
    const unsigned char expected[30] = {0xff, 0xfe, 1, 2, 3, 4, 0x3f, 0xf8, [14] = 0xc0, 0, 0x40};
    unsigned char packed[30];
    MPI_Aint size, position = 0;
    MPI_Datatype members[] = {MPI_SHORT, MPI_LONG, MPI_DOUBLE, MPI_LONG_DOUBLE};
    MPI_Type_create_struct(4, INTS(1, 1, 1, 1), AINTS(0, 8, 16, (char *) &in.q - (char *) &in), members, &type);
    MPI_Type_commit(&type);
    MPI_Pack_external_size("external32", 1, type, &size);
    MPI_Pack_external("external32", &in, 1, type, packed, size, &position);
    require(size == 30 && position == 30 && memcmp(packed, expected, 30) == 0);
    MPI_Unpack_external("external32", packed, size, &(MPI_Aint){0}, &out, 1, type);
    require(out.s == in.s && out.l == in.l && out.d == in.d && out.q == in.q);
}

static void elements(void) {
    MPI_Status status = {0};
    int count;
    MPI_Type_contiguous(2, MPI_DOUBLE_INT, &type);
    MPI_Status_set_elements(&status, type, 7);
    require(MPI_Get_elements(&status, type, &count) == MPI_SUCCESS && count == 7);
    require(MPI_Get_count(&status, MPI_BYTE, &count) == MPI_SUCCESS && count == 44);
    require(MPI_Get_count(&status, type, &count) == MPI_SUCCESS && count == MPI_UNDEFINED);
    MPI_Count large;
    MPI_Status_set_elements_c(&status, type, 1LL << 40);
    require(MPI_Get_count_c(&status, type, &large) == MPI_SUCCESS && large == 1LL << 38);
    require(MPI_Get_elements(&status, type, &count) == MPI_SUCCESS && count == MPI_UNDEFINED);
}

static void matching(void) {
    MPI_Datatype again, outer;
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    require(type == MPI_COMPLEX16);
    MPI_Type_get_value_index(MPI_LONG_DOUBLE, MPI_INT, &type);
    require(type == MPI_LONG_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_LONG_LONG, MPI_INT, &type);
    require(type == MPI_DATATYPE_NULL);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    require(again == type);
    MPI_Type_dup(type, &outer);
    MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &again);
    require(again == type);
    double sum = 1;
    MPI_Reduce_local(&(double){0.5}, &sum, 1, type, MPI_SUM);
    require(sum == 1.5);
}

static void subtract(void *in, void *inout, MPI_Count len, MPI_Datatype given, void *state) {
    require(given == type && len == 2 && *(int *) state == 0);
    for (int i = 0; i < 6; i++)
        if (i % 3 != 1) ((int *) inout)[i] = ((int *) in)[i] - ((int *) inout)[i];
}

static void destroy(void *state) { ++*(int *) state; }

static void operations(void) {
    int in[] = {10, 20, 30, 40, 50, 60}, inout[] = {1, 2, 3, 4, 5, 6}, destroyed = 0, commutes;
    MPI_Op op;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPIX_Op_create_x(subtract, destroy, 0, &destroyed, &op);
    MPI_Op_commutative(op, &commutes);
    MPI_Reduce_local(in, inout, 2, type, op);
    MPI_Reduce_local(in, inout, 2, type, MPI_SUM);
    MPI_Op_free(&op);
    require(memcmp(inout, INTS(19, 2, 57, 76, 5, 114), sizeof inout) == 0);
    require(!commutes && destroyed == 1 && op == MPI_OP_NULL);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
#define RUN(check) if (strcmp(argv[1], #check) == 0) check(), puts("passed")
    RUN(decoding);
    RUN(refusals);
    RUN(external32);
    RUN(elements);
    RUN(matching);
    RUN(operations);
    return MPI_Finalize();
}
