/*
 * The checksum of a page: NH, the hash inside UMAC, with a fixed random key. It adds the key to the
 * page's 32-bit words, and sums the products of neighbours. For two given pages, one key in 2^32
 * gives the same sum. Every hit pays for it, and with AVX2 it is some times as fast as CRC-32C.
 */
#ifndef HR_IO_CACHE_CHECKSUM_H
#define HR_IO_CACHE_CHECKSUM_H

#include "base/memory.h"

struct hr_page_hasher {
    uint8_t key[HR_PAGE_BYTES];
    uint64_t (*kernel)(const uint8_t *key, const uint8_t *page);
};

/* With the best kernel that the processor has, or else with the reference for it. */
void hr_page_hasher_init(struct hr_page_hasher *hasher, bool is_portable);

/* Fewer bytes than a page are taken as followed by zeros. */
uint64_t hr_page_hash(const struct hr_page_hasher *hasher, const uint8_t *bytes, size_t size);

#endif
