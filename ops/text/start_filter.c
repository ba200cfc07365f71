#include "ops/text/start_filter.h"

#include <stdbool.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

static void add_pair(struct hr_start_filter *filter, uint8_t first, uint8_t second)
{
    if (!filter->bucket_of[first])
        filter->bucket_of[first] = (uint8_t)(1U << filter->first_byte_count++ % 8);
    filter->pairs[first][second / 8] |= (uint8_t)(1U << second % 8);
    const unsigned halves[] = {first % 16U, first / 16U, second % 16U, second / 16U};
    for (size_t i = 0; i < 4; i++)
        filter->buckets_by_half[i][halves[i]] |= filter->bucket_of[first];
}

void hr_start_filter_add(struct hr_start_filter *filter, struct hr_bytes string)
{
    if (string.size > 1)
        add_pair(filter, string.data[0], string.data[1]);
    else
        for (unsigned second = 0; second <= UINT8_MAX; second++)
            add_pair(filter, string.data[0], (uint8_t)second);
}

static bool may_start(const struct hr_start_filter *filter, const uint8_t *at)
{
    return filter->bucket_of[at[0]] && filter->pairs[at[0]][at[1] / 8] >> at[1] % 8 & 1;
}

#ifdef __x86_64__

HR_TARGET_AVX2 static __m256i buckets_of(const uint8_t (*by_half)[16], const uint8_t *at)
{
    __m256i bytes = _mm256_loadu_si256((const __m256i *)at), half = _mm256_set1_epi8(15);
    __m256i by_low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)by_half[0]));
    __m256i by_high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)by_half[1]));
    return _mm256_shuffle_epi8(by_low, bytes & half) &
           _mm256_shuffle_epi8(by_high, _mm256_srli_epi16(bytes, 4) & half);
}

HR_TARGET_AVX2 static const uint8_t *find_avx2(const struct hr_start_filter *filter,
                                               const uint8_t *at, const uint8_t *end)
{
    for (; at < end; at += sizeof(__m256i)) {
        __m256i buckets = buckets_of(filter->buckets_by_half, at) &
                          buckets_of(filter->buckets_by_half + 2, at + 1);
        __m256i is_clear = _mm256_cmpeq_epi8(buckets, _mm256_setzero_si256());
        for (uint32_t hits = ~(uint32_t)_mm256_movemask_epi8(is_clear); hits; hits &= hits - 1) {
            const uint8_t *hit = at + __builtin_ctz(hits);
            if (hit >= end)
                return end;
            if (may_start(filter, hit))
                return hit;
        }
    }
    return end;
}

#endif

const uint8_t *hr_start_filter_find(const struct hr_start_filter *filter, const uint8_t *at,
                                    const uint8_t *end, enum hr_cpu_level level)
{
    (void)level;
#ifdef __x86_64__
    if (level >= HR_CPU_AVX2)
        return find_avx2(filter, at, end);
#endif
    while (at < end && !may_start(filter, at))
        at++;
    return at;
}
