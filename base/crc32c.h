/* CRC-32C (Castagnoli), the checksum of TFRecord. */
#ifndef HR_BASE_CRC32C_H
#define HR_BASE_CRC32C_H

#include <stddef.h>

#include "base/cpu.h"
#include "base/numbers.h"

/* With the best kernel that the process had at its first call. */
uint32_t hr_crc32c(const void *data, size_t size);

/* The reference for the other kernels. */
uint32_t hr_crc32c_portable(const void *data, size_t size);

#ifdef __x86_64__
#include <nmmintrin.h>

/* Three interleaved streams. */
HR_TARGET_AVX2 uint32_t hr_crc32c_interleaved(const void *data, size_t size);

/* The fastest kernel for long inputs: ISA-L's if the build has it. */
HR_TARGET_AVX2 uint32_t hr_crc32c_long(const void *data, size_t size);

/* Above this, hr_crc32c_long() repays its call. */
#define HR_CRC32C_SHORT_BYTES 512

/* Item n is the state that 8 - n zero bytes turn into the initial state. */
extern const uint32_t hr_crc32c_lead_in[8];

/*
 * For loops over short records. The odd bytes go first, behind zeros that fill their word, so
 * that there is no tail to mispredict. It loads 8 bytes at data even if size is less.
 */
HR_TARGET_AVX2 static inline uint32_t hr_crc32c_short(const uint8_t *data, size_t size)
{
    size_t odd = size % 8;
    uint64_t state = _mm_crc32_u64(hr_crc32c_lead_in[odd], hr_load64(data) << 1 << (63 - 8 * odd));
    for (size_t at = odd; at < size; at += 8)
        state = _mm_crc32_u64(state, hr_load64(data + at));
    return ~(uint32_t)state;
}
#endif

#endif
