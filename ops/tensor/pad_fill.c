/* Repeating one item. Most of a padded batch is written here. */
#include <pthread.h>

#include "base/cpu.h"
#include "base/numbers.h"
#include "ops/tensor/pad.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { WORD_BYTES = sizeof(uint64_t) };

/* From this size on, memset() is left to choose its way past the caches. */
#define LONG_FILL_BYTES (64 * HR_KIB)

/* Repeat a word through size bytes, at least a cache line. They hold whole items of the word. */
typedef void fill_kernel(uint8_t *out, size_t size, uint64_t word);

static void fill_portably(uint8_t *out, size_t size, uint64_t word)
{
    const uint64_t line[HR_CACHE_LINE / WORD_BYTES] = {word, word, word, word,
                                                       word, word, word, word};
    uint8_t *last = out + size - sizeof line;
    for (; out < last; out += sizeof line)
        memcpy(out, line, sizeof line);
    memcpy(last, line, sizeof line);
}

#ifdef __x86_64__
HR_TARGET_AVX2 static inline void store_line(uint8_t *out, __m256i words)
{
    _mm256_storeu_si256((void *)out, words);
    _mm256_storeu_si256((void *)(out + sizeof words), words);
}

HR_TARGET_AVX2 static void fill_avx2(uint8_t *out, size_t size, uint64_t word)
{
    __m256i words = _mm256_set1_epi64x((int64_t)word);
    uint8_t *last = out + size - HR_CACHE_LINE;
    store_line(out, words);
    /* Go on from the next cache line, or as near to it as whole words reach. */
    out += HR_CACHE_LINE - (uintptr_t)out % HR_CACHE_LINE / WORD_BYTES * WORD_BYTES;
    for (; out < last; out += HR_CACHE_LINE)
        store_line(out, words);
    store_line(last, words);
}
#endif

/* Set once, and published by pthread_once(). */
static pthread_once_t chosen = PTHREAD_ONCE_INIT;
static fill_kernel *kernel = fill_portably;
static bool kernel_beats_memset;

static void choose_kernel(void)
{
#ifdef __x86_64__
    if (hr_cpu_level() < HR_CPU_AVX2)
        return;
    kernel = fill_avx2;
    /* For a few KiB, glibc's memset() uses "rep stosb", which AMD runs slower than plain stores. */
    kernel_beats_memset = __builtin_cpu_is("amd");
#endif
}

/* item_size divides a word. */
static uint64_t word_of_items(const void *value, size_t item_size)
{
    switch (value ? item_size : 0) {
    case 8:
        return hr_load64(value);
    case 4:
        return hr_load32(value) * 0x0000000100000001U;
    case 2: {
        uint16_t item;
        memcpy(&item, value, sizeof item);
        return item * 0x0001000100010001U;
    }
    case 1:
        return *(const uint8_t *)value * 0x0101010101010101U;
    default:
        return 0;
    }
}

void hr_pad_fill(void *items, size_t count, const void *value, size_t item_size)
{
    uint8_t *out = items;
    size_t size = count * item_size;
    if (size == 0)
        return;
    if (value && (item_size > WORD_BYTES || item_size & (item_size - 1))) {
        for (size_t done = 0; done < size; done += item_size)
            memcpy(out + done, value, item_size);
        return;
    }
    uint64_t word = word_of_items(value, item_size);
    if (size < HR_CACHE_LINE) {
        for (; size >= WORD_BYTES; size -= WORD_BYTES)
            out = mempcpy(out, &word, WORD_BYTES);
        if (size)
            memcpy(out, &word, size);
        return;
    }
    pthread_once(&chosen, choose_kernel);
    bool is_one_byte = word == (uint8_t)word * 0x0101010101010101U;
    if (is_one_byte && (!kernel_beats_memset || size >= LONG_FILL_BYTES))
        memset(out, (uint8_t)word, size);
    else
        kernel(out, size, word);
}
