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

/* How records are grouped. A position records them, and version 1 had none of them. */
enum hr_group_rules {
    HR_RULE_CARRY = 1,         /* What a window leaves unfinished goes on in the next. */
    HR_RULE_SHUFFLE_SPLIT = 2, /* The rows of pack=split are shuffled, if the records are. */
    HR_RULE_CUT_LONG = 4,      /* best_fit cuts a long record into rows. */
    HR_RULE_PART_REPEATS = 8,  /* A token budget keeps a record's repeats in different batches. */
    HR_RULE_BALANCE = 16,      /* Splits are alike in their bytes, not only in their records. */
    HR_RULES_USUAL = 31,

    HR_RULE_BALANCE_YIELDS = 32, /* Splits are alike in what a filter or a map leaves of them. */
    HR_RULES_ALL = 63
};

/* So many rows, or groups, of each split into an epoch. With span_epochs the epoch is 0. */
struct hr_point {
    uint64_t epoch;
    uint64_t row;
};

/* Where the global batch last changed. Zero if it never has. */
struct hr_batch_change {
    struct hr_point point;
    uint64_t epoch_step;
};

/* A pack_length that the run had before. In a mix of packed rows, the point's row is the mix's. */
struct hr_former_length {
    struct hr_point until;
    uint64_t pack_length;
};

enum { HR_FORMER_LENGTHS_MAX = 32 };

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
    unsigned group_rules;
    bool selects;           /* A filter or a map may leave records out. */
    bool maps;              /* A record may also become several. */
    bool replaces_bad;      /* With rows of nearby steps: engine/rows/spares.h. */
    bool weighs_tokens;     /* In a mix. */
    bool packs_each_source; /* And then mixes the rows, so that weights count tokens or kept
                               records. */

    struct hr_batch_change batch_change;
    uint32_t former_count;
    struct hr_former_length former_lengths[HR_FORMER_LENGTHS_MAX];
};

/* Where a run stands, between two batches. It is the same on every rank. */
struct hr_progress {
    uint64_t step;
    uint64_t epoch;      /* Stays 0 when batches span epochs. */
    uint64_t epoch_step; /* Steps since that epoch began. */
    uint64_t rank_rows;  /* Rows of the step that each rank has had already. */
};

/* A place in a split's records. */
struct hr_cursor {
    uint64_t epoch;
    uint64_t record;
};

/* The rows that each split has given when a step begins. */
struct hr_point hr_layout_point(const struct hr_layout *layout, struct hr_progress progress);

/* What an epoch of so many rows comes to: in steps, and in batches on this rank. */
uint64_t hr_layout_epoch_steps(const struct hr_layout *layout, uint64_t epoch, uint64_t rows);
uint64_t hr_layout_epoch_batches(const struct hr_layout *layout, uint64_t epoch, uint64_t rows);

static inline bool hr_layout_batch_has_changed(const struct hr_layout *layout)
{
    return layout->batch_change.point.epoch > 0 || layout->batch_change.epoch_step > 0;
}

/* The change of batch, if it lies in that epoch; else the epoch's start. */
static inline struct hr_batch_change hr_layout_batch_change(const struct hr_layout *layout,
                                                            uint64_t epoch)
{
    return layout->batch_change.point.epoch == epoch ? layout->batch_change
                                                     : (struct hr_batch_change){{epoch, 0}, 0};
}

/* Whether only the records' lengths tell how many rows an epoch has. */
static inline bool hr_layout_needs_lengths(const struct hr_layout *layout)
{
    return layout->grouping.kind != HR_GROUPING_NONE && !layout->packs_each_source;
}

/* Whether the run's end closes groups that would have gone on, in splits that a rank must replay.
 */
static inline bool hr_layout_end_shapes_groups(const struct hr_layout *layout)
{
    return hr_layout_needs_lengths(layout) && layout->span_epochs && layout->epochs > 0 &&
           layout->splits > 1 && (layout->group_rules & HR_RULE_CARRY);
}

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

/*
 * How many steps on either side lend their rows to a step. Small steps cost little to hold, so they
 * get more. These numbers decide which record replaces a bad one.
 */
static inline uint64_t hr_layout_lending_steps(const struct hr_layout *layout)
{
    enum { ROWS = 512, STEPS_MIN = 3, STEPS_MAX = 8 };
    return layout->replaces_bad ? hr_clamp(ROWS / layout->global_batch_size, STEPS_MIN, STEPS_MAX)
                                : 0;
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
