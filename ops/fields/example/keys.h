/* Every key of one Example or SequenceExample, in name order, for looking at whole records. */
#ifndef HR_OPS_FIELDS_EXAMPLE_KEYS_H
#define HR_OPS_FIELDS_EXAMPLE_KEYS_H

#include "ops/fields/example/example.h"

/* An entry that has been checked in full. One that is no list counts as a single step. */
struct hr_example_key {
    struct hr_entry entry;
    unsigned kinds; /* Bit 1 << kind for the kind of each step, HR_KIND_NONE included. */
    uint64_t steps;
    uint64_t length_min; /* UINT64_MAX if there are no steps. */
    uint64_t length_max;
    uint64_t value_bytes; /* What the values take once decoded. */
};

/* Start it as {0}. After reading into it, even in vain, pass items to free(). */
struct hr_example_keys {
    struct hr_example_key *items;
    size_t count;
    size_t capacity;
};

/* By name, comparing bytes; a list comes after the other feature of its name. */
int hr_key_compare(struct hr_bytes a, bool a_is_list, struct hr_bytes b, bool b_is_list);

/* The first kind in kinds other than HR_KIND_NONE, if there is one. */
enum hr_kind hr_first_kind(unsigned kinds);

/* HR_MISMATCH or HR_NO_MEMORY come with no message. The keys point into the record. */
HR_MUST_CHECK enum hr_status hr_example_keys_read(struct hr_example_keys *keys, const void *record,
                                                  size_t size);

#endif
