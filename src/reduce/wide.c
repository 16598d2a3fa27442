/* Arithmetic on long double and binary128, which Rust lacks. wide.rs declares it. */

#include <float.h>
#include <stddef.h>
#include <string.h>

#define UNALIGNED __attribute__((aligned(1), may_alias))

typedef long double long_double UNALIGNED;
#if LDBL_MANT_DIG == 113
typedef long double binary128 UNALIGNED;
#define LONG_DOUBLE_PADDING 0
#else
typedef __float128 binary128 UNALIGNED;
#define LONG_DOUBLE_PADDING 6
#endif

#define ELEMENTWISE(T, name, operator) \
    void cohort_##T##_##name(const T *left, const T *right, T *out, size_t bytes) \
    { \
        for (size_t i = 0; i < bytes / sizeof(T); i++) \
            store_##T(&out[i], left[i] operator right[i]); \
    }

/* Stores clear the padding, so that equal results have equal bytes.
 * Comparison gives -1, 0 or 1, or 2 for a NaN. */
#define ARITHMETIC(T, padding) \
    static void store_##T(T *out, T value) \
    { \
        *out = value; \
        memset((char *)(out + 1) - padding, 0, padding); \
    } \
    int cohort_##T##_compare(const T *left, const T *right) \
    { \
        return *left < *right ? -1 : *left > *right ? 1 : *left == *right ? 0 : 2; \
    } \
    void cohort_##T##_complex_product(const T *left, const T *right, T *out, size_t bytes) \
    { \
        for (size_t i = 0; i < bytes / sizeof(T); i += 2) { \
            T a = left[i], b = left[i + 1], c = right[i], d = right[i + 1]; \
            store_##T(&out[i], a * c - b * d); \
            store_##T(&out[i + 1], a * d + b * c); \
        } \
    } \
    ELEMENTWISE(T, sum, +) \
    ELEMENTWISE(T, product, *)

ARITHMETIC(long_double, LONG_DOUBLE_PADDING)
ARITHMETIC(binary128, 0)
