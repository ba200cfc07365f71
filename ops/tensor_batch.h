/*
 * Batch and padded batch as functions on tensors, of any rank and type.
 *
 * The elements are borrowed for the call. You own a batch until hr_tensor_free(); it has its own
 * copy of every string. On failure the batch is NULL.
 */
#ifndef HR_OPS_TENSOR_BATCH_H
#define HR_OPS_TENSOR_BATCH_H

#include "ops/tensor.h"

/* Stack one or more elements along a new first dimension. Unequal shapes give HR_INVALID. */
HR_MUST_CHECK enum hr_status hr_tensor_batch(const struct hr_tensor *elements, size_t count,
                                             struct hr_tensor **batch, struct hr_error *error);

/* What the elements are, and what they are padded to. */
struct hr_padding {
    enum hr_type type;
    uint32_t rank;
    const int64_t *shape;          /* -1 is the batch's largest. NULL is -1 in every dimension. */
    const struct hr_tensor *value; /* A scalar of the type. NULL is 0, false or the empty string. */
};

/*
 * Pad the end of each dimension of each element, and stack them. With no elements, each -1
 * becomes 0. Nothing is cut: an element that is larger than a fixed dimension gives HR_MISMATCH.
 */
HR_MUST_CHECK enum hr_status hr_tensor_padded_batch(const struct hr_tensor *elements, size_t count,
                                                    const struct hr_padding *padding,
                                                    struct hr_tensor **batch,
                                                    struct hr_error *error);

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
