/* The same floats as the spec's table of items, computed eight at a time. */
#include "ops/image/store.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 8, LOADED_PIXELS = 10 /* The last load reaches into the tenth pixel. */ };

/*
 * samples / 255, to the same bits, with no division. The product with the leading 17 bits of 1/255
 * is exact, so only the sum rounds.
 */
HR_TARGET_AVX2 static inline __m256 to_unit(__m256 samples)
{
    const double leading = 0x10101p-24;
    return _mm256_add_ps(_mm256_mul_ps(samples, _mm256_set1_ps((float)leading)),
                         _mm256_mul_ps(samples, _mm256_set1_ps((float)(1.0 / 255 - leading))));
}

HR_TARGET_AVX2 size_t hr_normalize_planes_avx2(const struct hr_image_spec *image,
                                               const uint8_t *samples, size_t pixels,
                                               size_t plane_items, uint8_t *out)
{
    __m256 means[HR_CHANNELS_MAX];
    __m256 stds[HR_CHANNELS_MAX];
    __m256i picks[HR_CHANNELS_MAX]; /* Each widens one channel of four pixels, in each half. */
    for (int channel = 0; channel < HR_CHANNELS_MAX; channel++) {
        means[channel] = _mm256_set1_ps((float)image->mean[channel]);
        stds[channel] = _mm256_set1_ps((float)image->std[channel]);
        picks[channel] = _mm256_add_epi32(_mm256_setr_epi32(0, 3, 6, 9, 0, 3, 6, 9),
                                          _mm256_set1_epi32((int)0x80808000 + channel));
    }
    size_t x = 0;
    for (; x + LOADED_PIXELS <= pixels; x += LANES) {
        const uint8_t *at = samples + x * HR_CHANNELS_MAX;
        __m256i eight = _mm256_loadu2_m128i((const __m128i *)(at + 12), (const __m128i *)at);
#pragma GCC unroll 3
        for (size_t channel = 0; channel < HR_CHANNELS_MAX; channel++) {
            __m256 unit = to_unit(_mm256_cvtepi32_ps(_mm256_shuffle_epi8(eight, picks[channel])));
            _mm256_storeu_ps((float *)(out + (channel * plane_items + x) * sizeof(float)),
                             _mm256_div_ps(_mm256_sub_ps(unit, means[channel]), stds[channel]));
        }
    }
    return x;
}

#endif
