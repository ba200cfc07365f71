/* The rows of one batch. */
#ifndef HR_ENGINE_ROWS_ASSIGNMENT_H
#define HR_ENGINE_ROWS_ASSIGNMENT_H

#include "engine/options/layout.h"
#include "engine/rows/slices.h"
#include "engine/source/sources.h"

struct hr_assignment {
    struct hr_slices slices; /* Under packing each is one row, unless it is of fillers. */
    uint64_t rows;
    uint32_t boundary; /* As in struct hr_build_hooks. */
    bool dropped;      /* They are a remainder, which makes no batch. */
    uint64_t epoch;
    uint64_t step;
    uint64_t step_key;  /* Seeds whatever is random in the step. */
    uint64_t first_row; /* In the global batch. */
    struct hr_progress after;
    struct hr_cursor *cursors; /* After it too: one for each of the layout's. */
};

/*
 * Move so many of a step's rows, or of its groups if records are grouped, to an empty assignment.
 * False if memory is refused.
 */
HR_MUST_CHECK bool hr_assignment_take(struct hr_assignment *assignment, struct hr_slices *step,
                                      uint64_t count, const struct hr_layout *layout);

#endif
