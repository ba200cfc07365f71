/* A worker takes whichever task is behind: it arranges, builds or reads, and else it sleeps. */
#ifndef HR_ENGINE_RUN_WORKER_H
#define HR_ENGINE_RUN_WORKER_H

#include "engine/run/pipeline.h"

/* One thread's life, from when its reader is open until the pipeline stops. */
void hr_worker_work(struct hr_worker *worker);

#endif
