/*
 * A bounded ring with one producer and one consumer at a time. Both calls are wait-free.
 * Either side may pass to another thread, if the hand-over itself synchronises.
 */
#ifndef HR_BASE_SYNC_RING_H
#define HR_BASE_SYNC_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/numbers.h"

/* Zeroed and given its slots, it is empty. */
struct hr_ring {
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t pushed;
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t popped;
    _Alignas(HR_CACHE_LINE) void **slots; /* Borrowed. */
    uint64_t capacity;                    /* A power of two. */
};

/* Edge FILLED, acquire; released in hr_ring_push(). Shows the slots and what they point to. */
static inline uint64_t hr_ring_pushed(const struct hr_ring *ring)
{
    return atomic_load_explicit(&ring->pushed, memory_order_acquire);
}

/* Edge VACATED, acquire; released in hr_ring_pop(). Without it a slot could be overwritten while
 * the consumer still reads it. */
static inline uint64_t hr_ring_popped(const struct hr_ring *ring)
{
    return atomic_load_explicit(&ring->popped, memory_order_acquire);
}

/* False if the ring is full. */
static inline bool hr_ring_push(struct hr_ring *ring, void *item)
{
    uint64_t pushed = hr_ring_pushed(ring);
    if (pushed - hr_ring_popped(ring) == ring->capacity)
        return false;
    ring->slots[pushed & (ring->capacity - 1)] = item;
    atomic_store_explicit(&ring->pushed, pushed + 1, memory_order_release); /* Edge FILLED. */
    return true;
}

/* NULL if the ring is empty. */
static inline void *hr_ring_pop(struct hr_ring *ring)
{
    uint64_t popped = hr_ring_popped(ring);
    if (popped == hr_ring_pushed(ring))
        return NULL;
    void *item = ring->slots[popped & (ring->capacity - 1)];
    atomic_store_explicit(&ring->popped, popped + 1, memory_order_release); /* Edge VACATED. */
    return item;
}

/* Take back the item pushed last, or NULL. The caller must be both sides at once. */
static inline void *hr_ring_unpush(struct hr_ring *ring)
{
    uint64_t pushed = hr_ring_pushed(ring);
    if (pushed == hr_ring_popped(ring))
        return NULL;
    atomic_store_explicit(&ring->pushed, pushed - 1, memory_order_release); /* Edge FILLED. */
    return ring->slots[(pushed - 1) & (ring->capacity - 1)];
}

#endif
