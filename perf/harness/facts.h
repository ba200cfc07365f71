/* A result in words, for the terminal and for the page. */
#ifndef HR_PERF_HARNESS_FACTS_H
#define HR_PERF_HARNESS_FACTS_H

#include "perf/harness/result.h"

struct fact {
    const char *label;
    const char *text;
};

/* Ended by a fact with no label. */
const struct fact *facts_of(const json_t *result);

/* Where the data of several results lies, likewise ended. */
const struct fact *facts_of_mounts(const json_t *results);

/* Such as "-12.0% from 1,200 records/s"; "" if the result was not compared. */
const char *comparison_text(const json_t *result);

/* For a table. Each is "-" where the result does not have the figure. */
const char *cached_text(const json_t *result);
const char *latency_text(const json_t *result, const char *percentile);

/* The pipeline cannot tell the page cache from storage, and this does. */
const char *bottleneck_text(const json_t *result);

/* What the kernel fetched, for a result that has device_bytes. */
double storage_bytes_per_s(const json_t *result);

/* The time of all the pipeline's stages. */
double stages_ns(const json_t *result);

/* To standard output. */
void facts_print(const json_t *result);

/* A line for each result, if there are several or they were compared. */
void facts_print_table(const json_t *results);

#endif
