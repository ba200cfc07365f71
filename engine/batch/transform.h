/* Runs the program's transforms on a finished batch. */
#ifndef HR_ENGINE_BATCH_TRANSFORM_H
#define HR_ENGINE_BATCH_TRANSFORM_H

#include "engine/batch/batch.h"
#include "engine/options/options.h"

/* After a failure, batch->added.no_room says whether it is worth making the batch again. */
HR_MUST_CHECK enum hr_status hr_transform(const struct hr_options *options, struct hr_batch *batch,
                                          enum hr_need need, struct hr_error *error);

#endif
