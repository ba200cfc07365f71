#include "io/cache/entry.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/cache/ledger.h"

/* It is part of every name, so files of another layout are just files that nothing uses. */
#define LAYOUT_VERSION 1
/* So much is copied at a time, and checked while it is in the CPU's cache. */
#define STEP_BYTES (128 * HR_KIB)
/* A file's time says when it was last used, to within this. */
#define TOUCH_SECONDS 60

struct hr_cache_entry hr_cache_entry_of(struct hr_cache *cache, const struct hr_shard *shard)
{
    struct hr_cache_name name = {
        .object = cache->config.identify(shard),
        .version = hr_derive(hr_derive(LAYOUT_VERSION, shard->size_bytes), shard->modified_ns)};
    return (struct hr_cache_entry){
        .cache = cache, .name = name, .key = hr_cache_key(name), .size_bytes = shard->size_bytes};
}

/* ---- Opening ---- */

static void mark_as_used(const struct hr_cache *cache, int descriptor, const struct stat *facts)
{
    uint64_t tag = atomic_load_explicit(&cache->tag, memory_order_relaxed);
    uint64_t stored;
    if (pread(descriptor, &stored, sizeof stored, 0) == sizeof stored &&
        (stored != tag || time(NULL) > facts->st_mtime + TOUCH_SECONDS))
        (void)hr_cache_file_write(descriptor, &tag, sizeof tag, 0);
}

static enum hr_cache_answer open_by_name(struct hr_cache_entry *entry, int flags)
{
    struct hr_cache *cache = entry->cache;
    char name[HR_CACHE_NAME_BYTES];
    hr_cache_name_write(entry->name, name);
    struct stat facts;
    int descriptor = hr_cache_file_open(cache->folder, name, flags, &facts);
    if (descriptor < 0)
        return HR_CACHE_NO;
    /* The lock keeps the file from being removed. It may have been just before. */
    bool is_there = hr_cache_lock(descriptor, F_RDLCK, HR_CACHE_OPEN_BYTE, 1) == HR_CACHE_YES &&
                    fstat(descriptor, &facts) == 0 && facts.st_nlink;
    entry->file = is_there ? hr_file_table_claim(cache->files) : NULL;
    if (!entry->file) {
        close(descriptor);
        return is_there ? HR_CACHE_BUSY : HR_CACHE_NO;
    }
    mark_as_used(cache, descriptor, &facts);
    /* What follows a segment in the file is seldom what follows it in the object. */
    (void)posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
    entry->file->descriptor = descriptor;
    hr_file_table_publish(cache->files, entry->file, entry->key);
    return HR_CACHE_YES;
}

enum hr_cache_answer hr_cache_entry_open(struct hr_cache_entry *entry)
{
    entry->file = hr_file_table_find(entry->cache->files, entry->key);
    return entry->file ? HR_CACHE_YES : open_by_name(entry, 0);
}

void hr_cache_entry_close(struct hr_cache_entry *entry)
{
    if (entry->file)
        hr_file_unpin(entry->file);
    entry->file = NULL;
}

/* ---- Segments ---- */

static uint64_t map_offset(uint64_t segment)
{
    return sizeof(struct hr_cache_header) + segment * sizeof(struct hr_cache_map);
}

static uint32_t check_of(const struct hr_cache_entry *entry, uint64_t offset, uint32_t first_page)
{
    return (uint32_t)hr_derive(entry->key + offset / HR_SEGMENT_BYTES, first_page);
}

void hr_cache_entry_map(const struct hr_cache_entry *entry, uint64_t offset,
                        struct hr_cache_map *map)
{
    off_t at = (off_t)map_offset(offset / HR_SEGMENT_BYTES);
    if (!entry->file || pread(entry->file->descriptor, map, sizeof *map, at) != sizeof *map ||
        !map->first_page || map->first_page_check != check_of(entry, offset, map->first_page))
        memset(map, 0, sizeof *map);
}

static uint64_t segment_bytes(const struct hr_cache_entry *entry, uint64_t offset)
{
    uint64_t rest = entry->size_bytes - (offset - offset % HR_SEGMENT_BYTES);
    return hr_round_up(hr_min(rest, HR_SEGMENT_BYTES), HR_PAGE_BYTES);
}

/* The size of the file, or 0 without one. One that has been deleted is closed. */
static uint64_t measure(struct hr_cache_entry *entry)
{
    struct stat facts;
    if (entry->file && fstat(entry->file->descriptor, &facts) == 0 && facts.st_nlink)
        return (uint64_t)facts.st_size;
    hr_cache_entry_close(entry);
    return 0;
}

static bool has_room(const struct hr_cache_entry *entry, uint64_t offset,
                     const struct hr_cache_map *map, uint64_t file_bytes)
{
    return map->first_page &&
           (uint64_t)map->first_page * HR_PAGE_BYTES + segment_bytes(entry, offset) <= file_bytes;
}

/* Where the next segment belongs: after all that maps may point to, even if the file was cut. */
static uint64_t end_of(const struct hr_cache_entry *entry, uint64_t file_bytes)
{
    uint64_t maps_end = map_offset(hr_divide_up(entry->size_bytes, HR_SEGMENT_BYTES));
    struct hr_cache_header header;
    if (entry->file && pread(entry->file->descriptor, &header, sizeof header, 0) == sizeof header &&
        header.size_check == hr_derive(entry->key, header.size_bytes))
        file_bytes = hr_max(file_bytes, header.size_bytes);
    return hr_round_up(hr_max(file_bytes, maps_end), HR_PAGE_BYTES);
}

/* Taking the blocks now shows a full disk before anything is fetched for it. */
static bool grow(const struct hr_cache_entry *entry, uint64_t old_bytes, uint64_t new_bytes)
{
    int descriptor = entry->file->descriptor;
    struct hr_cache_header header = {
        .tag = atomic_load_explicit(&entry->cache->tag, memory_order_relaxed),
        .size_bytes = new_bytes,
        .size_check = hr_derive(entry->key, new_bytes)};
    int result;
    do
        result = fallocate(descriptor, 0, (off_t)old_bytes, (off_t)(new_bytes - old_bytes));
    while (result != 0 && errno == EINTR);
    if (result != 0 && errno == EOPNOTSUPP)
        result = ftruncate(descriptor, (off_t)new_bytes);
    return result == 0 && hr_cache_file_write(descriptor, &header, sizeof header, 0);
}

static enum hr_cache_answer add_segment(struct hr_cache_entry *entry,
                                        struct hr_cache_ledger *ledger, uint64_t offset,
                                        struct hr_cache_map *map)
{
    /* Another may have made the file or the segment before this thread had the lock. */
    if (!entry->file && open_by_name(entry, 0) == HR_CACHE_BUSY)
        return HR_CACHE_BUSY;
    uint64_t old_bytes = measure(entry);
    hr_cache_entry_map(entry, offset, map);
    if (has_room(entry, offset, map, old_bytes))
        return HR_CACHE_YES;
    uint64_t start = end_of(entry, old_bytes);
    /* In a file that was cut short, the segment keeps its place and what is left of its pages. */
    bool has_place = has_room(entry, offset, map, start);
    uint64_t new_bytes = start + (has_place ? 0 : segment_bytes(entry, offset));
    if (new_bytes / HR_PAGE_BYTES > UINT32_MAX || !hr_cache_file_may_reach(new_bytes) ||
        !hr_cache_ledger_charge(ledger, old_bytes, new_bytes))
        return HR_CACHE_NO;
    enum hr_cache_answer answer = entry->file ? HR_CACHE_YES : open_by_name(entry, O_CREAT);
    if (answer == HR_CACHE_BUSY)
        return answer;
    if (!has_place) {
        *map = (struct hr_cache_map){.first_page = (uint32_t)(start / HR_PAGE_BYTES)};
        map->first_page_check = check_of(entry, offset, map->first_page);
    }
    if (answer == HR_CACHE_YES && grow(entry, old_bytes, new_bytes) &&
        hr_cache_file_write(entry->file->descriptor, map, sizeof *map,
                            map_offset(offset / HR_SEGMENT_BYTES)))
        return HR_CACHE_YES;
    if (errno == ENOSPC || errno == EDQUOT)
        return hr_cache_ledger_relieve_disk(ledger) ? HR_CACHE_BUSY : HR_CACHE_NO;
    hr_cache_pause(entry->cache);
    return HR_CACHE_NO;
}

enum hr_cache_answer hr_cache_entry_admit(struct hr_cache_entry *entry, uint64_t offset,
                                          struct hr_cache_map *map)
{
    if (has_room(entry, offset, map, measure(entry)))
        return HR_CACHE_YES;
    struct hr_cache_ledger ledger;
    enum hr_cache_answer answer = hr_cache_ledger_lock(entry->cache, &ledger);
    if (answer == HR_CACHE_YES) {
        answer = add_segment(entry, &ledger, offset, map);
        hr_cache_ledger_unlock(&ledger);
    }
    return answer;
}

/* ---- Pages ---- */

static uint64_t page_end(const struct hr_cache_entry *entry, uint64_t page_offset)
{
    return hr_min(page_offset + HR_PAGE_BYTES, entry->size_bytes);
}

/* Never 0. */
static uint32_t sum_of(const struct hr_cache_entry *entry, uint64_t page_offset,
                       const uint8_t *page)
{
    uint64_t hash =
        hr_page_hash(&entry->cache->hasher, page, page_end(entry, page_offset) - page_offset);
    uint32_t sum = (uint32_t)hr_derive(entry->key + page_offset, hash);
    return sum ? sum : 1;
}

static off_t file_offset(uint32_t first_page, uint64_t offset)
{
    return (off_t)((uint64_t)first_page * HR_PAGE_BYTES + offset % HR_SEGMENT_BYTES);
}

/* False if the bytes are not all in the page cache. Otherwise *got is how many the file gave. */
static bool transfer(int descriptor, const struct iovec parts[3], off_t at, bool may_block,
                     size_t *got)
{
    ssize_t wanted = (ssize_t)(parts[0].iov_len + parts[1].iov_len + parts[2].iov_len);
    ssize_t size = may_block ? 0 : preadv2(descriptor, parts, 3, at, RWF_NOWAIT);
    if (size < 0 ? errno == EAGAIN : size > 0 && size < wanted)
        return false;
    /* Not every file system has RWF_NOWAIT, and some kernels give a false end of file with it. */
    if (size <= 0)
        size = preadv(descriptor, parts, 3, at);
    *got = size < 0 ? 0 : (size_t)size;
    return true;
}

/* A page can only be checked whole, so those that the range cuts are read beside it. */
static size_t read_step(const struct hr_cache_entry *entry, struct hr_cache_map *map,
                        uint64_t offset, uint64_t end, uint8_t *data, bool may_block)
{
    _Alignas(64) uint8_t head[HR_PAGE_BYTES];
    _Alignas(64) uint8_t tail[HR_PAGE_BYTES];
    uint64_t first = offset - offset % HR_PAGE_BYTES;
    uint64_t last = hr_min(hr_round_up(end, HR_PAGE_BYTES), entry->size_bytes);
    uint64_t body = first < offset ? page_end(entry, first) : first;
    uint64_t body_end = hr_max(body, end < last ? end - end % HR_PAGE_BYTES : last);
    struct iovec parts[3] = {{head, body - first},
                             {data + (hr_min(body, end) - offset), body_end - body},
                             {tail, last - body_end}};
    size_t got;
    if (!transfer(entry->file->descriptor, parts, file_offset(map->first_page, first), may_block,
                  &got))
        return 0;
    uint64_t right_end = end;
    for (uint64_t at = first; at < last; at += HR_PAGE_BYTES) {
        const uint8_t *page = at < body ? head : at < body_end ? data + (at - offset) : tail;
        if (page_end(entry, at) > first + got ||
            sum_of(entry, at, page) != *hr_cache_sum(map, at)) {
            *hr_cache_sum(map, at) = 0;
            right_end = hr_clamp(at, offset, right_end);
        }
    }
    if (body > first)
        memcpy(data, head + (offset - first), hr_min(body, end) - offset);
    if (last > body_end)
        memcpy(data + (body_end - offset), tail, end - body_end);
    return right_end - offset;
}

size_t hr_cache_entry_read(const struct hr_cache_entry *entry, struct hr_cache_map *map,
                           uint64_t offset, size_t size, uint8_t *data, bool may_block)
{
    uint64_t end = offset + size;
    uint64_t at = offset;
    for (uint64_t step_end = at; at == step_end && at < end;) {
        step_end = hr_min(at - at % HR_PAGE_BYTES + STEP_BYTES, end);
        at += read_step(entry, map, at, step_end, data + (at - offset), may_block);
    }
    /* The kernel cuts a piece of advice to the device's read-ahead size, which is often a step. */
    for (uint64_t next = at; *hr_cache_sum(map, at) && next < end; next += STEP_BYTES)
        (void)posix_fadvise(entry->file->descriptor, file_offset(map->first_page, next),
                            (off_t)hr_min(STEP_BYTES, end - next), POSIX_FADV_WILLNEED);
    return at - offset;
}

bool hr_cache_entry_write(const struct hr_cache_entry *entry, uint32_t first_page, uint64_t offset,
                          size_t size, const uint8_t *data)
{
    uint32_t sums[HR_SEGMENT_PAGES];
    size_t count = hr_divide_up(size, HR_PAGE_BYTES);
    for (size_t i = 0; i < count; i++)
        sums[i] = sum_of(entry, offset + i * HR_PAGE_BYTES, data + i * HR_PAGE_BYTES);
    uint64_t sums_offset = map_offset(offset / HR_SEGMENT_BYTES) +
                           offsetof(struct hr_cache_map, sums) +
                           offset % HR_SEGMENT_BYTES / HR_PAGE_BYTES * sizeof *sums;
    int descriptor = entry->file->descriptor;
    return hr_cache_file_write(descriptor, data, size, (uint64_t)file_offset(first_page, offset)) &&
           hr_cache_file_write(descriptor, sums, count * sizeof *sums, sums_offset);
}
