/*
 * The padding queue. queue.c makes and frees it, queue_calls.c checks, copies and pads with no lock
 * held, and queue_turns.c moves pointers under the lock.
 *
 * A waiting consumer takes nothing until it can have everything. It only claims what is there,
 * which frees that much capacity, so giving up costs nothing. Elements that it has taken are on
 * loan until its batch exists; if that fails, they go back.
 */
#ifndef HR_OPS_QUEUES_QUEUE_H
#define HR_OPS_QUEUES_QUEUE_H

#include "ops/queues/components.h"
#include "ops/queues/container.h"
#include "ops/queues/queue_store.h"
#include "ops/queues/waiters.h"

#define HR_QUEUE_UNBOUNDED INT64_MAX

struct hr_queue {
    struct hr_shared shared;
    struct hr_components components;
    struct hr_padding *paddings; /* One for each component; NULL if shapes are free. */
    uint64_t capacity;
    struct hr_store store;

    pthread_mutex_t lock; /* For all below. */
    struct hr_line producers;
    struct hr_line consumers;
    struct hr_element **ring;
    size_t ring_size; /* 0 or a power of two. */
    size_t first;
    size_t count;
    size_t offered; /* Held by waiting producers. The ring has room for these and for the lent. */
    size_t lent;
    uint64_t next_number;
    bool closed;
};

/* The slot in the ring of the element that has index others before it. */
static inline struct hr_element **hr_queue_slot(const struct hr_queue *queue, size_t index)
{
    return &queue->ring[(queue->first + index) & (queue->ring_size - 1)];
}

/* Wait for room, and add the elements. The first *added of them now belong to the queue. */
HR_MUST_CHECK enum hr_status hr_queue_add(struct hr_queue *queue,
                                          struct hr_element *const *elements, size_t count,
                                          uint64_t timeout_ns, size_t *added,
                                          struct hr_error *error);

struct hr_loan {
    struct hr_element **elements;
    size_t count;
};

/* Wait for count elements, at least 1; or, if they may be fewer, for the last of a closed queue. */
HR_MUST_CHECK enum hr_status hr_queue_borrow(struct hr_queue *queue, size_t count,
                                             bool may_be_fewer, uint64_t timeout_ns,
                                             struct hr_loan *loan, struct hr_error *error);

/* Free the elements if they were delivered, and otherwise put them back where they were. */
void hr_queue_end_loan(struct hr_queue *queue, struct hr_loan loan, bool delivered);

/* Whether a shape is of that component's rank, and equal to it wherever neither has -1. */
bool hr_queue_shape_suits(const struct hr_padding *component, const int64_t *shape, uint32_t rank);

#endif
