#include "ops/tensor/convert.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/numbers.h"

enum {
    CHUNK_ITEMS = 256,
    BLOCK_ITEMS = 32,
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_NAN = 0x7e00,
    HALF_FRACTION_BITS = 10,
    HALF_ONE = 1 << HALF_FRACTION_BITS,
    HALF_EXPONENT_MIN = -14
};

struct hr_value_range hr_type_range(enum hr_type type)
{
    if (type == HR_BOOL || type == HR_UINT64)
        return (struct hr_value_range){0, type == HR_BOOL ? 1 : INT64_MAX};
    uint64_t width = UINT64_MAX >> (64 - 8 * hr_type_size(type));
    return (struct hr_value_range){type <= HR_INT64 ? ~(width >> 1) : 0, width};
}

double hr_half_to_double(uint16_t half)
{
    int exponent = (half & HALF_INFINITY) >> HALF_FRACTION_BITS;
    int fraction = half % HALF_ONE;
    double value = fraction ? NAN : INFINITY;
    if ((half & HALF_INFINITY) != HALF_INFINITY) {
        value = exponent ? ldexp(HALF_ONE + fraction, exponent - 1) : fraction;
        value = ldexp(value, HALF_EXPONENT_MIN - HALF_FRACTION_BITS);
    }
    return half & HALF_SIGN ? -value : value;
}

static uint16_t double_to_half(double value)
{
    uint64_t bits = hr_load64(&value);
    uint16_t sign = signbit(value) ? HALF_SIGN : 0;
    if (isnan(value))
        return sign | HALF_NAN;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    int stored_exponent = exponent < HALF_EXPONENT_MIN ? HALF_EXPONENT_MIN : exponent;
    int dropped_bits = 52 - HALF_FRACTION_BITS + stored_exponent - exponent;
    if (dropped_bits > 53)
        return sign;
    /* Round to the nearest, ties to even. A carry moves into the exponent, as it should. */
    uint64_t fraction = (bits & (UINT64_MAX >> 12)) | (uint64_t)1 << 52;
    fraction += ((uint64_t)1 << (dropped_bits - 1)) - 1 + (fraction >> dropped_bits & 1);
    uint64_t half = (uint64_t)(stored_exponent - HALF_EXPONENT_MIN) * HALF_ONE;
    return sign | (uint16_t)hr_min(half + (fraction >> dropped_bits), HALF_INFINITY);
}

bool hr_store_half(double value, void *out)
{
    uint16_t half = double_to_half(value);
    memcpy(out, &half, sizeof half);
    return (half & ~HALF_SIGN) != HALF_INFINITY || isinf(value);
}

static HR_ALWAYS_INLINE void widen_sized(const uint8_t *items, size_t count, size_t size,
                                         uint64_t lowest, uint64_t *out)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, items + i * size, size);
        out[i] = (value ^ -lowest) + lowest; /* Extends the sign, if the type has one. */
    }
}

static void widen(enum hr_type type, const uint8_t *items, size_t count, uint64_t *out)
{
    uint64_t lowest = hr_type_range(type).lowest;
    switch (hr_type_size(type)) {
    case 1:
        widen_sized(items, count, 1, lowest, out);
        break;
    case 2:
        widen_sized(items, count, 2, lowest, out);
        break;
    case 4:
        widen_sized(items, count, 4, lowest, out);
        break;
    default:
        memcpy(out, items, count * sizeof *out);
    }
}

/* Returns the union of every value's distance from lowest, so that the loop has no branch. */
static HR_ALWAYS_INLINE uint64_t narrow_sized(const uint8_t *wide, size_t count, size_t size,
                                              uint64_t lowest, uint8_t *out)
{
    uint64_t distances = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t value = hr_load64(wide + i * sizeof value);
        distances |= value - lowest;
        memcpy(out + i * size, &value, size);
    }
    return distances;
}

static size_t narrow(const uint8_t *wide, size_t count, struct hr_value_range range, size_t size,
                     uint8_t *out)
{
    uint64_t distances = size == 1   ? narrow_sized(wide, count, 1, range.lowest, out)
                         : size == 2 ? narrow_sized(wide, count, 2, range.lowest, out)
                         : size == 4 ? narrow_sized(wide, count, 4, range.lowest, out)
                                     : narrow_sized(wide, count, 8, range.lowest, out);
    if (distances <= range.width)
        return count;
    size_t i = 0;
    while (i < count && hr_load64(wide + i * sizeof(uint64_t)) - range.lowest <= range.width)
        i++;
    return i;
}

static size_t integers_to_floats(enum hr_type from, const uint8_t *wide, size_t count,
                                 enum hr_type to, uint8_t *out)
{
    size_t size = hr_type_size(to);
    unsigned digits = to == HR_FLOAT16 ? 11 : to == HR_FLOAT32 ? 24 : 53;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = hr_load64(wide + i * sizeof bits);
        bool negative = from != HR_UINT64 && (int64_t)bits < 0;
        uint64_t magnitude = negative ? -bits : bits;
        if (magnitude >> digits && magnitude >> __builtin_ctzll(magnitude) >> digits)
            return i;
        if (!hr_store_float(to, negative ? -(double)magnitude : (double)magnitude, out + i * size))
            return i;
    }
    return count;
}

/* wide holds items of the type from, each widened to 64 bits. */
static size_t convert_wide(enum hr_type from, const uint8_t *wide, size_t count, enum hr_type to,
                           uint8_t *out)
{
    if (hr_type_is_float(to))
        return integers_to_floats(from, wide, count, to, out);
    struct hr_value_range range = hr_type_range(to);
    if (from == HR_UINT64 && range.lowest)
        range = (struct hr_value_range){0, range.width >> 1};
    return narrow(wide, count, range, hr_type_size(to), out);
}

/*
 * Ids are seldom negative, and then changing their type only adds or drops zeros. Blocks have a
 * fixed size so that compilers vectorise them at -O2. Stops before a block with a bit above most.
 */
#define DEFINE_RESIZE(from_bits, to_bits)                                                          \
    static size_t resize_##from_bits##_to_##to_bits(const uint8_t *restrict items, size_t count,   \
                                                    uint64_t most, uint8_t *restrict out)          \
    {                                                                                              \
        typedef uint##from_bits##_t __attribute__((aligned(1), may_alias)) from_type;              \
        typedef uint##to_bits##_t __attribute__((aligned(1), may_alias)) to_type;                  \
        size_t done = 0;                                                                           \
        for (; count - done >= BLOCK_ITEMS; done += BLOCK_ITEMS) {                                 \
            const from_type *source = (const from_type *)items + done;                             \
            to_type *target = (to_type *)out + done;                                               \
            uint##from_bits##_t bits = 0;                                                          \
            for (size_t i = 0; i < BLOCK_ITEMS; i++) {                                             \
                bits |= source[i];                                                                 \
                target[i] = (to_type)source[i];                                                    \
            }                                                                                      \
            if (bits > most)                                                                       \
                break;                                                                             \
        }                                                                                          \
        return done;                                                                               \
    }
#define DEFINE_RESIZES(bits)                                                                       \
    DEFINE_RESIZE(bits, 8) DEFINE_RESIZE(bits, 16) DEFINE_RESIZE(bits, 32) DEFINE_RESIZE(bits, 64)
#define RESIZES(bits)                                                                              \
    {                                                                                              \
        resize_##bits##_to_8, resize_##bits##_to_16, resize_##bits##_to_32, resize_##bits##_to_64  \
    }

DEFINE_RESIZES(8)
DEFINE_RESIZES(16)
DEFINE_RESIZES(32)
DEFINE_RESIZES(64)

/* Convert as many of the first integers as is quick. Returns how many. */
static size_t resize(enum hr_type from, const uint8_t *items, size_t count, enum hr_type to,
                     uint8_t *out)
{
    static size_t (*const kernels[][4])(const uint8_t *, size_t, uint64_t, uint8_t *) = {
        RESIZES(8), RESIZES(16), RESIZES(32), RESIZES(64)};
    struct hr_value_range stored = hr_type_range(from);
    struct hr_value_range wanted = hr_type_range(to);
    uint64_t most = hr_min(stored.lowest + stored.width, wanted.lowest + wanted.width);
    return kernels[__builtin_ctzll(hr_type_size(from))][__builtin_ctzll(hr_type_size(to))](
        items, count, most, out);
}

static size_t convert_generally(enum hr_type from, const uint8_t *source, size_t count,
                                enum hr_type to, uint8_t *target)
{
    size_t from_size = hr_type_size(from);
    size_t to_size = hr_type_size(to);
    if (hr_type_is_float(from)) {
        size_t i = 0;
        while (i < count && hr_store_float(to, hr_load_float(from, source + i * from_size),
                                           target + i * to_size))
            i++;
        return i;
    }
    if (from_size == sizeof(uint64_t))
        return convert_wide(from, source, count, to, target);
    for (size_t done = 0; done < count; done += CHUNK_ITEMS) {
        uint64_t wide[CHUNK_ITEMS];
        size_t chunk = hr_min(count - done, CHUNK_ITEMS);
        widen(from, source + done * from_size, chunk, wide);
        size_t fitted = convert_wide(from, (uint8_t *)wide, chunk, to, target + done * to_size);
        if (fitted < chunk)
            return done + fitted;
    }
    return count;
}

size_t hr_convert(enum hr_type from, const void *items, size_t count, enum hr_type to, void *out)
{
    /* A stored bool may be any byte, so it is checked like a number. */
    if (from == to && from != HR_BOOL) {
        memcpy(out, items, count * hr_type_size(to));
        return count;
    }
    if (count < BLOCK_ITEMS || hr_type_is_float(from) || hr_type_is_float(to))
        return convert_generally(from, items, count, to, out);
    size_t done = resize(from, items, count, to, out);
    return done + convert_generally(from, (const uint8_t *)items + done * hr_type_size(from),
                                    count - done, to, (uint8_t *)out + done * hr_type_size(to));
}

void hr_error_append_number(struct hr_error *error, enum hr_type type, const void *item)
{
    if (hr_type_is_float(type)) {
        hr_error_append(error, "%.9g", hr_load_float(type, item));
        return;
    }
    uint64_t bits;
    widen(type, item, 1, &bits);
    if (type == HR_UINT64)
        hr_error_append(error, "%" PRIu64, bits);
    else
        hr_error_append(error, "%" PRId64, (int64_t)bits);
}
