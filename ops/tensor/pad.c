#include "ops/tensor/pad.h"

#include <string.h>

static size_t product(const int64_t *shape, uint32_t rank)
{
    size_t items = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        items *= (size_t)shape[axis];
    return items;
}

/*
 * Where a run of the element starts in the row, in items. A run is everything from run_axis
 * inwards, and stride is the items in one step along run_axis.
 */
static size_t run_start(const struct hr_padded_row *padded, const int64_t *shape, uint32_t run_axis,
                        size_t stride, size_t run)
{
    size_t start = 0;
    for (uint32_t axis = run_axis + 1; axis-- > 0;) {
        size_t index = padded->left ? (size_t)(padded->shape[axis] - shape[axis]) : 0;
        if (axis < run_axis) {
            index += run % (size_t)shape[axis];
            run /= (size_t)shape[axis];
        }
        start += index * stride;
        stride *= (size_t)padded->shape[axis];
    }
    return start;
}

void hr_pad_copy(void *out, const struct hr_padded_row *padded, const void *items,
                 const int64_t *shape)
{
    uint8_t *bytes = out;
    size_t item_size = padded->item_size;
    size_t padded_items = product(padded->shape, padded->rank);
    size_t element_items = product(shape, padded->rank);
    if (element_items == 0) {
        hr_pad_fill(out, padded_items, padded->value, item_size);
        return;
    }
    if (element_items == padded_items) {
        memcpy(out, items, padded_items * item_size);
        return;
    }

    /* Inside the innermost padded dimension, element and row are laid out alike. */
    uint32_t run_axis = padded->rank - 1;
    size_t stride = 1;
    while (shape[run_axis] == padded->shape[run_axis])
        stride *= (size_t)shape[run_axis--];
    size_t run_items = stride * (size_t)shape[run_axis];
    size_t runs = product(shape, run_axis);

    size_t written = 0;
    for (size_t run = 0; run < runs; run++) {
        size_t start = run_start(padded, shape, run_axis, stride, run);
        hr_pad_fill(bytes + written * item_size, start - written, padded->value, item_size);
        memcpy(bytes + start * item_size, (const uint8_t *)items + run * run_items * item_size,
               run_items * item_size);
        written = start + run_items;
    }
    hr_pad_fill(bytes + written * item_size, padded_items - written, padded->value, item_size);
}
