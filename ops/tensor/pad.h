/*
 * Padding of row-major items, in any rank. Nothing here checks its arguments or allocates. An
 * item of HR_BYTES is its struct hr_bytes, so a copy points at the same string.
 */
#ifndef HR_OPS_TENSOR_PAD_H
#define HR_OPS_TENSOR_PAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set count items to *value. NULL is all zeros: 0, false or the empty string. */
void hr_pad_fill(void *items, size_t count, const void *value, size_t item_size);

/* The place of one element in a padded batch. */
struct hr_pad_slot {
    size_t item_size;
    uint32_t rank;
    const int64_t *shape;
    const void *value; /* As for hr_pad_fill(). */
    bool left;         /* Pad before the items of each dimension, not after them. */
};

/*
 * Write a whole slot at out, each item once: the element's items, and padding around them.
 * shape is the element's. It has the slot's rank, and no dimension larger than the slot's.
 */
void hr_pad_copy(void *out, const struct hr_pad_slot *slot, const void *items,
                 const int64_t *shape);

#endif
