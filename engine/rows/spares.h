/*
 * Under on_error=replace this stands between the assigner and the jobs, and gives each assignment
 * its spares: the rows that have the same places in the steps just after it and just before it.
 *
 * No two rows of a step share a spare, and a row's spares do not depend on any other row. So a job
 * can replace its bad rows without knowing what other jobs and ranks have found.
 *
 * It keeps the assigner some steps ahead, and holds on to some that it has handed out. It handles
 * slices, never single records. One thread at a time may use it.
 */
#ifndef HR_ENGINE_ROWS_SPARES_H
#define HR_ENGINE_ROWS_SPARES_H

#include "engine/rows/assigner.h"

struct hr_held_assignment;

struct hr_spares {
    uint64_t steps_ahead; /* 0 if they are not in use. */
    uint64_t steps_behind;
    bool crosses_epochs;        /* A step may borrow from those of the next epoch. */
    struct hr_progress resumed; /* The rows before it are only lent. */

    /* A ring. Its assignments are numbered as they come, and those before next were handed out. */
    struct hr_held_assignment *held;
    size_t capacity;
    uint64_t first, next, end;

    bool has_ended;    /* The run's end is among them. */
    bool is_exhausted; /* The assigner has no rows beyond it either. */
};

/* Returns where the assigner must start: before the run does, to have the steps that it borrows. */
struct hr_start hr_spares_open(struct hr_spares *spares, const struct hr_sources *sources,
                               const struct hr_layout *layout, const struct hr_start *start);

/* Call it before the assigner is closed. */
void hr_spares_close(struct hr_spares *spares);

/* As hr_assigner_next(), which is all that it does unless the spares are in use. */
enum hr_stream_result hr_spares_next(struct hr_spares *spares, struct hr_assigner *assigner,
                                     struct hr_round *round, struct hr_assignment *assignment);

#endif
