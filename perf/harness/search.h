/* The most simulated accelerators that stay busy enough. */
#ifndef HR_PERF_HARNESS_SEARCH_H
#define HR_PERF_HARNESS_SEARCH_H

#include "perf/harness/group.h"

/* As group_run(). The one result is that of the most that passed, or of the fewest if none did. */
int search_run(const struct run *run, struct launch *launch, json_t **results);

#endif
