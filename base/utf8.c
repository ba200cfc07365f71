#include "base/utf8.h"

#include "base/numbers.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

size_t hr_utf8_character_bytes(const uint8_t *at, size_t left)
{
    if (*at < 0x80)
        return 1;
    size_t size = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    if (*at < 0xc2 || *at > 0xf4 || size > left)
        return 0;
    /* These bounds keep out overlong forms, surrogates and what lies beyond U+10FFFF. */
    uint8_t least = *at == 0xe0 ? 0xa0 : *at == 0xf0 ? 0x90 : 0x80;
    uint8_t most = *at == 0xed ? 0x9f : *at == 0xf4 ? 0x8f : 0xbf;
    bool is_valid = at[1] >= least && at[1] <= most;
    for (size_t i = 2; i < size; i++)
        is_valid &= (at[i] & 0xc0) == 0x80;
    return is_valid ? size : 0;
}

static const uint8_t *find_invalid(struct hr_bytes text)
{
    for (size_t at = 0, size; at < text.size; at += size) {
        size_t left = text.size - at;
        if (left >= sizeof(uint64_t) && !(hr_load64(text.data + at) & 0x8080808080808080))
            size = sizeof(uint64_t);
        else
            size = hr_utf8_character_bytes(text.data + at, left);
        if (!size)
            return text.data + at;
    }
    return NULL;
}

#ifdef __x86_64__

#define EACH(byte) _mm256_set1_epi8((char)(byte))

/* For each byte of a block, the one that lies so many places before it. */
#define EARLIER(block, before, places)                                                             \
    _mm256_alignr_epi8(block, _mm256_permute2x128_si256(before, block, 0x21), 16 - (places))

HR_TARGET_AVX2 static __m256i at_least(__m256i bytes, uint8_t least)
{
    return _mm256_cmpeq_epi8(_mm256_max_epu8(bytes, EACH(least)), bytes);
}

HR_TARGET_AVX2 static __m256i equal(__m256i bytes, uint8_t value)
{
    return _mm256_cmpeq_epi8(bytes, EACH(value));
}

/* The rules of hr_utf8_character_bytes(), for 32 bytes at once. */
HR_TARGET_AVX2 static inline __m256i faults_of(__m256i block, __m256i before)
{
    __m256i previous = EARLIER(block, before, 1);
    __m256i must_continue = at_least(previous, 0xc0) | at_least(EARLIER(block, before, 2), 0xe0) |
                            at_least(EARLIER(block, before, 3), 0xf0);
    __m256i continues = equal(block & EACH(0xc0), 0x80);
    __m256i from_a0 = at_least(block, 0xa0), from_90 = at_least(block, 0x90);
    return (must_continue ^ continues) | equal(block & EACH(0xfe), 0xc0) | at_least(block, 0xf5) |
           (equal(previous, 0xe0) & ~from_a0) | (equal(previous, 0xed) & from_a0) |
           (equal(previous, 0xf0) & ~from_90) | (equal(previous, 0xf4) & from_90);
}

HR_TARGET_AVX2 static bool is_valid_avx2(struct hr_bytes text)
{
    __m256i before = _mm256_setzero_si256(), faults = before;
    size_t at = 0;
    for (; at + sizeof before <= text.size; at += sizeof before) {
        __m256i block = _mm256_loadu_si256((const __m256i *)(text.data + at));
        if (_mm256_movemask_epi8(block | before)) /* ASCII after ASCII has no fault. */
            faults |= faults_of(block, before);
        before = block;
    }
    /* The zeros after the rest show up a last character that is cut. */
    __m256i rest = _mm256_setzero_si256();
    memcpy(&rest, text.data + at, text.size - at);
    return !_mm256_movemask_epi8(faults | faults_of(rest, before));
}

#endif

const uint8_t *hr_utf8_find_invalid(struct hr_bytes text, enum hr_cpu_level level)
{
    (void)level;
#ifdef __x86_64__
    if (level >= HR_CPU_AVX2 && text.size >= sizeof(__m256i) && is_valid_avx2(text))
        return NULL;
#endif
    return find_invalid(text);
}
