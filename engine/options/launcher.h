/* This process's rank, and its share of the node. hr_find_launch() asks the launcher. */
#ifndef HR_ENGINE_OPTIONS_LAUNCHER_H
#define HR_ENGINE_OPTIONS_LAUNCHER_H

#include "engine/options/options.h"

/* Resolve the options rank and world_size. With no launcher, auto is one rank alone. */
HR_MUST_CHECK enum hr_status hr_find_rank(const struct hr_options *options, uint64_t *rank,
                                          uint64_t *world_size, struct hr_error *error);

/* The options threads and memory_limit, or else this rank's share of the node. */
uint64_t hr_rank_threads(const struct hr_options *options);
uint64_t hr_rank_memory_bytes(const struct hr_options *options);

/* Of its threads, as many as can work at once. */
uint64_t hr_rank_busy_threads(const struct hr_options *options);

#endif
