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

#define HR_SPSC_SLOTS 64

/* Zeroed, it is empty. */
struct hr_spsc {
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t pushed;
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t popped;
    _Alignas(HR_CACHE_LINE) void *slots[HR_SPSC_SLOTS];
};

/* Edge FILLED, acquire; released in hr_spsc_push(). Shows the slots and what they point to. */
static inline uint64_t hr_spsc_pushed(const struct hr_spsc *ring)
{
    return atomic_load_explicit(&ring->pushed, memory_order_acquire);
}

/* Edge VACATED, acquire; released in hr_spsc_pop(). Without it a slot could be overwritten while
 * the consumer still reads it. */
static inline uint64_t hr_spsc_popped(const struct hr_spsc *ring)
{
    return atomic_load_explicit(&ring->popped, memory_order_acquire);
}

/* False if the ring is full. */
static inline bool hr_spsc_push(struct hr_spsc *ring, void *item)
{
    uint64_t pushed = hr_spsc_pushed(ring);
    if (pushed - hr_spsc_popped(ring) == HR_SPSC_SLOTS)
        return false;
    ring->slots[pushed % HR_SPSC_SLOTS] = item;
    atomic_store_explicit(&ring->pushed, pushed + 1, memory_order_release); /* Edge FILLED. */
    return true;
}

/* NULL if the ring is empty. */
static inline void *hr_spsc_pop(struct hr_spsc *ring)
{
    uint64_t popped = hr_spsc_popped(ring);
    if (popped == hr_spsc_pushed(ring))
        return NULL;
    void *item = ring->slots[popped % HR_SPSC_SLOTS];
    atomic_store_explicit(&ring->popped, popped + 1, memory_order_release); /* Edge VACATED. */
    return item;
}

/* Take back the item pushed last, or NULL. The caller must be both sides at once. */
static inline void *hr_spsc_unpush(struct hr_spsc *ring)
{
    uint64_t pushed = hr_spsc_pushed(ring);
    if (pushed == hr_spsc_popped(ring))
        return NULL;
    atomic_store_explicit(&ring->pushed, pushed - 1, memory_order_release); /* Edge FILLED. */
    return ring->slots[(pushed - 1) % HR_SPSC_SLOTS];
}

#endif
