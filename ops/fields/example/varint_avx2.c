/* Varint kernels for AVX2: one shuffle, from a table, for every 8 bytes. */
#include "ops/fields/example/varint_blocks.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <pthread.h>

#define LOW_BITS _mm256_set1_epi8(0x7f)
#define LOW_HALVES _mm256_set1_epi64x(UINT32_MAX)

enum { CHUNK_BYTES = 8, BLOCK_BYTES = 56 };

_Static_assert(BLOCK_BYTES - CHUNK_BYTES + sizeof(__m128i) <= HR_VARINT_WINDOW_BYTES,
               "the last chunk's load stays in the window");
_Static_assert(CHUNK_BYTES <= HR_VARINT_SPILL_VALUES, "a chunk always stores 8 values");

/*
 * For each way that varints can start in 8 bytes, the shuffle that gives each of them a 32-bit
 * lane holding the 4 bytes from its start. Values 0 to 3 go to the even lanes and 4 to 7 to the
 * odd ones, so a mask and a shift widen them in order.
 */
static _Alignas(HR_CACHE_LINE) uint32_t shuffles[1 << CHUNK_BYTES][CHUNK_BYTES];

static void make_shuffles(void)
{
    for (unsigned starts = 0; starts < HR_COUNT_OF(shuffles); starts++) {
        unsigned value = 0;
        for (unsigned rest = starts; rest; rest &= rest - 1, value++) {
            unsigned start = (unsigned)__builtin_ctz(rest);
            shuffles[starts][value % 4 * 2 + value / 4] = start * 0x01010101U + 0x03020100U;
        }
    }
}

HR_TARGET_AVX2 static inline uint64_t marks(const uint8_t *window)
{
    uint32_t low = (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const void *)window));
    uint32_t high = (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const void *)(window + 32)));
    return low | (uint64_t)high << 32;
}

/*
 * Pack the low 7 bits of each byte of a 32-bit lane, up to the end of the lane's first varint.
 * after_end is (lanes | 0x7f7f...) + 1: the carry runs through the bytes that go on, which leaves
 * low bits set only in the bytes after the end.
 */
HR_TARGET_AVX2 static inline __m256i join_lanes(__m256i lanes, __m256i after_end)
{
    __m256i digits = _mm256_andnot_si256(after_end, _mm256_and_si256(lanes, LOW_BITS));
    __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi16((short)(128 << 8 | 1)), digits);
    return _mm256_madd_epi16(pairs, _mm256_set1_epi32(128 * 128 << 16 | 1));
}

HR_TARGET_AVX2 static inline int64_t *decode_narrow(const uint8_t *window, uint64_t starts,
                                                    int64_t *values)
{
#pragma GCC unroll 8
    for (size_t offset = 0; offset < BLOCK_BYTES; offset += CHUNK_BYTES) {
        size_t chunk = starts >> offset & 0xff;
        __m256i bytes =
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(window + offset)));
        __m256i shuffle = _mm256_load_si256((const void *)shuffles[chunk]);
        __m256i lanes = _mm256_shuffle_epi8(bytes, shuffle);
        __m256i after_end =
            _mm256_add_epi32(_mm256_or_si256(lanes, LOW_BITS), _mm256_set1_epi32(1));
        __m256i joined = join_lanes(lanes, after_end);
        _mm256_storeu_si256((void *)values, _mm256_and_si256(joined, LOW_HALVES));
        _mm256_storeu_si256((void *)(values + 4), _mm256_srli_epi64(joined, 32));
        values += __builtin_popcountll(chunk);
    }
    return values;
}

/* Take the next start. With none left, the window's first byte stands in: it is in the run. */
HR_TARGET_AVX2 static inline __m128i load_next(const uint8_t *window, uint64_t *starts)
{
    const uint8_t *varint = window + _tzcnt_u64(*starts) % HR_VARINT_WINDOW_BYTES;
    *starts = _blsr_u64(*starts);
    return _mm_loadu_si128((const void *)varint);
}

/* Four values a step, in 64-bit lanes. Not PEXT, which is microcode on Zen 2 and before. */
HR_TARGET_AVX2 int64_t *hr_varint_decode_wide_avx2(const uint8_t *window, uint64_t starts,
                                                   int64_t *values)
{
    int64_t *end = values + __builtin_popcountll(starts);
    __m256i too_long = _mm256_setzero_si256();
    for (; starts; values += 4) {
        __m128i first = load_next(window, &starts);
        __m128i second = load_next(window, &starts);
        __m256i even = _mm256_set_m128i(load_next(window, &starts), first);
        __m256i odd = _mm256_set_m128i(load_next(window, &starts), second);

        __m256i heads = _mm256_unpacklo_epi64(even, odd);
        __m256i after_end =
            _mm256_add_epi64(_mm256_or_si256(heads, LOW_BITS), _mm256_set1_epi64x(1));
        __m256i halves = join_lanes(heads, after_end);
        __m256i low = _mm256_or_si256(_mm256_and_si256(halves, LOW_HALVES),
                                      _mm256_slli_epi64(_mm256_srli_epi64(halves, 32), 28));

        /* The ninth and tenth bytes count only if the carry ran through the first eight. */
        __m256i has_tail = _mm256_cmpeq_epi64(after_end, _mm256_setzero_si256());
        __m256i tails = _mm256_and_si256(_mm256_unpackhi_epi64(even, odd), has_tail);
        /* The ninth byte's top bit lands on bit 63, and stays if the tenth byte is odd. */
        __m256i ninth = _mm256_slli_epi64(tails, 56);
        __m256i high = _mm256_and_si256(
            ninth, _mm256_or_si256(_mm256_slli_epi64(tails, 55), _mm256_set1_epi64x(INT64_MAX)));
        too_long = _mm256_or_si256(too_long, _mm256_and_si256(ninth, _mm256_slli_epi64(tails, 48)));
        _mm256_storeu_si256((void *)values, _mm256_or_si256(low, high));
    }
    return _mm256_movemask_pd(_mm256_castsi256_pd(too_long)) ? NULL : end;
}

HR_TARGET_AVX2 static size_t count(const uint8_t *bytes, size_t size)
{
    return hr_varint_count_blocks(bytes, size, marks);
}

HR_TARGET_AVX2 static size_t decode(const uint8_t *bytes, size_t size, int64_t *values)
{
    return hr_varint_decode_blocks(bytes, size, values, BLOCK_BYTES, marks, decode_narrow,
                                   hr_varint_decode_wide_avx2);
}

const struct hr_varint_kernels *hr_varint_kernels_avx2(void)
{
    static const struct hr_varint_kernels kernels = {count, decode};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_shuffles);
    return &kernels;
}
#endif
