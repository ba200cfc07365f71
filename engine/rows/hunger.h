/* Keeps work that was refused memory from being tried again before anything has changed. */
#ifndef HR_ENGINE_ROWS_HUNGER_H
#define HR_ENGINE_ROWS_HUNGER_H

#include "base/memory.h"

/* 0, or the ticket of the try that was refused. */
typedef _Atomic uint64_t hr_hunger;

/* Take it before a try. It changes when room is announced, or the work becomes urgent. */
static inline uint64_t hr_hunger_ticket(struct hr_memory *memory, enum hr_need need)
{
    return 2 * hr_memory_announcements(memory) + need + 1;
}

/* Relaxed, here and below: it is written by the work's owner, whose claim and its release order
 * it, and a stale value costs one needless try. */
static inline void hr_hunger_set(hr_hunger *hunger, uint64_t ticket)
{
    atomic_store_explicit(hunger, ticket, memory_order_relaxed);
}

static inline uint64_t hr_hunger_get(const hr_hunger *hunger)
{
    return atomic_load_explicit(hunger, memory_order_relaxed);
}

#endif
