/*
 * The order, as pure arithmetic on (shard, record number): no threads and no I/O.
 *
 * An epoch's sequence of records is cut into splits. Under shuffle=stream a split's shards are
 * dealt to several strands, which take turns to give records; in the other modes a split is one
 * strand. The resulting sequence is cut into windows, and each window is shuffled.
 */
#ifndef HR_ENGINE_ORDER_PLAN_H
#define HR_ENGINE_ORDER_PLAN_H

#include <stdbool.h>

#include "base/random.h"
#include "base/range.h"
#include "engine/order/blocks.h"
#include "engine/order/sizes.h"

enum hr_shuffle {
    HR_SHUFFLE_NONE,
    HR_SHUFFLE_STREAM,
    HR_SHUFFLE_BLOCKS,
    HR_SHUFFLE_FULL,
    HR_SHUFFLE_AUTO /* An option's value only: a plan has one of the others. */
};

const char *hr_shuffle_name(enum hr_shuffle shuffle);

#define HR_STRANDS_MAX 1024
#define HR_TURN_RECORDS_MAX ((uint64_t)1 << 12)

struct hr_plan {
    enum hr_shuffle shuffle;
    uint64_t seed;
    uint64_t shard_count;
    uint64_t splits;
    uint64_t epochs; /* 0 is endless. */
    bool span_epochs;
    struct hr_sizes sizes;
    uint64_t shard_shift; /* Under stream: how far the shuffled list of shards is rotated. */
    uint32_t strands;
    uint32_t turn_records; /* What a strand gives in one turn. */

    /*
     * The records before each shard, and then their total; borrowed. It may be NULL for one split
     * of none or stream, read from the start of an epoch.
     */
    const uint64_t *shard_starts;
    const struct hr_blocks *blocks; /* Borrowed; NULL unless blocks are unequal. */
};

/* One split of one epoch. */
struct hr_part {
    uint64_t epoch;
    uint64_t split;
};

/* An iterator over the record ranges of one strand of a part. It may be copied. */
struct hr_walk {
    const struct hr_plan *plan;
    struct hr_permutation order; /* Of shards or equal blocks; for unequal blocks, only its key. */

    /* Slots of the epoch's list of shards or unequal blocks; with equal blocks, rows. */
    uint64_t first;
    uint64_t next;
    uint64_t end;

    uint64_t first_lead; /* Records in the first slot that come before the walk. */
    uint64_t last_end;   /* Where in its last slot the part ends. */
    uint64_t rotation;   /* The record at which this epoch's equal blocks begin. */
    uint64_t to_skip;    /* Records, counted from the start of the shard in slot next. */
};

/* It starts after so many of the strand's records. Only 0 needs no shard_starts. */
struct hr_walk hr_walk_start(const struct hr_plan *plan, struct hr_part part, uint32_t strand,
                             uint64_t records);

/*
 * False at the strand's end. Without shard_starts, or with unequal blocks, records_max must be
 * HR_TO_THE_END.
 */
bool hr_walk_next(struct hr_walk *walk, uint64_t records_max, struct hr_range *range);

/* Pass over so many records. It needs shard_starts, and no unequal blocks. */
void hr_walk_skip(struct hr_walk *walk, uint64_t records);

/* Pass over so many shards, or unequal blocks. */
void hr_walk_skip_whole(struct hr_walk *walk, uint64_t count);

/* Whether ranges are short and far apart, so that reading them needs their offsets. */
bool hr_plan_seeks(const struct hr_plan *plan);

/* Where a window starts in the part's sequence. */
uint64_t hr_plan_window_start(const struct hr_plan *plan, struct hr_part part, uint64_t window);

/* Whether windows are shuffled, and the key for one. */
bool hr_plan_shuffles_windows(const struct hr_plan *plan);
uint64_t hr_plan_window_key(const struct hr_plan *plan, struct hr_part part, uint64_t window);

/*
 * How many of the tokens that a shard's rows leave over come before its first row. Every token is
 * in a row in one of the first two epochs, and in one of any three that follow each other.
 */
uint64_t hr_plan_row_shift(const struct hr_plan *plan, uint64_t epoch, uint64_t shard,
                           uint64_t tokens_left_over);

/* The key for whatever is random in a step. */
uint64_t hr_plan_step_key(const struct hr_plan *plan, uint64_t step);

/* The rest needs shard_starts. */

uint64_t hr_plan_epoch_records(const struct hr_plan *plan);

uint64_t hr_plan_part_records(const struct hr_plan *plan, struct hr_part part);

/* Under span_epochs: the records that a split has given before the part starts. */
uint64_t hr_plan_records_before(const struct hr_plan *plan, struct hr_part part);

/* Where reading starts so as to give a part's records from some row on: at that row's window. */
struct hr_entrance {
    uint64_t window;
    uint64_t window_lead; /* Rows of the window that come before the row. */
    uint64_t rounds;      /* Turns that every strand has had. */
    uint32_t strand;      /* Whose turn it is. Those before it have had one more. */
    uint32_t turn_lead;   /* Records of that turn that went to earlier windows. */
};

/* Row 0 needs no shard_starts. */
struct hr_entrance hr_plan_enter(const struct hr_plan *plan, struct hr_part part, uint64_t row);

/* The records of a strand that come before the entrance. */
uint64_t hr_entrance_records(const struct hr_plan *plan, const struct hr_entrance *entrance,
                             uint32_t strand);

#endif
