/* external32 against the standard, and long double against the C compiler. */

static void pack_external(const void *data, int count, MPI_Datatype handle, void *out, MPI_Aint bytes) {
    MPI_Aint position = 0;
    MPI_Pack_external("external32", data, count, handle, out, bytes, &position);
    CHECK(position == bytes);
}

/* 5 is 1.25 times 2 to the 2: these are the leading bytes of each format. Integers end in it. */
static void spell_five(unsigned char *out, struct scalar scalar) {
    static const unsigned char floats[][3] = {
        [2] = {0x45}, [4] = {0x40, 0xa0}, [8] = {0x40, 0x14}, [16] = {0x40, 0x01, 0x40}};
    if (scalar.class < REAL) out[scalar.external - 1] = 5;
    else memcpy(out, floats[scalar.class == BFLOAT ? 4 : scalar.size], scalar.size == 2 ? 2 : 3);
}

static void external32(void) {
    EACH_TYPE(type) {
        struct array one = plain(type, 1);
        char *native = blank(one, 1), *room = blank(one, 1);
        unsigned char expected[32] = {0}, packed[32];
        MPI_Aint bytes = 0, reported;
        for (int i = 0; i < type->members; bytes += type->member[i++].external) {
            store_number(native + type->member[i].offset, type->member[i], 5);
            spell_five(expected + bytes, type->member[i]);
        }
        MPI_Pack_external_size("external32", 1, type->handle, &reported);
        pack_external(native, 1, type->handle, packed, bytes);
        CHECK(reported == bytes && memcmp(packed, expected, bytes) == 0);
        MPI_Unpack_external("external32", expected, bytes, &(MPI_Aint){0}, room, 1, type->handle);
        compare("external32", room, native, one, 1);
        free(room);
    }
    char packed[4];
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    int code = MPI_Pack_external("external32", &(long){1L << 31}, 1, MPI_LONG, packed, 4, &(MPI_Aint){0});
    CHECK(fails(code, MPI_ERR_CONVERSION, "2147483648 does not fit"));
}

enum { SAMPLES = 20000 };

/* Random, but often with the exponent at either end and the fraction next to a tie or a carry. */
static _Float128 sample(int index) {
    const bits one = 1, half_step = one << 48, fraction = (one << 112) - 1;
    uint64_t choice = mix(index);
    bits random = (bits) mix(choice) << 64 | mix(~choice);
    bits exponents[] = {0, 1, 0x7ffe, 0x7fff, random >> 112 & 0x7fff};
    bits highs[] = {0, 2 * half_step, fraction, random, random};
    bits lows[] = {0, 1, half_step - 1, half_step, half_step + 1, 2 * half_step - 1, random};
    union { bits bits; _Float128 value; } number = {
        random >> 127 << 127 | exponents[choice % 5] << 112 |
        (highs[choice / 5 % 5] & fraction & -(2 * half_step)) | lows[choice / 25 % 7] % (2 * half_step)};
    return number.value;
}

/* A cast may make a NaN quiet, which a copy need not. */
static int is_same(_Float128 a, _Float128 b) {
    return !__builtin_signbit(a) == !__builtin_signbit(b) && (a == b || (a != a && b != b));
}

static long double ours[SAMPLES], theirs[SAMPLES];
static _Float128 wide[SAMPLES];

static void long_double_in_external32(void) {
    static char packed[sizeof wide];
    for (int i = 0; i < SAMPLES; i++) ours[i] = wide[i] = sample(i);
    pack_external(wide, SAMPLES, MPI_REAL16, packed, sizeof packed);
    MPI_Unpack_external("external32", packed, sizeof packed, &(MPI_Aint){0}, theirs, SAMPLES, MPI_LONG_DOUBLE);
    pack_external(ours, SAMPLES, MPI_LONG_DOUBLE, packed, sizeof packed);
    MPI_Unpack_external("external32", packed, sizeof packed, &(MPI_Aint){0}, wide, SAMPLES, MPI_REAL16);
    for (int i = 0; i < SAMPLES; i++) CHECK(is_same(theirs[i], ours[i]) && is_same(wide[i], ours[i]));
}

/* A value is rounded at most once, by a receiver that must, whichever ranks pass it on. */
static void long_double_between_ranks(void) {
    for (int root = 0; root < size; root++) {
        for (int i = 0; i < SAMPLES; i++) wide[i] = theirs[i] = rank == root ? sample(i) : 0;
        MPI_Bcast(theirs, SAMPLES, MPI_LONG_DOUBLE, root, MPI_COMM_WORLD);
        MPI_Bcast(wide, SAMPLES, MPI_REAL16, root, MPI_COMM_WORLD);
        for (int i = 0; i < SAMPLES; i++) CHECK(is_same(theirs[i], (long double) wide[i]));
    }
}

static void long_double(void) {
    long_double_in_external32();
    long_double_between_ranks();
}
