/* A page of an index: where some consecutive places start, in as few bits as they need. */
#ifndef HR_IO_INDEX_PAGE_H
#define HR_IO_INDEX_PAGE_H

#include "io/scan/scanner.h"

#define HR_INDEX_PAGE_PLACES 128

/* Room for any page, and for the word that packing and unpacking touch after it. */
#define HR_INDEX_PAGE_BYTES_MAX 3072

/* Where a place starts, or the shard ends. */
struct hr_mark {
    uint64_t offset;
    struct hr_frame frame; /* The one to decode from. Zero in a plain shard. */
};

/* The size of a full page if pages of total_bytes could all have one width and no frames; else 0.
 */
size_t hr_index_page_even_bytes(uint64_t places, uint64_t total_bytes);

/* marks has one more than places: where the last of them ends. Returns the page's size. */
size_t hr_index_page_pack(const struct hr_mark *marks, uint32_t places, uint64_t seed,
                          uint8_t page[HR_INDEX_PAGE_BYTES_MAX]);

/*
 * Fill marks[0] to marks[places], which may stop short of the page's last. False unless it is a
 * whole page that was packed with seed.
 */
HR_MUST_CHECK bool hr_index_page_unpack(const uint8_t page[HR_INDEX_PAGE_BYTES_MAX], size_t size,
                                        uint64_t seed, uint32_t places, struct hr_mark *marks);

#endif
