/* Many pieces of memory from the budget, which are given back together. One thread at a time. */
#ifndef HR_BASE_ARENA_H
#define HR_BASE_ARENA_H

#include "base/memory.h"

/* Set the first four fields and zero the rest. All zeros is an arena that can only be released. */
struct hr_arena {
    struct hr_memory *memory;
    enum hr_pool pool;
    enum hr_need need;
    bool is_kept_long; /* Its buffers stay small, since much of the last is never used. */

    bool no_room;           /* A request failed only because the budget had no room at present. */
    struct hr_buffer *last; /* Each buffer starts with a pointer to the one before. */
    uint8_t *spare;
    uint64_t spare_bytes;
    uint64_t taken_bytes;
};

/* Pieces are aligned as columns are in HR_POOL_COLUMN, and for any type in the other pools. */
HR_MUST_CHECK enum hr_status hr_arena_take(struct hr_arena *arena, uint64_t size, void **piece,
                                           struct hr_error *error);

/* Give back what was taken since earlier was copied from the arena. */
void hr_arena_rewind(struct hr_arena *arena, const struct hr_arena *earlier);

void hr_arena_release(struct hr_arena *arena);

#endif
