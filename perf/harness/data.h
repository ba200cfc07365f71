/* A run's shards: making them, finding them, and putting the page cache in the state that the job
 * asks for. */
#ifndef HR_PERF_HARNESS_DATA_H
#define HR_PERF_HARNESS_DATA_H

#include "perf/harness/runs.h"

/* If the run generates its data, find or write it, and set run->generated. */
int data_generate(struct run *run);

/* Set run->mounts. */
int data_locate(struct run *run);

/* Drop the shards from the page cache, or read them into it, or neither, as the keys say. */
enum hr_status data_condition_cache(const struct run *run, struct hr_error *error);

/* Whether every shard is a file, so that the page cache has a part in reading it. */
bool data_is_local(const struct run *run);

#endif
