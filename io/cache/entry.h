/*
 * The file of one version of an object:
 *
 *     header | a map for each segment of the object | segments, in the order of their admission
 *
 * Room is given a segment at a time, by growing the file, so its size bounds what it takes of the
 * disk. A segment's pages are then filled as they are fetched. Numbers are in the machine's order.
 */
#ifndef HR_IO_CACHE_ENTRY_H
#define HR_IO_CACHE_ENTRY_H

#include "io/cache/folder.h"
#include "io/cache/state.h"

#define HR_SEGMENT_BYTES ((uint64_t)HR_SEGMENT_PAGES * HR_PAGE_BYTES)

struct hr_cache_entry {
    struct hr_cache *cache;
    struct hr_cache_name name;
    uint64_t key;
    uint64_t size_bytes;  /* The object's. */
    struct hr_file *file; /* Pinned, or NULL. */
};

struct hr_cache_map {
    uint32_t first_page; /* Where in the file the segment lies; 0 if it has no room. */
    uint32_t first_page_check;
    uint32_t sums[HR_SEGMENT_PAGES]; /* 0 for a page that was never written. */
};

/* It has no file yet. */
struct hr_cache_entry hr_cache_entry_of(struct hr_cache *cache, const struct hr_shard *shard);

/* Pin its file. NO if there is none; BUSY if no more files may be open just now. */
enum hr_cache_answer hr_cache_entry_open(struct hr_cache_entry *entry);
void hr_cache_entry_close(struct hr_cache_entry *entry);

/* In these, an offset is one in the object, and a range lies within one segment. */

/* Get the map of the offset's segment. It is all zeros if there is no file or no room. */
void hr_cache_entry_map(const struct hr_cache_entry *entry, uint64_t offset,
                        struct hr_cache_map *map);

static inline uint32_t *hr_cache_sum(struct hr_cache_map *map, uint64_t offset)
{
    return &map->sums[offset / HR_PAGE_BYTES % HR_SEGMENT_PAGES];
}

/* See that the segment has room in an open file. If that took anything, the map is got anew. */
enum hr_cache_answer hr_cache_entry_admit(struct hr_cache_entry *entry, uint64_t offset,
                                          struct hr_cache_map *map);

/*
 * Copy a range to data, and return how much of it is right. The sums of damaged pages become 0 in
 * the map. Unless may_block is set, this stops where the disk is needed, and asks it for the rest.
 */
size_t hr_cache_entry_read(const struct hr_cache_entry *entry, struct hr_cache_map *map,
                           uint64_t offset, size_t size, uint8_t *data, bool may_block);

/* Store whole pages in the segment that lies at first_page. */
bool hr_cache_entry_write(const struct hr_cache_entry *entry, uint32_t first_page, uint64_t offset,
                          size_t size, const uint8_t *data);

#endif
