/* A report is a JSON object: the machine, the results of runs and any comparison. */
#ifndef HR_PERF_HARNESS_REPORT_H
#define HR_PERF_HARNESS_REPORT_H

#include "perf/harness/result.h"

#define REPORT_FORMAT "headrace-bench-1"

/* For this machine, with no results yet. */
json_t *report_start(void);

json_t *report_results(const json_t *report);

/* *report is NULL on failure. */
int report_load(const char *path, json_t **report);

/* Load the reports of several ranks as one. */
int report_merge_files(const char *const *paths, size_t count, json_t **report);

/* Note in each result how it compares with the earlier one of its name. Regressions fail. */
int report_compare(json_t *report, const json_t *earlier, const char *earlier_path,
                   double tolerance);

#endif
