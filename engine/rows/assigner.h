/*
 * Takes each step's rows from the streams of this rank's splits, and deals them to batches. It
 * handles slices, never single records. One thread at a time may use it.
 *
 * If records are grouped, each of its rows is a group.
 */
#ifndef HR_ENGINE_ROWS_ASSIGNER_H
#define HR_ENGINE_ROWS_ASSIGNER_H

#include "engine/resume/position.h"
#include "engine/rows/shuffle.h"

/* The rows of one batch. */
struct hr_assignment {
    struct hr_slices slices;
    struct hr_slices spares; /* As many rows again for each step that lends some: spares.h. */
    bool is_dropped;         /* They are a remainder, which makes no batch. */
    uint64_t epoch;
    uint64_t step;
    uint64_t step_key;  /* Seeds whatever is random in the step. */
    uint64_t first_row; /* In the global batch. */
    uint64_t filtered;  /* The records that were left out since the last assignment. */
    struct hr_progress after;
    uint64_t *cursors; /* Where each split stands after it, if records are grouped. */
};

/* Let go of its records. */
static inline void hr_assignment_clear(struct hr_assignment *assignment)
{
    hr_slices_clear(&assignment->slices);
    hr_slices_clear(&assignment->spares);
}

struct hr_assigner {
    /* Fixed once it is open. */
    const struct hr_sources *sources;
    const struct hr_layout *layout;
    uint64_t split_rows; /* Of a step. These three spare the serial work some divisions. */
    uint64_t rank_rows;
    uint64_t rank_first_row;
    bool is_counted; /* The index says how many rows an epoch has. */
    struct hr_stream **streams;
    size_t stream_count;
    uint64_t charged_bytes;
    size_t cursor_words;          /* Of each split; 0 unless records are grouped. */
    struct hr_step_counts counts; /* Borrowed. */

    /* Its lanes, and the tasks that it makes for any thread to take. */
    struct hr_lane_supply supply;

    struct hr_progress progress;
    uint64_t steps;        /* It ends after so many, unless that is 0. */
    uint64_t *cursors;     /* Where each stream stood as that step began. */
    uint64_t rows_to_pass; /* Those of the first step that came before the position. */
    bool has_ended;
    bool saw_record;
    uint64_t filtered; /* For the next assignment. */

    /* The step at progress is filled stream by stream, and then handed out. */
    struct hr_slices step;
    uint64_t step_epoch;
    size_t current;        /* The stream that is giving its share. */
    uint64_t current_rows; /* What it has given. */
    uint64_t global_rows;  /* In the whole global batch or, unless is_counted, in these streams. */
    bool epoch_goes_on;

    /* Only the streams that were taken from need a look ahead: so many, from this one on. */
    size_t first_touched;
    size_t touched;
};

/* sources, layout and the start's counts are borrowed. Close the assigner whether or not this
 * succeeds. */
HR_MUST_CHECK enum hr_status hr_assigner_open(struct hr_assigner *assigner,
                                              const struct hr_sources *sources,
                                              const struct hr_layout *layout,
                                              const struct hr_identity *identity,
                                              const struct hr_start *start, struct hr_error *error);
void hr_assigner_close(struct hr_assigner *assigner);

/*
 * Fill an assignment, whose slices are empty, and return HR_STREAM_ROWS; or say why not yet. With
 * HR_STREAM_FAILED the round's error holds the failure, or HR_END.
 */
enum hr_stream_result hr_assigner_next(struct hr_assigner *assigner, struct hr_round *round,
                                       struct hr_assignment *assignment);

/* Set the round's error to HR_END, and return HR_STREAM_FAILED. */
enum hr_stream_result hr_assigner_end(struct hr_round *round);

/* End a round with hr_stream_look_ahead() for the streams that it took from, or for all. */
void hr_assigner_look_ahead(struct hr_assigner *assigner, bool all, struct hr_round *round);

#endif
