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

/* One row of a padded batch, which holds one element. */
struct hr_padded_row {
    size_t item_size;
    uint32_t rank;
    const int64_t *shape;
    const void *value; /* As for hr_pad_fill(). */
    bool left;         /* Pad before the items of each dimension, not after them. */
};

/*
 * Write a whole row at out, each item once: the element's items, and padding around them.
 * shape is the element's. It has the row's rank, and no dimension larger than the row's.
 */
void hr_pad_copy(void *out, const struct hr_padded_row *padded, const void *items,
                 const int64_t *shape);

#endif
