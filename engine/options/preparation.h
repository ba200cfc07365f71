/* The options of the prepare stages: the tokenizer and the map. */
#ifndef HR_ENGINE_OPTIONS_PREPARATION_H
#define HR_ENGINE_OPTIONS_PREPARATION_H

#include "engine/options/options.h"
#include "ops/prepare/preparation.h"

/* Complete and check a preparation that has its schema, grouping and tokenizer. */
HR_MUST_CHECK enum hr_status hr_settle_preparation(const struct hr_options *options,
                                                   struct hr_preparation *preparation,
                                                   struct hr_error *error);

#endif
