/* The input of the cases that cut a sequence of tuples into batches. */
#ifndef HR_RUNNER_STREAM_H
#define HR_RUNNER_STREAM_H

#include "ops/tensor/tensor_batch.h"
#include "tests/runner/values.h"

struct stream {
    struct hr_batching batching;
    struct hr_tensor *elements;
    size_t count;
};

struct stream read_stream(struct trial *trial);
struct hr_padding read_padding(struct trial *trial, size_t index);

/* It frees the tensors. */
json_t *take_tuple_json(struct hr_tensor **tuple, size_t width);

#endif
