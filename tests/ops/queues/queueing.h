/* What the suites of the queue and the map share. */
#ifndef HR_TESTS_QUEUEING_H
#define HR_TESTS_QUEUEING_H

#include <pthread.h>
#include <unistd.h>

#include "ops/queues/map.h"
#include "ops/queues/queue.h"
#include "tests/support/suite.h"

#define VECTOR(...)                                                                                \
    ((struct hr_tensor){HR_INT64, 1, (int64_t[]){sizeof((int64_t[]){__VA_ARGS__}) / 8},            \
                        (int64_t[]){__VA_ARGS__}})

static const enum hr_type int64_types[] = {HR_INT64, HR_INT64};
static const int64_t any_size[] = {-1, -1};
static const struct hr_shape vector_shapes[] = {{1, any_size}, {1, any_size}};

static inline struct hr_queue_attributes queue_attributes(size_t width, int64_t capacity)
{
    return (struct hr_queue_attributes){.size = sizeof(struct hr_queue_attributes),
                                        .types = int64_types,
                                        .type_count = width,
                                        .shapes = vector_shapes,
                                        .shape_count = width,
                                        .capacity = capacity};
}

static inline struct hr_map_attributes map_attributes(size_t width, int64_t capacity, int64_t limit)
{
    return (struct hr_map_attributes){.size = sizeof(struct hr_map_attributes),
                                      .types = int64_types,
                                      .type_count = width,
                                      .capacity = capacity,
                                      .memory_limit = limit};
}

static inline struct hr_queue *make_queue(struct hr_queue_attributes attributes)
{
    struct hr_queue *queue;
    assert_ok(hr_queue_acquire(&attributes, &queue, &error));
    return queue;
}

static inline struct hr_map *make_map(struct hr_map_attributes attributes)
{
    struct hr_map *map;
    assert_ok(hr_map_acquire(&attributes, &map, &error));
    return map;
}

/* Also frees the tensor. */
static inline void assert_items(struct hr_tensor *tensor, struct hr_tensor expected)
{
    int64_t items = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        items *= tensor->shape[axis];
    ck_assert_int_eq(items, expected.shape[0]);
    ck_assert_int_eq(memcmp(tensor->data, expected.data, (size_t)items * sizeof(int64_t)), 0);
    hr_tensor_free(tensor);
}

/* A call with no timeout, on a thread of its own. */
struct call {
    struct hr_queue *queue;
    struct hr_map *map;
    int64_t number; /* A count or a key. */
    struct hr_tensor input;
    struct hr_tensor *output;
    enum hr_status status;
    pthread_t thread;
};

static inline size_t line_length(const struct hr_line *line)
{
    size_t length = 0;
    for (const struct hr_waiter *at = TAILQ_FIRST(line); at; at = TAILQ_NEXT(at, link))
        length++;
    return length;
}

static inline size_t waiting_calls(const struct call *call)
{
    ck_assert(call->map || call->queue);
    pthread_mutex_t *lock = call->map ? &call->map->lock : &call->queue->lock;
    pthread_mutex_lock(lock);
    size_t count =
        call->map ? line_length(&call->map->waiting)
                  : line_length(&call->queue->producers) + line_length(&call->queue->consumers);
    pthread_mutex_unlock(lock);
    return count;
}

/* Returns once the call stands in line. */
static inline void start(struct call *call, void *(*function)(void *))
{
    size_t before = waiting_calls(call);
    ck_assert_int_eq(pthread_create(&call->thread, NULL, function, call), 0);
    while (waiting_calls(call) == before)
        usleep(100);
}

static inline enum hr_status finish(struct call *call)
{
    pthread_join(call->thread, NULL);
    return call->status;
}

#endif
