/*
 * The result of a run is a JSON object, which docs/reference/bench.md describes. A rank makes one,
 * and those of several ranks merge into another of the same form, on one machine or across many.
 */
#ifndef HR_PERF_HARNESS_RESULT_H
#define HR_PERF_HARNESS_RESULT_H

#include "perf/harness/members.h"
#include "perf/harness/runs.h"

/* A result that says what was run, and has no figures yet. */
json_t *result_start(const struct run *run);

/* Add a pipeline's running totals, or with a sign of -1 take them away. */
void result_add_stats(json_t *result, const struct hr_stats *stats, int sign);

/* Work out the rates, percentiles and warnings that follow from the totals. */
void result_derive(json_t *result);

/* Add the figures of other ranks of the same run. */
void result_merge(json_t *result, const json_t *other);

/* The same for two lists of results, which must be of the same runs. source names the others. */
int results_merge(json_t *results, const json_t *others, const char *source);

#endif
