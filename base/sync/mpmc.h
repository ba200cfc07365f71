/*
 * A bounded FIFO queue of 32-bit values, for any number of producers and consumers.
 *
 * It is lock-free in the strict sense: a thread frozen anywhere holds up no other, and "full"
 * and "empty" are always true at some moment of the call.
 *
 * A slot is one word: a value and the lap of the ring in which it was written. A push is the one
 * exchange that writes the slot at tail; whoever then finds tail on a written slot moves it on.
 * A pop is the one exchange that moves head past a written slot. A slot is rewritten only after
 * head has passed it. A thread would have to stay frozen for 2^32 laps to mistake one.
 */
#ifndef HR_BASE_SYNC_MPMC_H
#define HR_BASE_SYNC_MPMC_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/numbers.h"

struct hr_mpmc {
    _Atomic uint64_t *slots;
    uint64_t capacity;
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t head;
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t tail;
};

/* False if memory is refused. */
bool hr_mpmc_init(struct hr_mpmc *queue, uint64_t capacity);
void hr_mpmc_destroy(struct hr_mpmc *queue);

/* False if the queue is full. */
bool hr_mpmc_push(struct hr_mpmc *queue, uint32_t value);

/* False if the queue is empty. */
bool hr_mpmc_pop(struct hr_mpmc *queue, uint32_t *value);

#endif
