/* Cutting a sequence of tuples into batches, as hr_tensor_batch() and its padded twin make them. */
#ifndef HR_OPS_TENSOR_TENSOR_BATCH_H
#define HR_OPS_TENSOR_TENSOR_BATCH_H

#include "ops/tensor/tensor.h"

/* How a sequence of elements, each a tuple of components, is cut into batches. */
struct hr_batching {
    size_t component_count;
    int64_t batch_size;
    bool drop_remainder;               /* Leave out a last batch that would be short. */
    const struct hr_padding *paddings; /* One for each component; NULL stacks without padding. */
};

/*
 * Make the batch that starts at element *position, as one tensor for each component, and move
 * *position past it. Component c of element e is elements[e * component_count + c].
 *
 * HR_END means that no batch is left. A batch whose elements do not fit together is passed over
 * all the same, so you can go on. A fault in batching, or HR_NO_MEMORY, leaves *position alone.
 */
HR_MUST_CHECK enum hr_status hr_tensor_next_batch(const struct hr_batching *batching,
                                                  const struct hr_tensor *elements, size_t count,
                                                  size_t *position, struct hr_tensor **batch,
                                                  struct hr_error *error);

#endif
