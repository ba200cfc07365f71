/* A statistic that one thread adds to and any thread reads. */
#ifndef HR_BASE_COUNTER_H
#define HR_BASE_COUNTER_H

#include <stdatomic.h>
#include <stdint.h>

typedef _Atomic uint64_t hr_counter;

/* Relaxed, here and below: a statistic orders nothing. */
static inline uint64_t hr_counter_read(const hr_counter *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void hr_counter_add(hr_counter *counter, uint64_t amount)
{
    atomic_store_explicit(counter, hr_counter_read(counter) + amount, memory_order_relaxed);
}

#endif
