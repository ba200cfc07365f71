/*
 * Scalar stand-ins for the AVX-512 intrinsics that the kernels use, so that any machine can check
 * their logic. Include it before a kernel's source. Debian's SIMDe has no byte compression.
 */
#ifndef HR_TESTS_EMULATED_AVX512_H
#define HR_TESTS_EMULATED_AVX512_H

#include <stdint.h>
#include <string.h>

#include "base/cpu.h"
#include "base/numbers.h"

#define HR_EMULATED_AVX512
#undef HR_TARGET_AVX512
#define HR_TARGET_AVX512

typedef union {
    uint8_t u8[64];
    int8_t i8[64];
    uint16_t u16[32];
    int16_t i16[32];
    uint32_t u32[16];
    uint64_t u64[8];
} __m512i;

/* Define an intrinsic whose result has the given value in each lane i. */
#define LANEWISE(name, parameters, lanes, value)                                                   \
    static inline __m512i name parameters                                                          \
    {                                                                                              \
        __m512i result;                                                                            \
        for (size_t i = 0; i < HR_COUNT_OF(result.lanes); i++)                                     \
            result.lanes[i] = (value);                                                             \
        return result;                                                                             \
    }

static inline int16_t saturate16(int value)
{
    return (int16_t)(value > INT16_MAX ? INT16_MAX : value < INT16_MIN ? INT16_MIN : value);
}

LANEWISE(_mm512_loadu_si512, (const void *from), u8, ((const uint8_t *)from)[i])
LANEWISE(_mm512_set1_epi8, (char a), u8, (uint8_t)a)
LANEWISE(_mm512_set1_epi16, (short a), u16, (uint16_t)a)
LANEWISE(_mm512_set1_epi32, (int a), u32, (uint32_t)a)
LANEWISE(_mm512_set1_epi64, (long long a), u64, (uint64_t)a)
LANEWISE(_mm512_or_si512, (__m512i a, __m512i b), u64, a.u64[i] | b.u64[i])
LANEWISE(_mm512_and_si512, (__m512i a, __m512i b), u64, a.u64[i] & b.u64[i])
LANEWISE(_mm512_andnot_si512, (__m512i a, __m512i b), u64, ~a.u64[i] & b.u64[i])
LANEWISE(_mm512_add_epi8, (__m512i a, __m512i b), u8, (uint8_t)(a.u8[i] + b.u8[i]))
LANEWISE(_mm512_add_epi32, (__m512i a, __m512i b), u32, a.u32[i] + b.u32[i])
LANEWISE(_mm512_srli_epi64, (__m512i a, unsigned bits), u64, bits > 63 ? 0 : a.u64[i] >> bits)
LANEWISE(_mm512_permutexvar_epi8, (__m512i index, __m512i a), u8, a.u8[index.u8[i] & 63])
/* The first operand is unsigned and the second signed. */
LANEWISE(_mm512_maddubs_epi16, (__m512i a, __m512i b), i16,
         saturate16(a.u8[2 * i] * b.i8[2 * i] + a.u8[2 * i + 1] * b.i8[2 * i + 1]))
LANEWISE(_mm512_madd_epi16, (__m512i a, __m512i b), u32,
         (uint32_t)(a.i16[2 * i] * b.i16[2 * i]) + (uint32_t)(a.i16[2 * i + 1] * b.i16[2 * i + 1]))

static inline void _mm512_storeu_si512(void *to, __m512i a)
{
    memcpy(to, &a, sizeof a);
}

static inline uint64_t _mm512_movepi8_mask(__m512i a)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < sizeof a; i++)
        mask |= (uint64_t)(a.u8[i] >> 7) << i;
    return mask;
}

static inline __m512i _mm512_mask_compress_epi8(__m512i rest, uint64_t mask, __m512i a)
{
    size_t kept = 0;
    for (size_t i = 0; i < sizeof a; i++) {
        if (mask >> i & 1)
            rest.u8[kept++] = a.u8[i];
    }
    return rest;
}

#endif
