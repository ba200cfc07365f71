/*
 * The memory that one value is decoded in: pieces cut from one block, and never given back. If the
 * block is too small, decoding starts again in a larger one. So a decoder should take every piece
 * before it does any real work.
 */
#ifndef HR_OPS_SPEC_WORKSPACE_H
#define HR_OPS_SPEC_WORKSPACE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/numbers.h"

struct hr_workspace {
    uint8_t *data; /* Aligned to a cache line, as each piece is. */
    uint64_t size;
    uint64_t wanted_bytes; /* By all requests so far, met or not. */
};

static inline bool hr_workspace_ran_out(const struct hr_workspace *workspace)
{
    return workspace->wanted_bytes > workspace->size;
}

/* NULL if this request or an earlier one did not fit, so checking the last is enough. */
static inline void *hr_workspace_take(struct hr_workspace *workspace, uint64_t count,
                                      uint64_t item_bytes)
{
    uint64_t start = workspace->wanted_bytes;
    uint64_t lines = hr_divide_up(hr_multiply_saturating(count, item_bytes), HR_CACHE_LINE);
    workspace->wanted_bytes =
        hr_add_saturating(start, hr_multiply_saturating(lines, HR_CACHE_LINE));
    return hr_workspace_ran_out(workspace) ? NULL : workspace->data + start;
}

#endif
