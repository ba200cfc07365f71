/* The weights of a mix: what they count, and the era that new ones begin. */
#ifndef HR_ENGINE_START_WEIGHTS_H
#define HR_ENGINE_START_WEIGHTS_H

#include "engine/start/opening.h"

/* Settle the layout's weighs_tokens and packs_each_source. Nothing is planned yet. */
HR_MUST_CHECK enum hr_status hr_weights_settle_unit(struct hr_opening *opening,
                                                    struct hr_error *error);

/* Once the sources are planned: size their groups, weigh their tokens, and size the mix's epoch. */
HR_MUST_CHECK enum hr_status hr_weights_measure(struct hr_opening *opening, struct hr_error *error);

/* Begin an era at the start, unless the last one has these weights. The cursors have been found. */
HR_MUST_CHECK enum hr_status hr_weights_apply(struct hr_opening *opening, struct hr_error *error);

#endif
