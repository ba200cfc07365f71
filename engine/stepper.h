/*
 * Assigns rows: takes each step's rows from the feeds of this rank's splits and cuts them into
 * batches. It handles ranges, never single records. One thread at a time may use it.
 */
#ifndef HR_ENGINE_STEPPER_H
#define HR_ENGINE_STEPPER_H

#include "engine/feed.h"
#include "engine/layout.h"

/* The rows of one batch. */
struct hr_assignment {
    struct hr_slices slices;
    bool dropped; /* They are a remainder, which makes no batch. */
    uint64_t epoch;
    uint64_t step;
    uint64_t step_key;  /* Seeds whatever is random in the step. */
    uint64_t first_row; /* In the global batch. */
    struct hr_progress after;
};

struct hr_stepper {
    const struct hr_source *source;
    struct hr_layout layout;
    struct hr_feed *feeds;
    size_t feed_count;
    struct hr_lane *lanes; /* Those of every feed. */
    size_t lane_count;

    struct hr_progress progress;
    bool ended;
    bool saw_record;

    /* The step at progress is filled feed by feed, and then handed out. */
    struct hr_slices step;
    uint64_t step_epoch;
    size_t feed_at;
    uint64_t feed_rows;
    uint64_t global_rows; /* Records in the whole global batch. */
};

enum hr_step_result {
    HR_STEP_ASSIGNED,
    HR_STEP_WAITING,
    HR_STEP_NO_ROOM,
    HR_STEP_STOPPED /* error holds HR_END, or the failure. */
};

/* Close the stepper whether or not this succeeds. */
HR_MUST_CHECK enum hr_status hr_stepper_open(struct hr_stepper *stepper,
                                             const struct hr_source *source,
                                             const struct hr_layout *layout,
                                             struct hr_progress start, struct hr_error *error);
void hr_stepper_close(struct hr_stepper *stepper);

/* assignment->slices must be empty. */
enum hr_step_result hr_stepper_next(struct hr_stepper *stepper, enum hr_need need,
                                    struct hr_assignment *assignment, struct hr_error *error);

/* hr_feed_grant() for every feed. urgent applies to the one that the stepper is waiting for. */
unsigned hr_stepper_grant(struct hr_stepper *stepper, uint64_t rows_ahead, bool urgent);

#endif
