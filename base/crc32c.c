#include "base/crc32c.h"

#include <pthread.h>

#ifdef HAVE_ISAL
#include <isa-l/crc.h>
#endif

#define POLYNOMIAL 0x82f63b78U

static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static uint32_t (*best_kernel)(const void *data, size_t size);

/* tables[n][b] is the state after the byte b and n zero bytes. */
static uint32_t tables[8][256];

/* Multiply by x^bits, which is what so many zero bits do to a state. The top bit is x^0. */
static uint32_t shift(uint32_t state, int bits)
{
    for (; bits > 0; bits--)
        state = state >> 1 ^ (state & 1 ? POLYNOMIAL : 0);
    for (; bits < 0; bits++)
        state = state >> 31 ? (state ^ POLYNOMIAL) << 1 | 1 : state << 1;
    return state;
}

#ifdef __x86_64__
static struct hr_crc32c_constants constants;

static void prepare_hardware(void)
{
    for (int odd = 0; odd < 8; odd++)
        constants.lead_in[odd] = shift(UINT32_MAX, -8 * (8 - odd));
    constants.past_words[0] = shift(1U << 31, -33);
    for (size_t words = 1; words < HR_COUNT_OF(constants.past_words); words++)
        constants.past_words[words] = shift(constants.past_words[words - 1], 64);
    if (hr_cpu_level() >= HR_CPU_AVX2)
        best_kernel = hr_crc32c_long;
}
#endif

static void prepare(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        for (size_t zeros = 0; zeros < 8; zeros++)
            tables[zeros][byte] = shift(zeros ? tables[zeros - 1][byte] : byte, 8);
    }
    best_kernel = hr_crc32c_portable;
#ifdef __x86_64__
    prepare_hardware();
#endif
}

uint32_t hr_crc32c(const void *data, size_t size)
{
    pthread_once(&prepared, prepare);
    return best_kernel(data, size);
}

uint32_t hr_crc32c_portable(const void *data, size_t size)
{
    pthread_once(&prepared, prepare);
    const uint8_t *bytes = data;
    uint32_t state = UINT32_MAX;
    for (; size >= 8; bytes += 8, size -= 8) {
        uint64_t word = hr_load64(bytes) ^ state;
        state = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            state ^= tables[7 - i][word >> 8 * i & 0xff];
    }
    for (; size > 0; bytes++, size--)
        state = state >> 8 ^ tables[0][(state ^ *bytes) & 0xff];
    return ~state;
}

#ifdef __x86_64__
const struct hr_crc32c_constants *hr_crc32c_constants(void)
{
    pthread_once(&prepared, prepare);
    return &constants;
}

HR_TARGET_AVX2 uint32_t hr_crc32c_interleaved(const void *data, size_t size)
{
    pthread_once(&prepared, prepare);
    const uint8_t *bytes = data;
    uint64_t state = UINT32_MAX;
    while (size >= 24) {
        size_t words = hr_min(size, HR_CRC32C_SHORT_BYTES) / 24;
        state = hr_crc32c_thirds(&constants, state, bytes, words);
        bytes += 24 * words;
        size -= 24 * words;
    }
    for (; size >= 8; bytes += 8, size -= 8)
        state = _mm_crc32_u64(state, hr_load64(bytes));
    for (; size > 0; bytes++, size--)
        state = _mm_crc32_u8((uint32_t)state, *bytes);
    return ~(uint32_t)state;
}

HR_TARGET_AVX2 uint32_t hr_crc32c_long(const void *data, size_t size)
{
#ifdef HAVE_ISAL
    /* ISA-L counts in an int. */
    if (size > HR_CRC32C_SHORT_BYTES && size <= INT32_MAX)
        return ~crc32_iscsi((uint8_t *)data, (int)size, UINT32_MAX);
#endif
    return hr_crc32c_interleaved(data, size);
}
#endif
