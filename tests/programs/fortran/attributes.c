/* Every writer of an attribute with every reader, on each kind of object. With attributes.f90. */
#include <stdint.h>
#include "../expect.h"

enum { COMM, TYPE, WIN, KINDS };
enum { IN_C, AS_INTEGER, AS_ADDRESS, LANGUAGES };

/* Fortran has no call for a plain INTEGER on the other two kinds, but MPICH's libraries ask so. */
enum { INTEGER_FORM = 3 };
int MPII_Type_set_attr(MPI_Datatype, int, void *, int), MPII_Win_set_attr(MPI_Win, int, void *, int);
int MPII_Type_get_attr(MPI_Datatype, int, void *, int *, int);
int MPII_Win_get_attr(MPI_Win, int, void *, int *, int);

void put_integer(int comm, int key, int value), put_address(int kind, int object, int key, MPI_Aint value);
int get_integer(int comm, int key), make_integer_key(int state), make_address_key(int kind, MPI_Aint state);
MPI_Aint get_address(int kind, int object, int key);
int fortran_key(int which);

/* What the last delete callback was given. */
extern MPI_Aint deleted_value, deleted_state;

static const int INTEGER = -123456789, STATE = -7;
static const MPI_Aint WIDE = 0x1122334487654321;

static void set_in_c(int kind, int object, int key, void *value)
{
    (kind == COMM ? MPI_Comm_set_attr : kind == TYPE ? MPI_Type_set_attr : MPI_Win_set_attr)(object, key, value);
}

static void *get_in_c(int kind, int object, int key)
{
    void *value;
    int found;
    (kind == COMM ? MPI_Comm_get_attr : kind == TYPE ? MPI_Type_get_attr : MPI_Win_get_attr)(object, key, &value, &found);
    CHECK(found);
    return value;
}

/* Both of Fortran's readers see `value`, the narrow one its low half. */
static void expect_in_fortran(int kind, int object, int key, MPI_Aint value)
{
    CHECK(get_address(kind, object, key) == value);
    if (kind == COMM) {
        CHECK(get_integer(object, key) == (int) value);
        return;
    }
    void *word;
    int found;
    (kind == TYPE ? MPII_Type_get_attr : MPII_Win_get_attr)(object, key, &word, &found, INTEGER_FORM);
    CHECK(found && (int) (intptr_t) word == (int) value);
}

/* Returns the value as a Fortran address. */
static MPI_Aint write_as(int language, int kind, int object, int key)
{
    if (language == IN_C)
        set_in_c(kind, object, key, (void *) WIDE);
    else if (language == AS_ADDRESS)
        put_address(kind, object, key, WIDE);
    else if (kind == COMM)
        put_integer(object, key, INTEGER);
    else
        (kind == TYPE ? MPII_Type_set_attr : MPII_Win_set_attr)(object, key, (void *) (intptr_t) INTEGER, INTEGER_FORM);
    return language == AS_INTEGER ? INTEGER : WIDE;
}

static void expect_everywhere(int writer, int kind, int object, int key, MPI_Aint value)
{
    void *in_c = get_in_c(kind, object, key);
    CHECK(value == (writer == IN_C ? (MPI_Aint) in_c : writer == AS_INTEGER ? *(int *) in_c : *(MPI_Aint *) in_c));
    expect_in_fortran(kind, object, key, value);
}

static int copy_in_c(int object, int key, void *state, void *value, void *copy, int *keep)
{
    *(char **) copy = (char *) value + (intptr_t) state;
    *keep = 1;
    return MPI_SUCCESS;
}

static int delete_in_c(int object, int key, void *value, void *state)
{
    deleted_value = (MPI_Aint) value;
    deleted_state = (MPI_Aint) state;
    return MPI_SUCCESS;
}

/* Each language's copy callback adds the state to the value. */
static int make_key(int language, int kind)
{
    int key;
    if (language != IN_C)
        return language == AS_INTEGER ? make_integer_key(STATE) : make_address_key(kind, STATE);
    (kind == COMM ? MPI_Comm_create_keyval : kind == TYPE ? MPI_Type_create_keyval : MPI_Win_create_keyval)(
        copy_in_c, delete_in_c, &key, (void *) (intptr_t) STATE);
    return key;
}

static void try(int maker, int writer, int kind, int object)
{
    int key = make_key(maker, kind), duplicate;
    MPI_Aint value = write_as(writer, kind, object, key);
    expect_everywhere(writer, kind, object, key, value);

    MPI_Aint seen = maker == IN_C ? (MPI_Aint) get_in_c(kind, object, key) : maker == AS_INTEGER ? (int) value : value;
    if (kind != WIN) {
        (kind == COMM ? MPI_Comm_dup : MPI_Type_dup)(object, &duplicate);
        expect_everywhere(maker, kind, duplicate, key, seen + STATE);
        (kind == COMM ? MPI_Comm_free : MPI_Type_free)(&duplicate);
        CHECK(deleted_value == seen + STATE);
    }
    deleted_state = 0;
    (kind == COMM ? MPI_Comm_delete_attr : kind == TYPE ? MPI_Type_delete_attr : MPI_Win_delete_attr)(object, key);
    CHECK(deleted_value == seen && deleted_state == STATE);
}

int main(void)
{
    static double memory[5];
    int objects[KINDS] = {MPI_COMM_WORLD, MPI_INT};
    MPI_Init(NULL, NULL);
    MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &objects[WIN]);
    for (int kind = 0; kind < KINDS; kind++)
        for (int maker = 0; maker < LANGUAGES; maker++)
            for (int writer = 0; writer < LANGUAGES && (maker != AS_INTEGER || kind == COMM); writer++)
                try(maker, writer, kind, objects[kind]);

    /* The library writes attributes on communicators and windows, and none on datatypes. */
    int tag_ub = *(int *) get_in_c(COMM, MPI_COMM_WORLD, MPI_TAG_UB), win = objects[WIN];
    CHECK(tag_ub >= 32767);
    expect_in_fortran(COMM, MPI_COMM_WORLD, fortran_key(1), tag_ub);
    CHECK(*(int *) get_in_c(COMM, MPI_COMM_WORLD, MPI_IO) == MPI_ANY_SOURCE);
    expect_in_fortran(COMM, MPI_COMM_WORLD, fortran_key(2), MPI_ANY_SOURCE);
    CHECK(*(int *) get_in_c(WIN, win, MPI_WIN_DISP_UNIT) == sizeof *memory);
    expect_in_fortran(WIN, win, fortran_key(3), sizeof *memory);
    CHECK(*(MPI_Aint *) get_in_c(WIN, win, MPI_WIN_SIZE) == sizeof memory);
    expect_in_fortran(WIN, win, fortran_key(4), sizeof memory);
    CHECK(get_in_c(WIN, win, MPI_WIN_BASE) == memory);
    expect_in_fortran(WIN, win, fortran_key(5), (MPI_Aint) memory);

    MPI_Win_free(&win);
    MPI_Finalize();
    puts("passed");
}
