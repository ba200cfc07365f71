/* Runs that go at the same time, with a process for each of their ranks. */
#ifndef HR_PERF_HARNESS_GROUP_H
#define HR_PERF_HARNESS_GROUP_H

#include "perf/harness/launch.h"
#include "perf/harness/runs.h"

/*
 * *results gets one result for each run, merged over every rank of the launch; NULL on failure.
 * An interrupt is no failure: it ends the runs early.
 */
int group_run(const struct run *runs, size_t count, struct launch *launch, json_t **results);

#endif
