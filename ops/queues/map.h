/*
 * The staging map. map.c makes and frees it, map_calls.c checks and copies with no lock held, and
 * map_turns.c moves pointers under the lock.
 *
 * An unstage hands over the very tensors that were stored. A peek copies them after it has let go
 * of the lock, so whoever removes tensors first lets the peeks at them finish.
 */
#ifndef HR_OPS_QUEUES_MAP_H
#define HR_OPS_QUEUES_MAP_H

#include "ops/queues/components.h"
#include "ops/queues/container.h"
#include "ops/queues/map_table.h"
#include "ops/queues/waiters.h"

struct hr_map {
    struct hr_shared shared;
    struct hr_components components;
    uint64_t capacity; /* 0 is unbounded, for both. */
    uint64_t limit_bytes;
    bool ordered;

    pthread_mutex_t lock; /* For all below. */
    struct hr_line waiting;
    struct hr_line peeking; /* In the order that they began to copy. */
    struct hr_event peek_ended;
    uint64_t peeks_begun;
    struct hr_table table;
    uint64_t held_bytes;
    int64_t entries_completed;
    bool closed;
};

enum hr_map_action { HR_MAP_STAGE, HR_MAP_PEEK, HR_MAP_UNSTAGE, HR_MAP_UNSTAGE_NO_KEY };

/* One call, with checked arguments. */
struct hr_map_call {
    struct hr_waiter waiter;
    enum hr_map_action action;
    int64_t key;
    const int64_t *indices;
    size_t count;
    struct hr_map_entry *entry; /* A stage's parts. What is left here afterwards is the caller's. */
    struct hr_tensor **values;  /* What a read gets. A peek borrows them until hr_map_end_peek(). */
    uint64_t peek_number;
    struct hr_error *error;
};

/* The component that the call's value at that index belongs to. */
static inline size_t hr_map_component(const struct hr_map_call *call, size_t index)
{
    return call->indices ? (size_t)call->indices[index] : index;
}

/* HR_LIMIT if an entry of that cost could not be held even by an empty map. */
HR_MUST_CHECK enum hr_status hr_map_check_fits(const struct hr_map *map,
                                               const struct hr_map_call *call, uint64_t cost_bytes);

/* Wait until the call can be carried out, and do so. */
HR_MUST_CHECK enum hr_status hr_map_take_turn(struct hr_map *map, struct hr_map_call *call,
                                              uint64_t timeout_ns);

void hr_map_end_peek(struct hr_map *map, struct hr_map_call *call);

#endif
