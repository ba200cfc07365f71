/* Runs the program's transforms on a finished batch. */
#ifndef HR_ENGINE_BATCH_TRANSFORM_H
#define HR_ENGINE_BATCH_TRANSFORM_H

#include "engine/batch/batch.h"
#include "ops/fields/custom_stage.h"

struct hr_transforms {
    const struct hr_transform_stage *stages;
    size_t count;
};

/* After a failure, batch->added.no_room says whether it is worth making the batch again. */
HR_MUST_CHECK enum hr_status hr_transform(struct hr_transforms transforms, struct hr_batch *batch,
                                          enum hr_need need, struct hr_error *error);

#endif
