/*
 * How workers sleep and are woken.
 *
 * More threads than CPUs help only while storage makes threads wait, and otherwise push each
 * other's data out of the cache. So the surplus workers stand by, until a worker finds that it has
 * waited.
 */
#ifndef HR_ENGINE_RUN_SLEEP_H
#define HR_ENGINE_RUN_SLEEP_H

#include "engine/run/pipeline.h"

/* Sleep until one of its reads is done, or until the workers' event has passed seen. */
void hr_worker_sleep_in_reader(struct hr_worker *worker, uint32_t seen);

/* Wait until no other thread is waking its reader, which may then be closed. */
void hr_worker_await_wakers(const struct hr_worker *worker);

/* A surplus worker that is not needed sleeps until it is. False if it is needed. */
bool hr_worker_stand_by(struct hr_worker *worker);

/* A count that changes when the calling worker blocks in the kernel; 0 if none stands by. */
long hr_worker_blockings(const struct hr_worker *worker);

/* Call in those that stand by, for a while. */
void hr_workers_call_all(struct hr_pipeline *pipeline);

/* Wake every thread, for a pipeline that is stopping. Safe in a signal handler. */
void hr_workers_wake_all(struct hr_pipeline *pipeline);

/* Wake enough threads for that many tasks. Safe in a signal handler. */
void hr_workers_wake(struct hr_pipeline *pipeline, unsigned tasks);

#endif
