/*
 * The memory_limit to advise when one is too small. It is meant to work, and to be within twice the
 * least that does, for a loop that holds one batch while it waits for the next. So it is what a run
 * holds at its fullest with nothing done ahead of need, and a margin. It assumes that the data is
 * like what has been seen of it.
 */
#ifndef HR_ENGINE_RUN_ADVICE_H
#define HR_ENGINE_RUN_ADVICE_H

#include "engine/run/pipeline.h"

/* Add it to a message that blames memory_limit. */
void hr_advise_limit(const struct hr_pipeline *pipeline, struct hr_error *error);

#endif
