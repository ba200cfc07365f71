/* Everything that a queue does under its lock. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/queues/queue.h"

enum { RING_SIZE_MIN = 16 };

/* A plain close waits among the producers, as one with no elements. */
struct producer {
    struct hr_waiter waiter;
    struct hr_element *const *elements;
    size_t count;
    size_t added;
};

struct consumer {
    struct hr_waiter waiter;
    size_t wanted;
    bool may_be_fewer;
    struct hr_loan loan;
};

static bool reserve(struct hr_queue *queue, size_t more)
{
    size_t needed = queue->count + queue->offered + queue->lent + more;
    if (needed <= queue->ring_size)
        return true;
    size_t size = hr_max(queue->ring_size, RING_SIZE_MIN);
    while (size < needed)
        size *= 2;
    struct hr_element **ring = malloc(size * sizeof *ring);
    if (!ring)
        return false;
    for (size_t i = 0; i < queue->count; i++)
        ring[i] = *hr_queue_slot(queue, i);
    free(queue->ring);
    queue->ring = ring;
    queue->ring_size = size;
    queue->first = 0;
    return true;
}

static size_t unclaimed(const struct hr_queue *queue)
{
    const struct consumer *next = (const struct consumer *)TAILQ_FIRST(&queue->consumers);
    return queue->count - (next ? hr_min(next->wanted, queue->count) : 0);
}

/* These two return whether anything changed. */
static bool serve_producer(struct hr_queue *queue)
{
    struct producer *producer = (struct producer *)TAILQ_FIRST(&queue->producers);
    if (!producer)
        return false;
    size_t added_before = producer->added;
    while (producer->added < producer->count && unclaimed(queue) < queue->capacity) {
        struct hr_element *element = producer->elements[producer->added++];
        element->number = queue->next_number++;
        *hr_queue_slot(queue, queue->count++) = element;
        queue->offered--;
    }
    if (producer->added < producer->count)
        return producer->added > added_before;
    hr_line_finish(&queue->producers, &producer->waiter, HR_OK);
    queue->closed = producer->count == 0;
    return true;
}

static enum hr_status lend(struct hr_queue *queue, size_t count, struct hr_loan *loan)
{
    struct hr_element **elements = malloc(count * sizeof *elements);
    if (!elements)
        return HR_NO_MEMORY;
    for (size_t i = 0; i < count; i++)
        elements[i] = *hr_queue_slot(queue, i);
    queue->first += count;
    queue->count -= count;
    queue->lent += count;
    *loan = (struct hr_loan){elements, count};
    return HR_OK;
}

static bool serve_consumer(struct hr_queue *queue)
{
    struct consumer *consumer = (struct consumer *)TAILQ_FIRST(&queue->consumers);
    if (!consumer)
        return false;
    size_t count = hr_min(consumer->wanted, queue->count);
    bool enough = count == consumer->wanted || (queue->closed && consumer->may_be_fewer && count);
    /* Lent elements may yet come back, so the end is not certain until they are delivered. */
    if (!enough && (!queue->closed || queue->lent))
        return false;
    hr_line_finish(&queue->consumers, &consumer->waiter,
                   enough ? lend(queue, count, &consumer->loan) : HR_END);
    return true;
}

/* A close that waited behind another has what it asked for. */
static void refuse_producers(struct hr_queue *queue, enum hr_status status_of_closes)
{
    struct hr_waiter *waiter;
    while ((waiter = TAILQ_FIRST(&queue->producers))) {
        bool closes = ((struct producer *)waiter)->count == 0;
        hr_line_finish(&queue->producers, waiter, closes ? status_of_closes : HR_CANCELLED);
    }
}

/* Call after every change. */
static void serve(struct hr_queue *queue)
{
    do {
        if (queue->closed)
            refuse_producers(queue, HR_OK);
    } while (serve_consumer(queue) || serve_producer(queue));
}

static enum hr_status take_turn(struct hr_queue *queue, struct hr_line *line,
                                struct hr_waiter *waiter, uint64_t timeout_ns)
{
    hr_line_join(line, waiter);
    serve(queue);
    enum hr_status status = hr_line_wait(line, waiter, &queue->lock, timeout_ns);
    if (status == HR_TIMEOUT)
        serve(queue);
    return status;
}

enum hr_status hr_queue_add(struct hr_queue *queue, struct hr_element *const *elements,
                            size_t count, uint64_t timeout_ns, size_t *added,
                            struct hr_error *error)
{
    struct producer producer = {.elements = elements, .count = count};
    enum hr_status status = HR_NO_MEMORY;
    pthread_mutex_lock(&queue->lock);
    if (reserve(queue, count)) {
        queue->offered += count;
        status = take_turn(queue, &queue->producers, &producer.waiter, timeout_ns);
        queue->offered -= count - producer.added;
    }
    pthread_mutex_unlock(&queue->lock);
    *added = producer.added;

    if (status == HR_OK || status == HR_NO_MEMORY)
        return status == HR_OK ? HR_OK : hr_fail_no_memory(error);
    hr_error_set(error, status, "%s",
                 status == HR_TIMEOUT ? "timed out waiting for room in the queue"
                                      : "the queue is closed");
    if (producer.added)
        hr_error_append(error, "; the first %zu of %zu elements went in", producer.added, count);
    return status;
}

enum hr_status hr_queue_borrow(struct hr_queue *queue, size_t count, bool may_be_fewer,
                               uint64_t timeout_ns, struct hr_loan *loan, struct hr_error *error)
{
    struct consumer consumer = {.wanted = count, .may_be_fewer = may_be_fewer};
    pthread_mutex_lock(&queue->lock);
    enum hr_status status = take_turn(queue, &queue->consumers, &consumer.waiter, timeout_ns);
    size_t left = queue->count;
    pthread_mutex_unlock(&queue->lock);
    *loan = consumer.loan;

    if (status == HR_OK || status == HR_NO_MEMORY)
        return status == HR_OK ? HR_OK : hr_fail_no_memory(error);
    return hr_fail(error, status, "%s: %zu wanted, %zu in the queue",
                   status == HR_TIMEOUT ? "timed out waiting for elements" : "the queue is closed",
                   count, left);
}

/* A merge, because an earlier loan may have come back already. */
static void put_back(struct hr_queue *queue, struct hr_loan loan)
{
    queue->first -= loan.count;
    queue->count += loan.count;
    size_t kept = loan.count;
    for (size_t returned = 0, index = 0; returned < loan.count; index++) {
        bool kept_is_older = kept < queue->count && (*hr_queue_slot(queue, kept))->number <
                                                        loan.elements[returned]->number;
        *hr_queue_slot(queue, index) =
            kept_is_older ? *hr_queue_slot(queue, kept++) : loan.elements[returned++];
    }
}

void hr_queue_end_loan(struct hr_queue *queue, struct hr_loan loan, bool delivered)
{
    if (delivered)
        hr_store_free(&queue->store, loan.elements, loan.count);
    pthread_mutex_lock(&queue->lock);
    if (!delivered)
        put_back(queue, loan);
    queue->lent -= loan.count;
    serve(queue);
    pthread_mutex_unlock(&queue->lock);
    free(loan.elements);
}

enum hr_status hr_queue_close(struct hr_queue *queue, uint64_t timeout_ns, struct hr_error *error)
{
    if (!queue)
        return hr_fail(error, HR_INVALID, "queue is NULL");
    struct producer closer = {0};
    pthread_mutex_lock(&queue->lock);
    enum hr_status status = take_turn(queue, &queue->producers, &closer.waiter, timeout_ns);
    pthread_mutex_unlock(&queue->lock);
    if (status == HR_OK)
        return HR_OK;
    return hr_fail(error, status, "%s",
                   status == HR_TIMEOUT
                       ? "timed out behind waiting enqueues; the queue is still open"
                       : "the queue was cancelled while its close waited");
}

void hr_queue_cancel(struct hr_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    refuse_producers(queue, HR_CANCELLED);
    serve(queue);
    pthread_mutex_unlock(&queue->lock);
}

uint64_t hr_queue_size(struct hr_queue *queue)
{
    if (!queue)
        return 0;
    pthread_mutex_lock(&queue->lock);
    size_t size = unclaimed(queue);
    pthread_mutex_unlock(&queue->lock);
    return size;
}

bool hr_queue_is_closed(struct hr_queue *queue)
{
    if (!queue)
        return true;
    pthread_mutex_lock(&queue->lock);
    bool closed = queue->closed;
    pthread_mutex_unlock(&queue->lock);
    return closed;
}
