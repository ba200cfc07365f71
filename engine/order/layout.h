/*
 * How a step is shared out. Its global batch is an equal share of each split, in split order,
 * and the ranks take equal ranges of that, in rank order, a batch at a time.
 *
 * Under buckets or a token budget, each of its rows is a whole batch.
 */
#ifndef HR_ENGINE_ORDER_LAYOUT_H
#define HR_ENGINE_ORDER_LAYOUT_H

#include "base/numbers.h"
#include "ops/group/grouping.h"

/* Numbered in the order of the option's value_name. */
enum hr_remainder { HR_REMAINDER_SHORT, HR_REMAINDER_DROP, HR_REMAINDER_PAD, HR_REMAINDER_UNSET };

struct hr_layout {
    uint64_t batch_size;
    uint64_t global_batch_size;
    uint64_t rank;
    uint64_t world_size;
    uint64_t splits;
    uint64_t epochs; /* 0 is endless. */
    uint64_t steps;  /* Likewise. */
    bool span_epochs;
    enum hr_remainder remainder;
    struct hr_grouping grouping;
};

/* Where a run stands, between two batches. It is the same on every rank. */
struct hr_progress {
    uint64_t step;
    uint64_t epoch;      /* Stays 0 when batches span epochs. */
    uint64_t epoch_step; /* Steps since that epoch began. */
    uint64_t rank_rows;  /* Rows of the step that each rank has had already. */
};

/* Where a split stands: at that group of the window that starts at that record of the epoch. */
struct hr_cursor {
    uint64_t epoch;
    uint64_t record;
    uint64_t group;
};

/* What an epoch of so many records comes to: in steps, and in batches on this rank. */
uint64_t hr_layout_epoch_steps(const struct hr_layout *layout, uint64_t records);
uint64_t hr_layout_epoch_batches(const struct hr_layout *layout, uint64_t records);

static inline bool hr_never_has_remainder(const struct hr_layout *layout)
{
    return layout->span_epochs && layout->epochs == 0;
}

static inline bool hr_is_past_last_epoch(const struct hr_layout *layout, uint64_t epoch)
{
    return layout->epochs && epoch >= layout->epochs;
}

static inline uint64_t hr_layout_split_rows(const struct hr_layout *layout)
{
    return layout->global_batch_size / layout->splits;
}

static inline uint64_t hr_layout_rank_rows(const struct hr_layout *layout)
{
    return layout->global_batch_size / layout->world_size;
}

/* The splits that this rank's rows come from: the first, and how many. */
static inline uint64_t hr_layout_first_split(const struct hr_layout *layout)
{
    return layout->rank * layout->splits / layout->world_size;
}

static inline uint64_t hr_layout_rank_splits(const struct hr_layout *layout)
{
    return hr_divide_up((layout->rank + 1) * layout->splits, layout->world_size) -
           hr_layout_first_split(layout);
}

/* The cursors in this rank's positions. Without groups, the step says where each split stands. */
static inline size_t hr_layout_cursors(const struct hr_layout *layout)
{
    return layout->grouping.kind == HR_GROUPING_NONE ? 0 : hr_layout_rank_splits(layout);
}

#endif
