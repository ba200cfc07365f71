/* A quick hash of short texts, for tables that are never stored. */
#ifndef HR_OPS_TEXT_BPE_HASH_H
#define HR_OPS_TEXT_BPE_HASH_H

#include "base/numbers.h"

static inline uint64_t hr_hash_pair(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)(a ^ 0x9E3779B97F4A7C15) * (b ^ 0xD6E8FEB86659FD93);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Loads up to 8 bytes after the text. */
static inline uint64_t hr_hash_text(const uint8_t *text, uint64_t size)
{
    uint64_t hash = size;
    for (; size >= 8; text += 8, size -= 8)
        hash = hr_hash_pair(hr_load64(text), hash);
    return hr_hash_pair(hr_load64(text) & ~(UINT64_MAX << 8 * size), hash);
}

#endif
