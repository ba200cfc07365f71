/* How workers sleep and are woken. */
#ifndef HR_ENGINE_RUN_SLEEP_H
#define HR_ENGINE_RUN_SLEEP_H

#include "engine/run/pipeline.h"

/* Sleep until one of its reads is done, or until the workers' event has passed seen. */
void hr_worker_sleep_in_reader(struct hr_worker *worker, uint32_t seen);

/* Wait until no other thread is waking its reader, which may then be closed. */
void hr_worker_await_wakers(const struct hr_worker *worker);

/* Wake enough threads for that many tasks. Safe in a signal handler. */
void hr_workers_wake(struct hr_pipeline *pipeline, unsigned tasks);

#endif
