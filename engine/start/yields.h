/*
 * What a source's records come to after any filter, map and tokenizer, by their measures. Under a
 * map that draws random numbers, it is an estimate.
 */
#ifndef HR_ENGINE_START_YIELDS_H
#define HR_ENGINE_START_YIELDS_H

#include "engine/start/opening.h"

/* Of one epoch. */
struct hr_yield {
    double records; /* The stored ones that are kept. */
    double tokens;  /* The sum of the good ones' lengths. */
};

HR_MUST_CHECK enum hr_status hr_count_yield(struct hr_replay *replay,
                                            const struct hr_source *source, struct hr_yield *yield,
                                            struct hr_error *error);

/* Give the sources' plans a balance, if the run needs one or its position had one. */
HR_MUST_CHECK enum hr_status hr_balance_yields(struct hr_opening *opening, struct hr_error *error);

#endif
