/*
 * What one split gives to the steps: its rows or, if records are grouped, the groups of one
 * window after another. One thread at a time may use it.
 */
#ifndef HR_ENGINE_ROWS_GROUPING_H
#define HR_ENGINE_ROWS_GROUPING_H

#include "engine/rows/mixing.h"

struct hr_flow {
    struct hr_mixer mixer;
    const struct hr_grouping *grouping;
    uint64_t split;
    struct hr_cursor cursor; /* Only its epoch moves unless records are grouped. */

    struct hr_slices gathered;                    /* For the next window. */
    bool epoch_ends;                              /* After those. */
    uint64_t filled_buckets[HR_BUCKETS_MAX / 64]; /* A bit for each that has ever given a batch. */
    bool epoch_gave;                              /* A group, here or before a resume. */
    struct hr_window *window;
    struct hr_slices dropped; /* Leftovers, for the caller to take away. */
};

/* As hr_mixer_open(). */
HR_MUST_CHECK enum hr_status hr_flow_open(struct hr_flow *flow, const struct hr_sources *sources,
                                          const struct hr_grouping *grouping,
                                          const struct hr_eras *eras, struct hr_lane *lanes,
                                          uint64_t split, struct hr_cursor start,
                                          struct hr_error *error);
void hr_flow_close(struct hr_flow *flow);

/*
 * As hr_mixer_take(), with a failure in error. If records are grouped, the slice is of groups; and
 * while dropped has rows, the result is HR_FEED_WAITING.
 */
enum hr_feed_result hr_flow_take(struct hr_flow *flow, uint64_t count_max, enum hr_need need,
                                 struct hr_slice *slice, struct hr_error *error);

/* As hr_mixer_grant(). */
unsigned hr_flow_grant(struct hr_flow *flow, uint64_t threads, bool urgent);

#endif
