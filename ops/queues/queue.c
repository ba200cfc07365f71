#include "ops/queues/queue.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "ops/tensor/tensor.h"

static enum hr_status check_shape(const struct hr_shape *shape, size_t index,
                                  struct hr_error *error)
{
    if (shape->rank == UINT32_MAX)
        return hr_fail(error, HR_INVALID, "the rank of shapes[%zu] leaves no room for rows", index);
    if (shape->rank && !shape->dimensions)
        return hr_fail(error, HR_INVALID, "shapes[%zu] has NULL dimensions, but is not a scalar",
                       index);
    for (uint32_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dimensions[axis] < -1)
            return hr_fail(error, HR_INVALID, "shapes[%zu] is %s, which has a dimension below -1",
                           index, hr_format_shape(shape->dimensions, shape->rank).text);
    }
    return HR_OK;
}

static enum hr_status copy_shapes(struct hr_queue *queue, const struct hr_shape *shapes,
                                  size_t count, struct hr_error *error)
{
    if (count != queue->components.count)
        return hr_fail(error, HR_INVALID, "shape_count is %zu, but must be 0 or type_count, %zu",
                       count, queue->components.count);
    if (!shapes)
        return hr_fail(error, HR_INVALID, "shapes is NULL, but shape_count is %zu", count);
    size_t size = count * sizeof *queue->paddings;
    for (size_t i = 0; i < count; i++) {
        enum hr_status status = check_shape(&shapes[i], i, error);
        if (status != HR_OK)
            return status;
        size += shapes[i].rank * sizeof(int64_t);
    }
    queue->paddings = malloc(size);
    if (!queue->paddings)
        return hr_fail_no_memory(error);
    int64_t *dimensions = (int64_t *)(queue->paddings + count);
    for (size_t i = 0; i < count; i++) {
        queue->paddings[i] =
            (struct hr_padding){queue->components.types[i], shapes[i].rank, dimensions, NULL};
        for (uint32_t axis = 0; axis < shapes[i].rank; axis++)
            *dimensions++ = shapes[i].dimensions[axis];
    }
    return HR_OK;
}

bool hr_queue_shape_suits(const struct hr_padding *component, const int64_t *shape, uint32_t rank)
{
    bool suits = rank == component->rank;
    for (uint32_t axis = 0; suits && axis < rank; axis++)
        suits = component->shape[axis] == shape[axis] || component->shape[axis] == -1 ||
                shape[axis] == -1;
    return suits;
}

static int64_t capacity_attribute(const struct hr_queue *queue)
{
    return queue->capacity == HR_QUEUE_UNBOUNDED ? -1 : (int64_t)queue->capacity;
}

static size_t shape_count(const struct hr_queue *queue)
{
    return queue->paddings ? queue->components.count : 0;
}

static enum hr_status compare(const struct hr_shared *asked_shared,
                              const struct hr_shared *existing_shared, struct hr_error *error)
{
    const struct hr_queue *asked = (const struct hr_queue *)asked_shared;
    const struct hr_queue *existing = (const struct hr_queue *)existing_shared;
    enum hr_status status = hr_components_compare(&asked->components, &existing->components, error);
    if (status != HR_OK)
        return status;
    if (asked->capacity != existing->capacity)
        return hr_fail(error, HR_INVALID, "capacity is %" PRId64 ", but is %" PRId64,
                       capacity_attribute(asked), capacity_attribute(existing));
    if (shape_count(asked) != shape_count(existing))
        return hr_fail(error, HR_INVALID, "shape_count is %zu, but is %zu", shape_count(asked),
                       shape_count(existing));
    for (size_t i = 0; asked->paddings && existing->paddings && i < shape_count(asked); i++) {
        const struct hr_padding *ours = &asked->paddings[i];
        const struct hr_padding *theirs = &existing->paddings[i];
        if (!hr_queue_shape_suits(theirs, ours->shape, ours->rank))
            return hr_fail(error, HR_INVALID, "shapes[%zu] is %s, but is %s", i,
                           hr_format_shape(ours->shape, ours->rank).text,
                           hr_format_shape(theirs->shape, theirs->rank).text);
    }
    return HR_OK;
}

static void end_waits(struct hr_shared *shared)
{
    hr_queue_cancel((struct hr_queue *)shared);
}

static void destroy(struct hr_shared *shared)
{
    struct hr_queue *queue = (struct hr_queue *)shared;
    for (size_t i = 0; i < queue->count; i++)
        hr_store_free(&queue->store, hr_queue_slot(queue, i), 1);
    hr_store_destroy(&queue->store);
    pthread_mutex_destroy(&queue->lock);
    free(queue->ring);
    free(queue->paddings);
    free(queue->components.types);
    free(queue);
}

static const struct hr_shared_kind kind = {"queue", compare, end_waits, destroy};

static enum hr_status configure(struct hr_queue *queue,
                                const struct hr_queue_attributes *attributes,
                                struct hr_error *error)
{
    if (attributes->capacity == 0)
        return hr_fail(error, HR_INVALID,
                       "capacity is 0, so nothing could ever be enqueued; -1 is unbounded");
    queue->capacity = attributes->capacity < 0 ? HR_QUEUE_UNBOUNDED : attributes->capacity;
    enum hr_status status =
        hr_components_init(&queue->components, attributes->types, attributes->type_count, error);
    if (status == HR_OK && attributes->shape_count)
        status = copy_shapes(queue, attributes->shapes, attributes->shape_count, error);
    return status;
}

enum hr_status hr_queue_acquire(const struct hr_queue_attributes *attributes,
                                struct hr_queue **queue, struct hr_error *error)
{
    if (!queue)
        return hr_fail(error, HR_INVALID, "queue is NULL");
    *queue = NULL;
    enum hr_status status = hr_check_attributes(attributes, sizeof *attributes, error);
    if (status != HR_OK)
        return status;
    struct hr_queue *made = malloc(sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    *made = (struct hr_queue){.shared = {.kind = &kind, .references = 1},
                              .store = {.lock = HR_BRIEF_LOCK},
                              .lock = HR_BRIEF_LOCK,
                              .producers = TAILQ_HEAD_INITIALIZER(made->producers),
                              .consumers = TAILQ_HEAD_INITIALIZER(made->consumers)};
    struct hr_shared *shared = &made->shared;
    status = configure(made, attributes, error);
    if (status != HR_OK) {
        destroy(shared);
        return status;
    }
    status = hr_shared_publish(&shared, attributes->container, attributes->shared_name, error);
    *queue = (struct hr_queue *)shared;
    return status;
}

void hr_queue_release(struct hr_queue *queue)
{
    hr_shared_release((struct hr_shared *)queue);
}
