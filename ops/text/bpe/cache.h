/*
 * One thread's cache from words to their ids.
 *
 * A bucket is one cache line with two slots, of which the first was used last. A word of up to 16
 * bytes is its own key, and up to 4 ids lie beside it, so nearly every word costs one line. Longer
 * words and more ids go to a ring, where the newest overwrite the oldest.
 */
#ifndef HR_OPS_TEXT_BPE_CACHE_H
#define HR_OPS_TEXT_BPE_CACHE_H

#include <headrace.h>

#include "base/numbers.h"

#define HR_KEY_BYTES 16
#define HR_SLOT_IDS 4

/* A short word's bytes inverted, and then zeros. UTF-8 has no 0xFF, so that also tells its size. */
struct hr_word_key {
    uint64_t low;
    uint64_t high;
};

struct hr_word_slot {
    struct hr_word_key key;
    union {
        uint32_t ids[HR_SLOT_IDS];
        struct {
            uint64_t ring_position;
            uint8_t unused[7];
            uint8_t count; /* Of ids, whose high bytes are free. 0 if they are in the ring. */
        };
    };
};

struct hr_word_bucket {
    struct hr_word_slot slots[2];
};

struct hr_word_cache {
    struct hr_word_bucket *buckets;
    uint64_t bucket_count;
    uint8_t *ring;
    uint64_t ring_bytes;
    uint64_t ring_written; /* Ever. */
};

/* It takes at most size bytes, but never less than a page. False if there is no memory. */
HR_MUST_CHECK bool hr_word_cache_init(struct hr_word_cache *cache, uint64_t size);

/* Accepts a zeroed one. */
void hr_word_cache_free(struct hr_word_cache *cache);

/* The masks of a key's bytes, by the word's size. The last, for all longer words, is zero. */
extern const struct hr_word_key hr_word_key_masks[HR_KEY_BYTES + 2];

/* Zero for a long word. Loads HR_KEY_BYTES in any case. */
static inline struct hr_word_key hr_word_key(const uint8_t *word, uint64_t size)
{
    const struct hr_word_key *mask = &hr_word_key_masks[hr_min(size, HR_KEY_BYTES + 1)];
    return (struct hr_word_key){~hr_load64(word) & mask->low, ~hr_load64(word + 8) & mask->high};
}

static inline struct hr_word_bucket *hr_word_bucket(const struct hr_word_cache *cache,
                                                    struct hr_word_key key)
{
    uint64_t hash = key.low * 0x9E3779B97F4A7C15 + key.high * 0xD6E8FEB86659FD93;
    return &cache->buckets[(__uint128_t)hash * cache->bucket_count >> 64];
}

static inline bool hr_word_slot_has(const struct hr_word_slot *slot, struct hr_word_key key)
{
    return ((slot->key.low ^ key.low) | (slot->key.high ^ key.high)) == 0;
}

/* Writes HR_SLOT_IDS in any case, and returns how many count. */
static inline uint32_t hr_word_slot_copy(const struct hr_word_slot *slot, uint32_t *ids)
{
    typedef uint32_t id_vector __attribute__((vector_size(sizeof slot->ids)));
    uint32_t count = slot->count;
    id_vector vector;
    memcpy(&vector, slot->ids, sizeof vector);
    vector &= UINT32_MAX >> 8;
    memcpy(ids, &vector, sizeof vector);
    return count;
}

/* Copy the word's ids as hr_word_slot_copy() does. Returns their count, or 0. */
uint32_t hr_word_cache_find(struct hr_word_cache *cache, struct hr_bytes word, uint32_t *ids);

/* For a word that was not found. It need not be kept. */
void hr_word_cache_add(struct hr_word_cache *cache, struct hr_bytes word, const uint32_t *ids,
                       uint64_t count);

#endif
