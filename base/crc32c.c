#include "base/crc32c.h"

#include <pthread.h>

#ifdef __x86_64__
#include <wmmintrin.h>
#ifdef HAVE_ISAL
#include <isa-l/crc.h>
#endif
#endif

#define POLYNOMIAL 0x82f63b78U

static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static uint32_t (*best_kernel)(const void *data, size_t size);

/* tables[n][b] is the state after the byte b and n zero bytes. */
static uint32_t tables[8][256];

static void prepare(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;
        for (size_t zeros = 0; zeros < 8; zeros++) {
            for (int bit = 0; bit < 8; bit++)
                state = state >> 1 ^ (state & 1 ? POLYNOMIAL : 0);
            tables[zeros][byte] = state;
        }
    }
    best_kernel = hr_crc32c_portable;
#ifdef __x86_64__
    if (hr_cpu_level() >= HR_CPU_AVX2)
        best_kernel = hr_crc32c_long;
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
const uint32_t hr_crc32c_lead_in[8] = {0x20481012, 0xf145ff88, 0x08de2648, 0xcbaa9b55,
                                       0x641f6454, 0x96db52a8, 0x2804363b, 0xa942e6bc};

#define STREAM_BYTES ((size_t)128)

/* x^(8n - 33) modulo the polynomial, which moves a state past n bytes. */
#define PAST_ONE_STREAM 0x0d3b6092U
#define PAST_TWO_STREAMS 0xb9e02b86U

HR_TARGET_AVX2 static uint64_t multiply(uint64_t state, uint32_t factor)
{
    return (uint64_t)_mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)state), _mm_cvtsi64_si128(factor), 0));
}

HR_TARGET_AVX2 uint32_t hr_crc32c_interleaved(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t state = UINT32_MAX;
    for (; size >= 3 * STREAM_BYTES; bytes += 3 * STREAM_BYTES, size -= 3 * STREAM_BYTES) {
        uint64_t second = 0;
        uint64_t third = 0;
#pragma GCC unroll 16
        for (size_t at = 0; at < STREAM_BYTES; at += 8) {
            state = _mm_crc32_u64(state, hr_load64(bytes + at));
            second = _mm_crc32_u64(second, hr_load64(bytes + STREAM_BYTES + at));
            third = _mm_crc32_u64(third, hr_load64(bytes + 2 * STREAM_BYTES + at));
        }
        uint64_t moved = multiply(state, PAST_TWO_STREAMS) ^ multiply(second, PAST_ONE_STREAM);
        state = _mm_crc32_u64(0, moved) ^ third;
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
    /* ISA-L counts in an int, and may load a whole word of a shorter input. */
    if (size > HR_CRC32C_SHORT_BYTES && size <= INT32_MAX)
        return ~crc32_iscsi((uint8_t *)data, (int)size, UINT32_MAX);
#endif
    return hr_crc32c_interleaved(data, size);
}
#endif
