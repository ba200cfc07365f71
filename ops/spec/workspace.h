/*
 * The memory that one image is decoded in: pieces cut from one block, and never given back. If the
 * block is too small, the image is started again in a larger one. That costs little, since every
 * piece is taken before the first pixel is decoded.
 */
#ifndef HR_OPS_SPEC_WORKSPACE_H
#define HR_OPS_SPEC_WORKSPACE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/numbers.h"

struct hr_room {
    uint8_t *data; /* Aligned to a cache line, as each piece is. */
    uint64_t size;
    uint64_t wanted_bytes; /* By all requests so far, met or not. */
};

static inline bool hr_room_ran_out(const struct hr_room *room)
{
    return room->wanted_bytes > room->size;
}

/* NULL if this request or an earlier one did not fit, so checking the last is enough. */
static inline void *hr_room_take(struct hr_room *room, uint64_t count, uint64_t item_bytes)
{
    uint64_t start = room->wanted_bytes;
    uint64_t lines = hr_divide_up(hr_multiply_saturating(count, item_bytes), HR_CACHE_LINE);
    room->wanted_bytes = hr_add_saturating(start, hr_multiply_saturating(lines, HR_CACHE_LINE));
    return hr_room_ran_out(room) ? NULL : room->data + start;
}

#endif
