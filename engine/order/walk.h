/* Going through the plan: the ranges of one strand of one split, and where to enter them. */
#ifndef HR_ENGINE_ORDER_WALK_H
#define HR_ENGINE_ORDER_WALK_H

#include "engine/order/plan.h"

/* An iterator over the record ranges of one strand of a part. It may be copied. */
struct hr_walk {
    const struct hr_plan *plan;  /* That of its epoch. */
    struct hr_permutation order; /* Of shards or equal blocks; for unequal blocks, only its key. */

    /* Slots of the epoch's list of shards or unequal blocks; with equal blocks, rows. */
    uint64_t next;
    uint64_t end;

    union {
        uint64_t rotation; /* The record at which this epoch's equal blocks begin. */
        struct {
            uint64_t first;
            uint64_t first_lead; /* Records in that slot that come before the walk. */
            uint64_t last_end;   /* Where in its last slot the part ends. */
        } blocks;
        struct {
            /* For each class: the records that come before the part's, and the part's own. */
            uint64_t before[HR_CLASSES_MAX];
            uint64_t own[HR_CLASSES_MAX];
            uint32_t begun;       /* A bit for each class whose own records have begun. */
            uint32_t others;      /* The part's next shards that are other strands'. */
            uint64_t left;        /* The sum of own. */
            uint64_t to_skip;     /* Records, counted from the start of rest. */
            struct hr_range rest; /* Of the shard that is being given. */
        } shards;
    };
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

/* Where reading starts so as to give a part's records from some row on: at that row's window. */
struct hr_entrance {
    uint64_t window;
    uint64_t window_lead; /* Rows of the window that come before the row. */
    uint64_t rounds;      /* Turns that every strand has had. */
    uint32_t strand;      /* Whose turn it is. Those before it have had one more. */
    uint32_t turn_records;
    uint32_t turn_lead; /* Records of that turn that went to earlier windows. */
};

/* Row 0 needs no shard_starts. */
struct hr_entrance hr_plan_enter(const struct hr_plan *plan, struct hr_part part, uint64_t row);

/* The records of a strand that come before the entrance. */
uint64_t hr_entrance_records(const struct hr_entrance *entrance, uint32_t strand);

#endif
