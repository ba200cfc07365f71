/* CRC-32C (Castagnoli), the checksum of TFRecord. */
#ifndef HR_BASE_CRC32C_H
#define HR_BASE_CRC32C_H

#include <stddef.h>

#include "base/cpu.h"
#include "base/numbers.h"

/* With the best kernel that the process had at its first call. */
uint32_t hr_crc32c(const void *data, size_t size);

/* The reference for the other kernels. */
uint32_t hr_crc32c_portable(const void *data, size_t size);

#ifdef __x86_64__
#include <nmmintrin.h>
#include <wmmintrin.h>

/* For any size, with no load outside the input. */
HR_TARGET_AVX2 uint32_t hr_crc32c_interleaved(const void *data, size_t size);

/* The fastest kernel for long inputs: ISA-L's if the build has it. */
HR_TARGET_AVX2 uint32_t hr_crc32c_long(const void *data, size_t size);

#define HR_CRC32C_SHORT_BYTES 3072

struct hr_crc32c_constants {
    /* Item n is the state that 8 - n zero bytes turn into the initial state. */
    uint32_t lead_in[8];
    /* Item n is x^(64n - 33) modulo the polynomial, which moves a state past n words. */
    uint32_t past_words[2 * HR_CRC32C_SHORT_BYTES / 24 + 1];
};

const struct hr_crc32c_constants *hr_crc32c_constants(void);

HR_TARGET_AVX2 static inline uint32_t hr_crc32c_word(uint64_t word)
{
    return ~(uint32_t)_mm_crc32_u64(UINT32_MAX, word);
}

HR_TARGET_AVX2 static inline __m128i hr_crc32c_multiply(uint64_t state, uint32_t factor)
{
    return _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)state), _mm_cvtsi32_si128((int)factor),
                                0);
}

/* Advance over three runs of words at once, since each step waits three cycles for the last. */
HR_TARGET_AVX2 static inline uint64_t hr_crc32c_thirds(const struct hr_crc32c_constants *constants,
                                                       uint64_t state, const uint8_t *data,
                                                       size_t words)
{
    uint64_t second = 0;
    uint64_t third = 0;
    for (const uint8_t *word = data; word < data + 8 * words; word += 8) {
        state = _mm_crc32_u64(state, hr_load64(word));
        second = _mm_crc32_u64(second, hr_load64(word + 8 * words));
        third = _mm_crc32_u64(third, hr_load64(word + 16 * words));
    }
    __m128i moved = _mm_xor_si128(hr_crc32c_multiply(state, constants->past_words[2 * words]),
                                  hr_crc32c_multiply(second, constants->past_words[words]));
    return _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(moved)) ^ third;
}

/*
 * For loops over records of up to HR_CRC32C_SHORT_BYTES. What does not divide into thirds goes
 * first and without a branch, the odd bytes behind zeros that fill their word, so that there is
 * no tail to mispredict. It loads 24 bytes at data even if size is less.
 */
HR_TARGET_AVX2 static inline uint32_t hr_crc32c_short(const struct hr_crc32c_constants *constants,
                                                      const uint8_t *data, size_t size)
{
    size_t odd = size % 8;
    size_t words = size / 24;
    size_t lead = size - 24 * words;
    uint64_t states[3];
    states[0] = _mm_crc32_u64(constants->lead_in[odd], hr_load64(data) << 1 << (63 - 8 * odd));
    states[1] = _mm_crc32_u64(states[0], hr_load64(data + odd));
    states[2] = _mm_crc32_u64(states[1], hr_load64(data + odd + 8));
    return ~(uint32_t)hr_crc32c_thirds(constants, states[lead / 8], data + lead, words);
}
#endif

#endif
