/* A value that is a list, or lists within lists, as a table or JSON stores it. */
#ifndef HR_BASE_NESTED_H
#define HR_BASE_NESTED_H

#include <headrace.h>

enum { HR_NESTED_DEPTH_MAX = 8 };

/* The items lie in one array, in stored order. Only strings need to be aligned. */
struct hr_nested {
    enum hr_type type; /* Of the items; with HR_BYTES they are struct hr_bytes. */
    uint32_t depth;    /* Lists around an item: 1 for a plain list. */
    uint32_t count;    /* Items in all. */
    uint32_t steps;    /* Elements of the outermost list. */
    const void *items;

    /* NULL at depth 1. Else, for each step, the items up to its end, counted from items. */
    const uint32_t *step_ends;

    /* NULL, or one for each item. A null item is zero or an empty string. */
    const uint8_t *is_null;

    /* At depth 3 and more: the length of every innermost list, or UINT32_MAX if they differ. */
    uint32_t inner_size;
};

/* The size of a deep copy, which has the struct, its arrays and the bytes of its strings. */
uint64_t hr_nested_copy_bytes(const struct hr_nested *nested);

/* Make that copy at out, which is aligned to 8 bytes, and return it. */
const struct hr_nested *hr_nested_copy(const struct hr_nested *nested, void *out);

#endif
