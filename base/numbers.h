/* Small arithmetic, and loads from unaligned bytes. */
#ifndef HR_BASE_NUMBERS_H
#define HR_BASE_NUMBERS_H

#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
               "Headrace needs a 64-bit little-endian machine");

#define HR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HR_KIB ((uint64_t)1 << 10)
#define HR_MIB ((uint64_t)1 << 20)
#define HR_CACHE_LINE 64

static inline uint64_t hr_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t hr_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t hr_clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return hr_min(hr_max(value, low), high);
}

static inline uint64_t hr_divide_up(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline uint64_t hr_round_up(uint64_t value, uint64_t multiple)
{
    return hr_divide_up(value, multiple) * multiple;
}

/* These two stop at UINT64_MAX, so that a size that overflows fails any limit. */
static inline uint64_t hr_add_saturating(uint64_t a, uint64_t b)
{
    uint64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t hr_multiply_saturating(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

enum { HR_COUNTED_AT_ONCE = 8 };

/* Writes whole groups, which the compiler vectorises, and so may pass count by part of one. */
static inline void hr_count_up(uint32_t *out, uint32_t first, uint32_t count)
{
    for (uint32_t group = 0; group < count;
         group += HR_COUNTED_AT_ONCE, out += HR_COUNTED_AT_ONCE) {
        for (uint32_t i = 0; i < HR_COUNTED_AT_ONCE; i++)
            out[i] = first + group + i;
    }
}

static inline uint32_t hr_load32(const void *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint64_t hr_load64(const void *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

#endif
