#include "ops/text/bpe/cache.h"

#include "base/memory.h"
#include "base/pages.h"
#include "ops/text/bpe/hash.h"

#define CACHE_BYTES_MAX (1024 * HR_MIB)

enum { RING_SHARE = 8 };

_Static_assert(2 * sizeof(struct hr_word_slot) == HR_CACHE_LINE, "A bucket is one cache line");

#define ONES(bytes) (UINT64_MAX >> (64 - 8 * (bytes)))
/* clang-format off */
#define LOW(bytes) {.halves = {ONES(bytes), 0}}
#define HIGH(bytes) {.halves = {UINT64_MAX, ONES(bytes)}}

const union hr_word_key hr_word_key_masks[HR_KEY_BYTES + 2] = {
    [1] = LOW(1), LOW(2), LOW(3), LOW(4), LOW(5), LOW(6), LOW(7), LOW(8),
    HIGH(1), HIGH(2), HIGH(3), HIGH(4), HIGH(5), HIGH(6), HIGH(7), HIGH(8),
};
/* clang-format on */

/* In the ring. The word's bytes follow the ids. */
struct entry {
    uint32_t count;
    uint32_t ids[];
};

bool hr_word_cache_init(struct hr_word_cache *cache, uint64_t size)
{
    size = hr_clamp(size, HR_PAGE_BYTES, CACHE_BYTES_MAX) / HR_PAGE_BYTES * HR_PAGE_BYTES;
    uint64_t ring_bytes = (uint64_t)1 << (63 - __builtin_clzll(size / RING_SHARE));
    uint32_t factor = (uint32_t)((size - ring_bytes) / HR_CACHE_LINE), halvings = 0;
    for (; factor > UINT8_MAX; halvings++)
        factor /= 2;
    uint64_t bucket_bytes = ((uint64_t)factor << halvings) * HR_CACHE_LINE;

    struct hr_pages pages = {0};
    uint8_t *memory = hr_pages_map(&pages, bucket_bytes + ring_bytes);
    hr_pages_close(&pages);
    if (!memory)
        return false;
    *cache = (struct hr_word_cache){
        .buckets = memory,
        .bucket_factor = factor,
        .bucket_shift = 24 - halvings,
        .ring = memory + bucket_bytes,
        .ring_bytes = ring_bytes,
    };
    return true;
}

void hr_word_cache_free(struct hr_word_cache *cache)
{
    hr_pages_unmap(cache->buckets, (size_t)(cache->ring - cache->buckets) + cache->ring_bytes);
}

union hr_word_key hr_word_key(struct hr_bytes word)
{
    if (word.size <= HR_KEY_BYTES)
        return hr_short_word_key(word.data, word.size);
    /* A long word has its hash and its size, after a zero byte, which starts no short word's key.
     */
    return (union hr_word_key){.halves = {hr_hash_text(word.data, word.size) << 8, word.size}};
}

static struct entry *entry_at(const struct hr_word_cache *cache, uint64_t position)
{
    return (struct entry *)(cache->ring + (position & (cache->ring_bytes - 1)));
}

void hr_word_cache_prefetch(const struct hr_word_cache *cache, const struct hr_cached_word *word)
{
    if (hr_word_slots_find(word->slots, word->key) && !word->slots->count) {
        __builtin_prefetch(entry_at(cache, word->slots->ring_position));
        __builtin_prefetch(entry_at(cache, word->slots->ring_position + HR_CACHE_LINE));
    }
}

uint32_t hr_word_cache_find(const struct hr_word_cache *cache, const struct hr_cached_word *word,
                            uint32_t *ids)
{
    const struct hr_word_slot *slot = word->slots;
    if (!hr_word_slots_find(word->slots, word->key))
        return 0;
    if (slot->count)
        return hr_word_slot_copy(slot, ids);
    if (cache->ring_written - slot->ring_position > cache->ring_bytes)
        return 0;
    const struct entry *entry = entry_at(cache, slot->ring_position);
    if (memcmp(entry->ids + entry->count, word->text.data, word->text.size) != 0)
        return 0;
    memcpy(ids, entry->ids, entry->count * sizeof *ids);
    return entry->count;
}

/* False if it is too large. */
static bool add_to_ring(struct hr_word_cache *cache, struct hr_bytes word, const uint32_t *ids,
                        uint64_t count, uint64_t *position)
{
    uint64_t size = sizeof(struct entry) + (count + hr_divide_up(word.size, 4)) * sizeof *ids;
    if (word.size > HR_CACHED_BYTES_MAX || size > cache->ring_bytes)
        return false;
    uint64_t room = cache->ring_bytes - (cache->ring_written & (cache->ring_bytes - 1));
    *position = cache->ring_written + (size > room ? room : 0);
    cache->ring_written = *position + size;
    struct entry *entry = entry_at(cache, *position);
    entry->count = (uint32_t)count;
    memcpy(entry->ids, ids, count * sizeof *ids);
    memcpy(entry->ids + count, word.data, word.size);
    return true;
}

void hr_word_cache_add(struct hr_word_cache *cache, const struct hr_cached_word *word,
                       const uint32_t *ids, uint64_t count)
{
    struct hr_word_slot slot = {.key = word->key};
    if (word->text.size <= HR_KEY_BYTES && count >= 1 && count <= HR_SLOT_IDS) {
        memcpy(&slot.ids, ids, sizeof slot.ids);
        slot.count = (uint8_t)count;
    } else if (!count || !add_to_ring(cache, word->text, ids, count, &slot.ring_position)) {
        return;
    }
    /* Most new words never come again, so they leave the first slot to one that may be frequent. */
    const union hr_word_key *first = &word->slots[0].key;
    bool is_taken = first->halves[0] | first->halves[1] && !hr_word_keys_equal(*first, word->key);
    word->slots[is_taken] = slot;
}
