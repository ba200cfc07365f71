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
#include "engine/order/classes.h"
#include "engine/order/layout.h"
#include "engine/order/sizes.h"

enum hr_shuffle {
    HR_SHUFFLE_NONE,
    HR_SHUFFLE_STREAM,
    HR_SHUFFLE_BLOCKS,
    HR_SHUFFLE_FULL,
    HR_SHUFFLE_AUTO /* An option's value only: a plan has one of the others. */
};

const char *hr_shuffle_name(enum hr_shuffle shuffle);

struct hr_balance;
struct hr_part;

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

    /*
     * The plan's shards may be parts of files, such as the row groups of tables. This is then to
     * the files what shard_starts is to the parts. Otherwise it is NULL.
     */
    const uint64_t *file_starts;
    uint64_t file_count;

    /* Ways to make splits alike in their bytes or rows. With the last two they differ in records.
     */
    const struct hr_classes *classes; /* Borrowed; may be NULL. */
    bool splits_share_blocks;         /* Each gets the same number of the unequal blocks. */
    struct hr_balance *balance;       /* May be NULL. Its set of shards frees it. */
    /* With a balance, hr_balance_part_start(). That walks a plan, and so lies above this file. */
    uint64_t (*balanced_start)(const struct hr_plan *plan, struct hr_part part);

    /* If shards were added to the run, the epochs before first_epoch follow a plan without them. */
    const struct hr_plan *earlier;
    uint64_t first_epoch;
    const uint64_t *shard_numbers; /* The source's for each of its files; NULL if the same. */
};

/* One split of one epoch. */
struct hr_part {
    uint64_t epoch;
    uint64_t split;
};

/* What a key is for. */
enum hr_key_use {
    HR_KEY_ORDER,
    HR_KEY_ROTATION,
    HR_KEY_EDGES,
    HR_KEY_WINDOWS,
    HR_KEY_STEPS,
    HR_KEY_FIRST_SHIFT,
    HR_KEY_SHIFTS,
    HR_KEY_MAP
};

uint64_t hr_plan_key(const struct hr_plan *plan, uint64_t epoch, enum hr_key_use use);

/* The plan that an epoch follows. The other calls that are given an epoch find it themselves. */
const struct hr_plan *hr_plan_of(const struct hr_plan *plan, uint64_t epoch);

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
uint64_t hr_plan_row_shift(const struct hr_plan *plan, uint64_t epoch, uint64_t shard_key,
                           uint64_t tokens_left_over);

/* The key for whatever is random in a step. */
uint64_t hr_plan_step_key(const struct hr_plan *plan, uint64_t step);

/* The rest needs shard_starts. */

uint64_t hr_plan_epoch_records(const struct hr_plan *plan);

uint64_t hr_plan_part_records(const struct hr_plan *plan, struct hr_part part);

/* The records of all splits in the epochs before this one. */
__uint128_t hr_plan_records_before(const struct hr_plan *plan, uint64_t epoch);

/* If the first so many of an epoch's records are shared out: those that earlier splits get. */
uint64_t hr_plan_dealt_before(const struct hr_plan *plan, struct hr_part part, uint64_t records);

/* Where a part starts among its epoch's records. The split may be one past the last. */
uint64_t hr_plan_part_start(const struct hr_plan *plan, struct hr_part part);

/*
 * Where a split stands after so many rows of epochs that follow one another. The first part is of
 * epoch 0 under span_epochs. Splits must be equal in records. Only row 0 needs no shard_starts.
 */
struct hr_cursor hr_plan_locate(const struct hr_plan *plan, struct hr_part first, uint64_t row);

#endif
