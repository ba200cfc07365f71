/*
 * Assigns rows: takes each step's rows from the flows of this rank's splits and cuts them into
 * batches. It handles ranges, never single records. One thread at a time may use it.
 *
 * If records are grouped, each of its rows is a group.
 */
#ifndef HR_ENGINE_ROWS_ASSIGNER_H
#define HR_ENGINE_ROWS_ASSIGNER_H

#include "engine/resume/start.h"
#include "engine/rows/assignment.h"
#include "engine/rows/grouping.h"

struct hr_stepper {
    const struct hr_sources *sources;
    const struct hr_layout *layout;
    bool counted; /* The index says how many rows an epoch has. */
    struct hr_flow *flows;
    size_t flow_count;
    struct hr_lane *lanes; /* Those of every flow. */
    size_t lane_count;

    struct hr_progress progress;
    struct hr_cursor *cursors; /* Where each flow stood as that step began. */
    uint64_t rows_to_pass;     /* Those of the first step that came before the position. */
    bool ended;
    bool saw_record;

    /* The step at progress is filled flow by flow, and then handed out. */
    struct hr_slices step;
    uint64_t step_epoch;
    size_t flow_at;
    uint64_t flow_rows;
    uint64_t global_rows; /* In the whole global batch or, unless counted, in these flows. */
    bool epoch_goes_on;

    /* The last grant, and the flows that have been left behind since. Only those have changed. */
    uint64_t granted_threads;
    size_t granted_flow;
    size_t flows_left;
};

enum hr_step_result {
    HR_STEP_ASSIGNED,
    HR_STEP_WAITING,
    HR_STEP_NO_ROOM,
    HR_STEP_STOPPED /* error holds HR_END, or the failure. */
};

/* All but start are borrowed. Close the stepper whether or not this succeeds. */
HR_MUST_CHECK enum hr_status hr_stepper_open(struct hr_stepper *stepper,
                                             const struct hr_sources *sources,
                                             const struct hr_layout *layout,
                                             const struct hr_identity *identity,
                                             const struct hr_start *start, struct hr_error *error);
void hr_stepper_close(struct hr_stepper *stepper);

/* assignment->slices must be empty. */
enum hr_step_result hr_stepper_next(struct hr_stepper *stepper, enum hr_need need,
                                    struct hr_assignment *assignment, struct hr_error *error);

/* hr_flow_grant() for every flow that needs it. urgent applies to the one that the stepper is
 * waiting for. */
unsigned hr_stepper_grant(struct hr_stepper *stepper, uint64_t threads, bool urgent);

#endif
