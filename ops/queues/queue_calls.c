/* Enqueues and dequeues: the checks, the copies and the padding. No lock is held here. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/queues/queue.h"
#include "ops/tensor/tensor.h"

enum dequeue { ONE, MANY, UP_TO };

static enum hr_status check_call(const struct hr_queue *queue, const void *values,
                                 size_t value_count, struct hr_error *error)
{
    if (!queue || !values)
        return hr_fail(error, HR_INVALID, "%s is NULL", queue ? "values" : "queue");
    if (value_count != queue->components.count)
        return hr_fail(error, HR_INVALID, "value_count is %zu, but the queue's type_count is %zu",
                       value_count, queue->components.count);
    return HR_OK;
}

/* row_rank is 1 if the values' first dimension counts elements, and otherwise 0. */
static enum hr_status check_value(const struct hr_queue *queue, const struct hr_tensor *values,
                                  size_t index, uint32_t row_rank, struct hr_error *error)
{
    const struct hr_tensor *value = &values[index];
    enum hr_status status = hr_components_check(&queue->components, index, value, error);
    if (status != HR_OK)
        return status;
    if (value->rank < row_rank)
        return hr_fail(error, HR_INVALID,
                       "component %zu is a scalar, but its first dimension must count the elements",
                       index);
    if (row_rank && value->shape[0] != values[0].shape[0])
        return hr_fail(error, HR_INVALID,
                       "component %zu has %" PRId64 " elements, but component 0 has %" PRId64,
                       index, value->shape[0], values[0].shape[0]);
    const int64_t *shape = row_rank ? value->shape + 1 : value->shape;
    const struct hr_padding *allowed = queue->paddings ? &queue->paddings[index] : NULL;
    if (allowed && !hr_queue_shape_suits(allowed, shape, value->rank - row_rank))
        return hr_fail(error, HR_INVALID, "component %zu has %s %s, but the queue takes %s", index,
                       row_rank ? "elements of shape" : "shape",
                       hr_format_shape(shape, value->rank - row_rank).text,
                       hr_format_shape(allowed->shape, allowed->rank).text);
    return HR_OK;
}

static enum hr_status check_values(const struct hr_queue *queue, const struct hr_tensor *values,
                                   size_t value_count, uint32_t row_rank, struct hr_error *error)
{
    enum hr_status status = check_call(queue, values, value_count, error);
    for (size_t i = 0; status == HR_OK && i < value_count; i++)
        status = check_value(queue, values, i, row_rank, error);
    return status;
}

enum hr_status hr_queue_enqueue(struct hr_queue *queue, const struct hr_tensor *values,
                                size_t value_count, uint64_t timeout_ns, struct hr_error *error)
{
    enum hr_status status = check_values(queue, values, value_count, 0, error);
    if (status != HR_OK)
        return status;
    struct hr_element *element = hr_store_copy(&queue->store, values, value_count);
    if (!element)
        return hr_fail_no_memory(error);
    size_t added;
    status = hr_queue_add(queue, &element, 1, timeout_ns, &added, error);
    hr_store_free(&queue->store, &element, 1 - added);
    return status;
}

static struct hr_tensor row_of(const struct hr_tensor *value, size_t row)
{
    struct hr_tensor view = {value->type, value->rank - 1, value->shape + 1, value->data};
    if (view.data)
        view.data = (uint8_t *)view.data + row * hr_tensor_items(&view) * hr_type_size(view.type);
    return view;
}

/* Returns how many it copied before memory ran out. */
static size_t copy_rows(struct hr_queue *queue, const struct hr_tensor *values, size_t count,
                        struct hr_element **elements)
{
    size_t width = queue->components.count;
    struct hr_tensor *views = malloc(width * sizeof *views);
    size_t row = 0;
    for (; views && row < count; row++) {
        for (size_t i = 0; i < width; i++)
            views[i] = row_of(&values[i], row);
        elements[row] = hr_store_copy(&queue->store, views, width);
        if (!elements[row])
            break;
    }
    free(views);
    return row;
}

enum hr_status hr_queue_enqueue_many(struct hr_queue *queue, const struct hr_tensor *values,
                                     size_t value_count, uint64_t timeout_ns, int64_t *enqueued,
                                     struct hr_error *error)
{
    if (!enqueued)
        return hr_fail(error, HR_INVALID, "enqueued is NULL");
    *enqueued = 0;
    enum hr_status status = check_values(queue, values, value_count, 1, error);
    if (status != HR_OK || values[0].shape[0] == 0)
        return status;
    size_t count = (size_t)values[0].shape[0];
    if (count > PTRDIFF_MAX / sizeof(struct hr_element))
        return hr_fail(error, HR_LIMIT, "the size of %zu elements overflows", count);
    struct hr_element **elements = malloc(count * sizeof *elements);
    if (!elements)
        return hr_fail_no_memory(error);

    size_t copied = copy_rows(queue, values, count, elements);
    size_t added = 0;
    status = copied == count ? hr_queue_add(queue, elements, count, timeout_ns, &added, error)
                             : hr_fail_no_memory(error);
    hr_store_free(&queue->store, elements + added, copied - added);
    free(elements);
    *enqueued = (int64_t)added;
    return status;
}

static enum hr_status pad_component(const struct hr_queue *queue, struct hr_loan loan, size_t index,
                                    struct hr_tensor **batch, struct hr_error *error)
{
    struct hr_tensor *rows = malloc(hr_max(loan.count, 1) * sizeof *rows);
    if (!rows)
        return hr_fail_no_memory(error);
    for (size_t row = 0; row < loan.count; row++)
        rows[row] = loan.elements[row]->values[index];
    enum hr_status status =
        hr_tensor_padded_batch(rows, loan.count, &queue->paddings[index], batch, error);
    free(rows);
    return status;
}

static enum hr_status deliver(const struct hr_queue *queue, enum dequeue kind, struct hr_loan loan,
                              struct hr_tensor **values, struct hr_error *error)
{
    for (size_t i = 0; i < queue->components.count; i++) {
        enum hr_status status =
            kind == ONE ? hr_tensor_copy(&loan.elements[0]->values[i], &values[i], error)
                        : pad_component(queue, loan, i, &values[i], error);
        if (status != HR_OK) {
            hr_free_tensors(values, i);
            return status;
        }
    }
    return HR_OK;
}

static enum hr_status dequeue(struct hr_queue *queue, enum dequeue kind, int64_t count,
                              uint64_t timeout_ns, struct hr_tensor **values, size_t value_count,
                              struct hr_error *error)
{
    hr_clear_tensors(values, value_count);
    enum hr_status status = check_call(queue, values, value_count, error);
    if (status != HR_OK)
        return status;
    if (count < 0)
        return hr_fail(error, HR_INVALID, "count is %" PRId64 ", but must not be negative", count);
    if (kind != ONE && !queue->paddings)
        return hr_fail(error, HR_INVALID,
                       "a queue with no shapes cannot make batches; give it shapes, or use "
                       "hr_queue_dequeue()");
    struct hr_loan loan = {0};
    if (count == 0)
        return deliver(queue, kind, loan, values, error);

    status = hr_queue_borrow(queue, (size_t)count, kind == UP_TO, timeout_ns, &loan, error);
    if (status != HR_OK)
        return status;
    status = deliver(queue, kind, loan, values, error);
    hr_queue_end_loan(queue, loan, status == HR_OK);
    return status;
}

enum hr_status hr_queue_dequeue(struct hr_queue *queue, uint64_t timeout_ns,
                                struct hr_tensor **values, size_t value_count,
                                struct hr_error *error)
{
    return dequeue(queue, ONE, 1, timeout_ns, values, value_count, error);
}

enum hr_status hr_queue_dequeue_many(struct hr_queue *queue, int64_t count, uint64_t timeout_ns,
                                     struct hr_tensor **values, size_t value_count,
                                     struct hr_error *error)
{
    return dequeue(queue, MANY, count, timeout_ns, values, value_count, error);
}

enum hr_status hr_queue_dequeue_up_to(struct hr_queue *queue, int64_t count, uint64_t timeout_ns,
                                      struct hr_tensor **values, size_t value_count,
                                      struct hr_error *error)
{
    return dequeue(queue, UP_TO, count, timeout_ns, values, value_count, error);
}
