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
#define HR_CACHED_BYTES_MAX 256 /* Of a word. */

typedef uint32_t hr_four_words __attribute__((vector_size(16)));

/* A short word's bytes inverted, and then zeros. UTF-8 has no 0xFF, so that also tells its size. */
union hr_word_key {
    hr_four_words quarters;
    uint64_t halves[2];
};

struct hr_word_slot {
    union hr_word_key key;
    union {
        hr_four_words ids;
        struct {
            uint64_t ring_position;
            uint8_t unused[7];
            uint8_t count; /* Of ids, whose high bytes are free. 0 if they are in the ring. */
        };
    };
};

struct hr_word_cache {
    uint8_t *buckets;
    /* There are bucket_factor << (24 - bucket_shift) buckets, and the factor has 8 bits. */
    uint32_t bucket_factor;
    uint32_t bucket_shift;
    uint8_t *ring;
    uint64_t ring_bytes;   /* A power of two. */
    uint64_t ring_written; /* Ever. */
};

/* It takes at most size bytes, but never less than a page. False if there is no memory. */
HR_MUST_CHECK bool hr_word_cache_init(struct hr_word_cache *cache, uint64_t size);

/* Accepts a zeroed one. */
void hr_word_cache_free(struct hr_word_cache *cache);

/* The masks of a key's bytes, by the word's size. The last, for all longer words, is zero. */
extern const union hr_word_key hr_word_key_masks[HR_KEY_BYTES + 2];

/* Zero for a long word. Loads HR_KEY_BYTES in any case. */
static inline union hr_word_key hr_short_word_key(const uint8_t *word, uint64_t size)
{
    union hr_word_key key;
    memcpy(&key, word, sizeof key);
    key.quarters = ~key.quarters & hr_word_key_masks[hr_min(size, HR_KEY_BYTES + 1)].quarters;
    return key;
}

/* The key of any word that is not empty. */
union hr_word_key hr_word_key(struct hr_bytes word);

static inline bool hr_word_keys_equal(union hr_word_key a, union hr_word_key b)
{
    return ((a.halves[0] ^ b.halves[0]) | (a.halves[1] ^ b.halves[1])) == 0;
}

#define HR_WORD_HASH_FACTORS ((hr_four_words){0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F})

/* The offset of a key's bucket. It needs only 32-bit arithmetic, so AVX2 finds 8 at once. */
static inline uint32_t hr_word_bucket_offset(const struct hr_word_cache *cache,
                                             union hr_word_key key)
{
    hr_four_words terms = key.quarters * HR_WORD_HASH_FACTORS;
    uint32_t hash = terms[0] + terms[1] + terms[2] + terms[3];
    return ((hash >> 8) * cache->bucket_factor >> cache->bucket_shift) * HR_CACHE_LINE;
}

/* The two slots of a bucket. */
static inline struct hr_word_slot *hr_word_slots(const struct hr_word_cache *cache, uint32_t offset)
{
    return (struct hr_word_slot *)(cache->buckets + offset);
}

/* Whether one of the slots has the key. If so, that one is now the first. */
static inline bool hr_word_slots_find(struct hr_word_slot *slots, union hr_word_key key)
{
    if (hr_word_keys_equal(slots[0].key, key))
        return true;
    if (!hr_word_keys_equal(slots[1].key, key))
        return false;
    struct hr_word_slot found = slots[1];
    slots[1] = slots[0];
    slots[0] = found;
    return true;
}

/* Writes HR_SLOT_IDS in any case, and returns how many count. */
static inline uint32_t hr_word_slot_copy(const struct hr_word_slot *slot, uint32_t *ids)
{
    uint32_t count = slot->count;
    hr_four_words vector = slot->ids & UINT32_MAX >> 8;
    memcpy(ids, &vector, sizeof vector);
    return count;
}

/* A word that is not empty, and where the cache would have it. */
struct hr_cached_word {
    union hr_word_key key;
    struct hr_bytes text;
    struct hr_word_slot *slots;
};

static inline struct hr_cached_word hr_word_cache_locate(const struct hr_word_cache *cache,
                                                         struct hr_bytes text)
{
    union hr_word_key key = hr_word_key(text);
    return (struct hr_cached_word){key, text,
                                   hr_word_slots(cache, hr_word_bucket_offset(cache, key))};
}

/* Prefetch what the ring has of a word. */
void hr_word_cache_prefetch(const struct hr_word_cache *cache, const struct hr_cached_word *word);

/* Copy the word's ids as hr_word_slot_copy() does. Returns their count, or 0. */
uint32_t hr_word_cache_find(const struct hr_word_cache *cache, const struct hr_cached_word *word,
                            uint32_t *ids);

/* For a word that was not found. It need not be kept. Loads at least HR_SLOT_IDS. */
void hr_word_cache_add(struct hr_word_cache *cache, const struct hr_cached_word *word,
                       const uint32_t *ids, uint64_t count);

#endif
