#include "io/cache/checksum.h"

#include "base/cpu.h"
#include "base/numbers.h"
#include "base/random.h"

static uint64_t hash_portable(const uint8_t *key, const uint8_t *page)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < HR_PAGE_BYTES; at += 8) {
        uint32_t low = hr_load32(page + at) + hr_load32(key + at);
        uint32_t high = hr_load32(page + at + 4) + hr_load32(key + at + 4);
        sum += (uint64_t)low * high;
    }
    return sum;
}

#ifdef __x86_64__
#include <immintrin.h>

HR_TARGET_AVX2 static uint64_t hash_avx2(const uint8_t *key, const uint8_t *page)
{
    __m256i sums = _mm256_setzero_si256();
#pragma GCC unroll 8
    for (size_t at = 0; at < HR_PAGE_BYTES; at += sizeof sums) {
        __m256i words = _mm256_add_epi32(_mm256_loadu_si256((const void *)(page + at)),
                                         _mm256_loadu_si256((const void *)(key + at)));
        sums = _mm256_add_epi64(sums, _mm256_mul_epu32(words, _mm256_srli_epi64(words, 32)));
    }
    uint64_t lanes[4];
    _mm256_storeu_si256((void *)lanes, sums);
    return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}
#endif

void hr_page_hasher_init(struct hr_page_hasher *hasher, bool is_portable)
{
    struct hr_random random = {0};
    for (size_t at = 0; at < HR_PAGE_BYTES; at += 8)
        memcpy(hasher->key + at, &(uint64_t){hr_random_bits(&random)}, 8);
    hasher->kernel = hash_portable;
#ifdef __x86_64__
    if (!is_portable && hr_cpu_level() >= HR_CPU_AVX2)
        hasher->kernel = hash_avx2;
#else
    (void)is_portable;
#endif
}

uint64_t hr_page_hash(const struct hr_page_hasher *hasher, const uint8_t *bytes, size_t size)
{
    if (size == HR_PAGE_BYTES)
        return hasher->kernel(hasher->key, bytes);
    uint8_t page[HR_PAGE_BYTES] = {0};
    memcpy(page, bytes, size);
    return hasher->kernel(hasher->key, page);
}
