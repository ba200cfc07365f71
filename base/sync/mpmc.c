#include "base/sync/mpmc.h"

#include <stdlib.h>

/*
 * Edge QUEUED: writing a slot releases whatever the value stands for, and a pop's load of the
 * slot acquires it. Everything is seq_cst, because "full" and "empty" are each concluded from
 * loads of several words, which must fall in one order.
 */

bool hr_mpmc_init(struct hr_mpmc *queue, uint64_t capacity)
{
    queue->slots = calloc(capacity, sizeof *queue->slots);
    queue->capacity = capacity;
    /* Starting in lap 1 makes the zeroed slots those of the lap before. */
    atomic_init(&queue->head, capacity);
    atomic_init(&queue->tail, capacity);
    return queue->slots != NULL;
}

void hr_mpmc_destroy(struct hr_mpmc *queue)
{
    free(queue->slots);
}

/* 0 if the slot was written for this index, 1 if it has yet to be, and else the index is stale. */
static uint32_t laps_behind(const struct hr_mpmc *queue, uint64_t slot, uint64_t index)
{
    return (uint32_t)(index / queue->capacity) - (uint32_t)(slot >> 32);
}

bool hr_mpmc_push(struct hr_mpmc *queue, uint32_t value)
{
    for (;;) {
        uint64_t tail = atomic_load(&queue->tail);
        _Atomic uint64_t *cell = &queue->slots[tail % queue->capacity];
        uint64_t slot = atomic_load(cell);
        uint32_t behind = laps_behind(queue, slot, tail);
        if (behind == 0) {
            atomic_compare_exchange_strong(&queue->tail, &tail, tail + 1);
        } else if (behind == 1) {
            if (atomic_load(&queue->head) + queue->capacity <= tail)
                return false;
            if (atomic_compare_exchange_strong(cell, &slot,
                                               (tail / queue->capacity) << 32 | value)) {
                atomic_compare_exchange_strong(&queue->tail, &tail, tail + 1);
                return true;
            }
        }
    }
}

bool hr_mpmc_pop(struct hr_mpmc *queue, uint32_t *value)
{
    for (;;) {
        uint64_t head = atomic_load(&queue->head);
        uint64_t slot = atomic_load(&queue->slots[head % queue->capacity]);
        uint32_t behind = laps_behind(queue, slot, head);
        if (behind == 1)
            return false;
        if (behind == 0 && atomic_compare_exchange_strong(&queue->head, &head, head + 1)) {
            *value = (uint32_t)slot;
            return true;
        }
    }
}
