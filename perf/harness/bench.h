/* `headrace bench`. bench.c runs it, or absent.c in a build that lacks its libraries. */
#ifndef HR_PERF_HARNESS_BENCH_H
#define HR_PERF_HARNESS_BENCH_H

#include "cli/arguments.h"

/* Returns the exit status, as does every function of the harness that returns int. */
int bench_main(const struct arguments *arguments);
const char *bench_explain_foreign(const char *name);

#endif
