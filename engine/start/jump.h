/* Starting at start_step or start_epoch, with a position or without. */
#ifndef HR_ENGINE_START_JUMP_H
#define HR_ENGINE_START_JUMP_H

#include "engine/start/opening.h"

HR_MUST_CHECK enum hr_status hr_jump_check(const struct hr_start_settings *settings,
                                           const struct hr_layout *layout, struct hr_error *error);

static inline bool hr_jumps(const struct hr_start_settings *settings)
{
    return settings->step || settings->epoch != HR_COORDINATE_UNSET;
}

/* Whether finding the step to jump to takes the lengths of epochs, and so the index. */
bool hr_jump_counts(const struct hr_opening *opening);

/* Move the start's progress. */
HR_MUST_CHECK enum hr_status hr_jump(struct hr_opening *opening, struct hr_error *error);

#endif
