/* The finder's own: a requested key, and the storing of its entries straight into a column. */
#ifndef HR_OPS_FIELDS_EXAMPLE_WANTED_KEY_H
#define HR_OPS_FIELDS_EXAMPLE_WANTED_KEY_H

#include "base/numbers.h"
#include "base/record.h"
#include "ops/spec/spec.h"
#include "ops/tensor/convert.h"

enum {
    HR_FIRST_TAG = 0x0a, /* Of the length-delimited fields 1 and 2. */
    HR_SECOND_TAG = 0x12,
    /* With its header and a number, a key of this size is still within a record's slack. */
    HR_SHORT_KEY_BYTES_MAX = HR_RECORD_SLACK_BYTES - 20
};

/* How a slot's entries are stored without the caller's help, if at all. */
enum hr_direct {
    HR_DIRECT_NONE,
    HR_DIRECT_INT64,
    HR_DIRECT_FLOAT32,
    HR_DIRECT_NARROW,
    HR_DIRECT_HASH,
    HR_DIRECT_BYTES
};

struct hr_sighting {
    uint64_t walk; /* It holds for that walk only. */
    struct hr_bytes body;
};

/* One requested key. What a predicted entry needs comes first, in one cache line. */
struct hr_slot {
    _Alignas(HR_CACHE_LINE) struct hr_slot *next; /* The slot that came after this one last time. */
    uint64_t head, head_mask;                     /* The header's first word, without its LENGTH. */
    uint64_t tail; /* Its last word, less TAIL_STEP times the first LENGTH. */
    uint8_t *items;
    uint64_t row_bytes;
    uint64_t stored_walk;
    enum hr_direct direct;
    uint16_t item_size;
    uint16_t key_size;

    struct hr_bytes key;
    struct hr_value_range range;
    uint64_t buckets;
    uint32_t requests[2]; /* Like the sightings, by is_list. */
    struct hr_sighting sightings[2];
};

/* Store the feature's entries directly from now on, if it is a scalar that allows that. */
bool hr_slot_make_direct(struct hr_slot *slot, const struct hr_spec *spec);

/* Store the entry if it is the slot's, short and plain. If not, the row's item is unspecified. */
bool hr_slot_store(const struct hr_slot *slot, const uint8_t *entry, const uint8_t *end,
                   size_t row);

/* Where a plain walk stands. */
struct hr_entry_cursor {
    const uint8_t *at, *end;
    struct hr_slot *last;
    size_t row;
    uint64_t walk;
    size_t stored; /* Direct slots whose last entry so far was stored. */
};

/* Stores entries for as long as they are the ones predicted. It may stop past the end. */
typedef void hr_follower(struct hr_entry_cursor *cursor);

hr_follower *hr_choose_follower(void);

/* size is at most 8. */
static inline uint64_t hr_low_bytes(size_t size)
{
    return ~(UINT64_MAX << 4 * size << 4 * size);
}

/* Keys are compared and hashed in words, which the slack after them allows. */
static inline bool hr_same_bytes(const uint8_t *a, const uint8_t *b, size_t size)
{
    for (; size > 8; size -= 8, a += 8, b += 8) {
        if (hr_load64(a) != hr_load64(b))
            return false;
    }
    return !((hr_load64(a) ^ hr_load64(b)) & hr_low_bytes(size));
}

#endif
