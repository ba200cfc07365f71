/* Both kernels widen the samples of two taps side by side, for a multiply that adds pairs. */
#include "ops/image/resize.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "ops/tensor/convert.h"

#define ZERO (-128) /* As the index of a byte shuffle. */

HR_TARGET_AVX2 static inline __m256i halves(void)
{
    return _mm256_set1_epi32(1 << (HR_WEIGHT_BITS - 1));
}

HR_TARGET_AVX2 static inline __m256i add_products(__m256i sums, __m256i samples, __m256i weights)
{
    return _mm256_add_epi32(sums, _mm256_madd_epi16(samples, weights));
}

HR_TARGET_AVX2 static inline __m256i narrow(__m256i a, __m256i b)
{
    return _mm256_packs_epi32(_mm256_srai_epi32(a, HR_WEIGHT_BITS),
                              _mm256_srai_epi32(b, HR_WEIGHT_BITS));
}

/* From four pixels in each half, pick two neighbours: their red, then green, then blue. */
HR_TARGET_AVX2 static inline __m256i pick_pair(char first, char second)
{
    return _mm256_broadcastsi128_si256(
        _mm_setr_epi8(first, ZERO, second, ZERO, (char)(first + 1), ZERO, (char)(second + 1), ZERO,
                      (char)(first + 2), ZERO, (char)(second + 2), ZERO, ZERO, ZERO, ZERO, ZERO));
}

HR_TARGET_AVX2 static inline __m256i load_halves(const uint8_t *low, const uint8_t *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)low)),
                                   _mm_loadu_si128((const __m128i *)high), 1);
}

/* A tile at a time: outputs 0 and 1 in the low halves, and 2 and 3 in the high ones. */
HR_TARGET_AVX2 static HR_ALWAYS_INLINE void resize_tiles(const struct hr_filter *filter,
                                                         size_t taps, size_t channels,
                                                         const uint8_t *row, uint8_t *out)
{
    __m256i front = pick_pair(0, (char)channels);
    __m256i back = pick_pair((char)(2 * channels), (char)(3 * channels));
    __m256i close_up = _mm256_set1_epi64x(channels == 1 ? 0x0400 : 0x060504020100);
    const __m256i *tiles = (const __m256i *)filter->weights;
    const uint32_t *end = filter->starts + filter->outputs;
    for (const uint32_t *starts = filter->starts; starts < end; starts += HR_TILE) {
        __m256i evens = halves();
        __m256i odds = halves();
#pragma GCC unroll 2
        for (size_t tap = 0; tap < taps; tap += HR_TILE) {
            const uint8_t *at = row + tap * channels;
            __m256i tile = _mm256_load_si256(tiles++);
            __m256i even = load_halves(at + starts[0] * channels, at + starts[2] * channels);
            __m256i odd = load_halves(at + starts[1] * channels, at + starts[3] * channels);
            evens = add_products(evens, _mm256_shuffle_epi8(even, front),
                                 _mm256_shuffle_epi32(tile, 0x00));
            evens = add_products(evens, _mm256_shuffle_epi8(even, back),
                                 _mm256_shuffle_epi32(tile, 0x55));
            odds = add_products(odds, _mm256_shuffle_epi8(odd, front),
                                _mm256_shuffle_epi32(tile, 0xaa));
            odds = add_products(odds, _mm256_shuffle_epi8(odd, back),
                                _mm256_shuffle_epi32(tile, 0xff));
        }
        __m256i words = narrow(evens, odds);
        __m256i bytes = _mm256_shuffle_epi8(_mm256_packus_epi16(words, words), close_up);
        _mm_storel_epi64((__m128i *)out, _mm256_castsi256_si128(bytes));
        _mm_storel_epi64((__m128i *)(out + 2 * channels), _mm256_extracti128_si256(bytes, 1));
        out += HR_TILE * channels;
    }
}

HR_TARGET_AVX2 static void resize_across(const struct hr_filter *filter, size_t channels,
                                         const uint8_t *row, uint8_t *out)
{
    if (channels == 1)
        resize_tiles(filter, filter->taps, 1, row, out);
    else if (filter->taps == HR_TILE) /* Bilinear, under twice the result's width. */
        resize_tiles(filter, HR_TILE, HR_CHANNELS_MAX, row, out);
    else if (filter->taps == (size_t)2 * HR_TILE) /* Bicubic, likewise. */
        resize_tiles(filter, (size_t)2 * HR_TILE, HR_CHANNELS_MAX, row, out);
    else
        resize_tiles(filter, filter->taps, HR_CHANNELS_MAX, row, out);
}

HR_TARGET_AVX2 static void resize_down(const struct hr_filter *filter, size_t output,
                                       const uint8_t *const *rows, size_t size, uint8_t *out)
{
    const __m256i zero = _mm256_setzero_si256();
    const int16_t *weights = hr_weight_at(filter, output, 0);
    size_t count = filter->counts[output];
    for (size_t at = 0; at < size; at += sizeof(__m256i)) {
        __m256i sums[] = {halves(), halves(), halves(), halves()};
        for (size_t tap = 0; tap < count; tap += 2) {
            const int16_t *two = weights + (tap - tap % HR_TILE) * HR_TILE + tap % HR_TILE;
            __m256i pair = _mm256_set1_epi32((int)hr_load32(two));
            __m256i upper = _mm256_loadu_si256((const __m256i *)(rows[tap] + at));
            __m256i lower = _mm256_loadu_si256((const __m256i *)(rows[tap + 1] + at));
            __m256i left = _mm256_unpacklo_epi8(upper, lower);
            __m256i right = _mm256_unpackhi_epi8(upper, lower);
            sums[0] = add_products(sums[0], _mm256_unpacklo_epi8(left, zero), pair);
            sums[1] = add_products(sums[1], _mm256_unpackhi_epi8(left, zero), pair);
            sums[2] = add_products(sums[2], _mm256_unpacklo_epi8(right, zero), pair);
            sums[3] = add_products(sums[3], _mm256_unpackhi_epi8(right, zero), pair);
        }
        _mm256_storeu_si256((__m256i *)(out + at), _mm256_packus_epi16(narrow(sums[0], sums[1]),
                                                                       narrow(sums[2], sums[3])));
    }
}

const struct hr_resize_kernels hr_resize_avx2 = {resize_across, resize_down};

#endif
