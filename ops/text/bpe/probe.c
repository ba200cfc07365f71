#include "ops/text/bpe/probe.h"

/* No slot with ids has a key of zero, so copying the hits needs no other check for the end. */
static void mark_end(struct hr_probes *probes)
{
    probes->keys[probes->pieces.count] = (union hr_word_key){0};
    probes->offsets[probes->pieces.count] = 0;
}

static void prepare_portable(const struct hr_word_cache *shared, struct hr_probes *probes)
{
    const struct hr_word_cache cache = *shared; /* No store can alias a copy. */
    const uint8_t *text = probes->pieces.text;
    const uint32_t *bounds = probes->pieces.bounds;
    for (uint64_t i = 0, count = probes->pieces.count; i < count; i++) {
        union hr_word_key key = hr_short_word_key(text + bounds[i], bounds[i + 1] - bounds[i]);
        probes->keys[i] = key;
        probes->offsets[i] = hr_word_bucket_offset(&cache, key);
        __builtin_prefetch(hr_word_slots(&cache, probes->offsets[i]));
    }
    mark_end(probes);
}

static uint64_t copy_hits_portable(const struct hr_word_cache *shared,
                                   const struct hr_probes *probes, uint64_t first, uint32_t **ids)
{
    const struct hr_word_cache cache = *shared;
    uint32_t *out = *ids;
    uint64_t i = first;
    for (;; i++) {
        const struct hr_word_slot *slot = hr_word_slots(&cache, probes->offsets[i]);
        if (!hr_word_keys_equal(slot->key, probes->keys[i]) || !slot->count)
            break;
        out += hr_word_slot_copy(slot, out);
    }
    *ids = out;
    return i;
}

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 8 };

_Static_assert(LANES <= HR_PIECES_SLACK, "The last vector of words may be filled up");

/* The keys of words i and i + 1. masks has the byte offset of each word's mask. */
HR_TARGET_AVX2 static inline __m256i two_keys(const uint8_t *text, const uint32_t *bounds,
                                              const uint32_t *masks, uint64_t i)
{
    const uint8_t *table = (const uint8_t *)hr_word_key_masks;
    __m256i bytes =
        _mm256_loadu2_m128i((const void *)(text + bounds[i + 1]), (const void *)(text + bounds[i]));
    __m256i mask =
        _mm256_loadu2_m128i((const void *)(table + masks[i + 1]), (const void *)(table + masks[i]));
    return _mm256_andnot_si256(bytes, mask);
}

HR_TARGET_AVX2 static void prepare_avx2(const struct hr_word_cache *cache, struct hr_probes *probes)
{
    const uint8_t *text = probes->pieces.text, *buckets = cache->buckets;
    uint32_t *bounds = probes->pieces.bounds, *offsets = probes->offsets;
    uint64_t count = probes->pieces.count;
    _mm256_storeu_si256((void *)(bounds + count + 1), _mm256_set1_epi32((int)bounds[count]));

    uint32_t masks[HR_PIECES_MAX + HR_PIECES_SLACK];
    for (uint64_t i = 0; i < count; i += LANES) {
        __m256i sizes = _mm256_sub_epi32(_mm256_loadu_si256((const void *)(bounds + i + 1)),
                                         _mm256_loadu_si256((const void *)(bounds + i)));
        sizes = _mm256_min_epu32(sizes, _mm256_set1_epi32(HR_KEY_BYTES + 1));
        _mm256_storeu_si256((void *)(masks + i), _mm256_slli_epi32(sizes, 4));
    }

    __m256i factors = _mm256_broadcastsi128_si256((__m128i)HR_WORD_HASH_FACTORS);
    __m256i bucket_factor = _mm256_set1_epi32((int)cache->bucket_factor);
    __m256i bucket_shift = _mm256_set1_epi32((int)cache->bucket_shift);
    for (uint64_t i = 0; i < count; i += LANES) {
        __m256i terms[LANES / 2];
#pragma GCC unroll 4
        for (uint64_t pair = 0; pair < LANES / 2; pair++) {
            __m256i keys = two_keys(text, bounds, masks, i + 2 * pair);
            _mm256_storeu_si256((void *)&probes->keys[i + 2 * pair], keys);
            terms[pair] = _mm256_mullo_epi32(keys, factors);
        }
        /* The sums come out with the even words in the low half. */
        __m256i hashes = _mm256_hadd_epi32(_mm256_hadd_epi32(terms[0], terms[1]),
                                           _mm256_hadd_epi32(terms[2], terms[3]));
        hashes = _mm256_permutevar8x32_epi32(hashes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        __m256i indexes = _mm256_srlv_epi32(
            _mm256_mullo_epi32(_mm256_srli_epi32(hashes, 8), bucket_factor), bucket_shift);
        _mm256_storeu_si256((void *)(offsets + i), _mm256_slli_epi32(indexes, 6));

        /* Those of the round before, which are ready in memory. */
        const uint32_t *earlier = offsets + (i ? i - LANES : 0);
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            __builtin_prefetch(buckets + earlier[lane]);
    }
    mark_end(probes);
}

HR_TARGET_AVX2 static uint64_t copy_hits_avx2(const struct hr_word_cache *shared,
                                              const struct hr_probes *probes, uint64_t first,
                                              uint32_t **ids)
{
    const struct hr_word_cache cache = *shared;
    const union hr_word_key *key = probes->keys + first;
    const uint32_t *offset = probes->offsets + first;
    uint32_t *out = *ids;
    for (;; key++, offset++) {
        const struct hr_word_slot *slot = hr_word_slots(&cache, *offset);
        __m128i difference = (__m128i)(slot->key.quarters ^ key->quarters);
        if (!_mm_testz_si128(difference, difference) || !slot->count)
            break;
        out += hr_word_slot_copy(slot, out);
    }
    *ids = out;
    return (uint64_t)(offset - probes->offsets);
}
#endif

struct hr_prober hr_prober_choose(enum hr_cpu_level level)
{
#ifdef __x86_64__
    if (level >= HR_CPU_AVX2)
        return (struct hr_prober){prepare_avx2, copy_hits_avx2};
#endif
    (void)level;
    return (struct hr_prober){prepare_portable, copy_hits_portable};
}
