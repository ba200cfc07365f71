/*
 * Varint kernels for AVX-512: VBMI2 lists where a block's varints start, and VBMI fetches them 16
 * at a time. The tests also compile this file over scalar stand-ins for the intrinsics.
 */
#include "ops/fields/example/varint_blocks.h"

#if defined(__x86_64__) || defined(HR_EMULATED_AVX512)
#ifndef HR_EMULATED_AVX512
#include <immintrin.h>
#endif

enum { BLOCK_BYTES = 60, LANES = 16 };

_Static_assert(LANES <= HR_VARINT_SPILL_VALUES, "a step always stores 16 values");

static const uint8_t positions[HR_VARINT_WINDOW_BYTES] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
    22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43,
    44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63};

/*
 * Which of a step's values each byte belongs to. Values 0 to 7 go to the even 32-bit lanes and 8
 * to 15 to the odd ones, so a mask and a shift widen them in order.
 */
static const uint32_t lane_values[LANES] = {
    0x00000000, 0x08080808, 0x01010101, 0x09090909, 0x02020202, 0x0a0a0a0a, 0x03030303, 0x0b0b0b0b,
    0x04040404, 0x0c0c0c0c, 0x05050505, 0x0d0d0d0d, 0x06060606, 0x0e0e0e0e, 0x07070707, 0x0f0f0f0f};

HR_TARGET_AVX512 static inline uint64_t marks(const uint8_t *window)
{
    return _mm512_movepi8_mask(_mm512_loadu_si512(window));
}

/* Turn each lane's bytes into the value of the varint that they begin with. */
HR_TARGET_AVX512 static inline __m512i join_lanes(__m512i lanes)
{
    __m512i low_bits = _mm512_set1_epi8(0x7f);
    /* Adding 1 carries through the bytes that go on, and clears the low bits up to the end. */
    __m512i after_end = _mm512_add_epi32(_mm512_or_si512(lanes, low_bits), _mm512_set1_epi32(1));
    __m512i digits = _mm512_andnot_si512(after_end, _mm512_and_si512(lanes, low_bits));
    __m512i pairs = _mm512_maddubs_epi16(_mm512_set1_epi16((short)(128 << 8 | 1)), digits);
    return _mm512_madd_epi16(pairs, _mm512_set1_epi32(128 * 128 << 16 | 1));
}

HR_TARGET_AVX512 static inline int64_t *decode_narrow(const uint8_t *window, uint64_t starts,
                                                      int64_t *values)
{
    __m512i bytes = _mm512_loadu_si512(window);
    __m512i all_positions = _mm512_loadu_si512(positions);
    /* The merging form: the zeroing one waits for its destination on Zen 4 and 5. */
    __m512i start_positions = _mm512_mask_compress_epi8(all_positions, starts, all_positions);
    __m512i wanted = _mm512_loadu_si512(lane_values);
    size_t found = (size_t)__builtin_popcountll(starts);
    for (size_t done = 0; done < found; done += LANES) {
        __m512i first_bytes = _mm512_permutexvar_epi8(wanted, start_positions);
        __m512i shuffle = _mm512_add_epi8(first_bytes, _mm512_set1_epi32(0x03020100));
        __m512i joined = join_lanes(_mm512_permutexvar_epi8(shuffle, bytes));
        _mm512_storeu_si512(values + done, _mm512_and_si512(joined, _mm512_set1_epi64(UINT32_MAX)));
        _mm512_storeu_si512(values + done + LANES / 2, _mm512_srli_epi64(joined, 32));
        wanted = _mm512_add_epi8(wanted, _mm512_set1_epi8(LANES));
    }
    return values + found;
}

HR_TARGET_AVX512 static size_t count(const uint8_t *bytes, size_t size)
{
    return hr_varint_count_blocks(bytes, size, marks);
}

HR_TARGET_AVX512 static size_t decode(const uint8_t *bytes, size_t size, int64_t *values)
{
    return hr_varint_decode_blocks(bytes, size, values, BLOCK_BYTES, marks, decode_narrow,
                                   hr_varint_decode_wide_avx2);
}

const struct hr_varint_kernels *hr_varint_kernels_avx512(void)
{
    static const struct hr_varint_kernels kernels = {count, decode};
    return &kernels;
}
#endif
