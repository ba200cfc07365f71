#include "ops/text/bpe/cache.h"

#include "base/memory.h"
#include "base/pages.h"
#include "ops/text/bpe/hash.h"

enum { RING_SHARE = 4, WORD_BYTES_MAX = 256 };

_Static_assert(sizeof(struct hr_word_bucket) == HR_CACHE_LINE, "A bucket is one cache line");

#define LOW_BYTES(count) (UINT64_MAX >> (64 - 8 * (count)))

/* clang-format off */
const struct hr_word_key hr_word_key_masks[] = {
    {0, 0},
    {LOW_BYTES(1), 0}, {LOW_BYTES(2), 0}, {LOW_BYTES(3), 0}, {LOW_BYTES(4), 0},
    {LOW_BYTES(5), 0}, {LOW_BYTES(6), 0}, {LOW_BYTES(7), 0}, {LOW_BYTES(8), 0},
    {UINT64_MAX, LOW_BYTES(1)}, {UINT64_MAX, LOW_BYTES(2)}, {UINT64_MAX, LOW_BYTES(3)},
    {UINT64_MAX, LOW_BYTES(4)}, {UINT64_MAX, LOW_BYTES(5)}, {UINT64_MAX, LOW_BYTES(6)},
    {UINT64_MAX, LOW_BYTES(7)}, {UINT64_MAX, LOW_BYTES(8)},
    {0, 0},
};
/* clang-format on */

/* In the ring. The word's bytes follow the ids. */
struct entry {
    uint32_t count;
    uint32_t ids[];
};

bool hr_word_cache_init(struct hr_word_cache *cache, uint64_t size)
{
    size = hr_clamp(size, HR_PAGE_BYTES, UINT32_MAX) / HR_PAGE_BYTES * HR_PAGE_BYTES;
    struct hr_pages pages = {0};
    uint8_t *memory = hr_pages_map(&pages, size);
    hr_pages_close(&pages);
    if (!memory)
        return false;
    *cache = (struct hr_word_cache){
        .buckets = (struct hr_word_bucket *)memory,
        .bucket_count = (size - size / RING_SHARE) / sizeof *cache->buckets,
        .ring = memory + size - size / RING_SHARE,
        .ring_bytes = size / RING_SHARE,
    };
    return true;
}

void hr_word_cache_free(struct hr_word_cache *cache)
{
    hr_pages_unmap((uint8_t *)cache->buckets, cache->ring_bytes * RING_SHARE);
}

/* A long word has its hash and size for a key, after a zero byte, as no short word has. */
static struct hr_word_key key_of(struct hr_bytes word)
{
    if (word.size <= HR_KEY_BYTES)
        return hr_word_key(word.data, word.size);
    return (struct hr_word_key){hr_hash_text(word.data, word.size) << 8, word.size};
}

static struct entry *entry_at(const struct hr_word_cache *cache, uint64_t position)
{
    return (struct entry *)(cache->ring + position % cache->ring_bytes);
}

uint32_t hr_word_cache_find(struct hr_word_cache *cache, struct hr_bytes word, uint32_t *ids)
{
    if (word.size > WORD_BYTES_MAX)
        return 0;
    struct hr_word_key key = key_of(word);
    struct hr_word_slot *slots = hr_word_bucket(cache, key)->slots;
    if (!hr_word_slot_has(&slots[0], key)) {
        if (!hr_word_slot_has(&slots[1], key))
            return 0;
        struct hr_word_slot found = slots[1];
        slots[1] = slots[0];
        slots[0] = found;
    }
    if (slots->count)
        return hr_word_slot_copy(slots, ids);
    if (cache->ring_written - slots->ring_position > cache->ring_bytes)
        return 0;
    const struct entry *entry = entry_at(cache, slots->ring_position);
    if (memcmp(entry->ids + entry->count, word.data, word.size) != 0)
        return 0;
    memcpy(ids, entry->ids, entry->count * sizeof *ids);
    return entry->count;
}

/* False if it is too large. */
static bool add_to_ring(struct hr_word_cache *cache, struct hr_bytes word, const uint32_t *ids,
                        uint64_t count, uint64_t *position)
{
    uint64_t size = sizeof(struct entry) + (count + hr_divide_up(word.size, 4)) * sizeof *ids;
    if (size > cache->ring_bytes)
        return false;
    uint64_t room = cache->ring_bytes - cache->ring_written % cache->ring_bytes;
    *position = cache->ring_written + (size > room ? room : 0);
    cache->ring_written = *position + size;
    struct entry *entry = entry_at(cache, *position);
    entry->count = (uint32_t)count;
    memcpy(entry->ids, ids, count * sizeof *ids);
    memcpy(entry->ids + count, word.data, word.size);
    return true;
}

void hr_word_cache_add(struct hr_word_cache *cache, struct hr_bytes word, const uint32_t *ids,
                       uint64_t count)
{
    if (word.size > WORD_BYTES_MAX || !count)
        return;
    struct hr_word_slot slot = {.key = key_of(word)};
    if (word.size <= HR_KEY_BYTES && count <= HR_SLOT_IDS) {
        memcpy(slot.ids, ids, sizeof slot.ids);
        slot.count = (uint8_t)count;
    } else if (!add_to_ring(cache, word, ids, count, &slot.ring_position)) {
        return;
    }
    struct hr_word_slot *slots = hr_word_bucket(cache, slot.key)->slots;
    if (!hr_word_slot_has(&slots[0], slot.key))
        slots[1] = slots[0];
    slots[0] = slot;
}
