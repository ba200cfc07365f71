/* The serial work before the jobs: it assigns rows to them, and grants the lanes their reading. */
#ifndef HR_ENGINE_RUN_DISPATCH_H
#define HR_ENGINE_RUN_DISPATCH_H

#include "engine/run/pipeline.h"

/* Dispatch, if that was requested. */
void hr_dispatch(struct hr_pipeline *pipeline);

#endif
