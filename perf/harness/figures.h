/* The figures of one job on the page. */
#ifndef HR_PERF_HARNESS_FIGURES_H
#define HR_PERF_HARNESS_FIGURES_H

#include <jansson.h>

/* results are the job's: one, or those of its sweep. */
void figures_write(FILE *page, const json_t *results);

#endif
