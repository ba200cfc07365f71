/* A key that a feature asks for, and the storing of its entries straight into a column. */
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

/* How a key's values are stored straight into their column, if at all. */
enum hr_direct {
    HR_DIRECT_NONE,
    HR_DIRECT_INT64,
    HR_DIRECT_FLOAT32,
    HR_DIRECT_NARROW,
    HR_DIRECT_ANY_INTEGER, /* These three do whatever the spec says. */
    HR_DIRECT_ANY_FLOAT,
    HR_DIRECT_STRING
};

/* An entry that was found but not stored. */
struct hr_sighting {
    uint64_t stamp; /* It is stale once the search has another stamp. */
    struct hr_bytes body;
    struct hr_bytes value; /* Empty unless the body is a key and then a value, and nothing else. */
};

/* What storing an entry needs comes first, in one cache line. wanted_key.c shows the header. */
struct hr_wanted_key {
    _Alignas(HR_CACHE_LINE) struct hr_wanted_key *next; /* What followed it in the last record. */
    uint64_t head, head_mask; /* The header's first word, without its LENGTH. */
    uint64_t tail;            /* Its last word, less TAIL_STEP times the first LENGTH. */
    uint8_t *items;
    uint64_t row_bytes;
    uint64_t stored_stamp; /* The search's stamp when an entry was last stored. */
    enum hr_direct direct;
    uint16_t item_size;
    uint16_t key_size;

    struct hr_bytes key;
    struct hr_value_range range;
    const struct hr_spec *spec;

    /* For a feature that reads two kinds: the tail and the way of the kind that was not seen last.
     */
    uint64_t other_tail;
    enum hr_direct other_direct;

    uint32_t requests[2]; /* How many features read it; by is_list, like the sightings. */
    struct hr_sighting sightings[2];
};

/* Store the feature's entries directly from now on, if it is a scalar that allows that. */
bool hr_wanted_key_make_direct(struct hr_wanted_key *wanted, const struct hr_spec *spec);

/* Store the entry if it is short, plain and has that key. If not, the row's item is unspecified. */
bool hr_wanted_key_store(struct hr_wanted_key *wanted, const uint8_t *entry, const uint8_t *end,
                         size_t row);

/* How far the reading of a record's entries has come. */
struct hr_entry_cursor {
    const uint8_t *at, *end;
    struct hr_wanted_key *last;
    size_t row;
    uint64_t stamp;
    size_t stored; /* Keys whose last entry so far was stored. */
};

/* Stores entries for as long as they come in the last record's order. It may stop past the end. */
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
