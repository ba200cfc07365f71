/* A progress bar on standard error, drawn only if that is a terminal. */
#ifndef HR_CLI_PROGRESS_H
#define HR_CLI_PROGRESS_H

#include <headrace.h>

#define PROGRESS_INTERVAL_NS UINT64_C(200000000)

/* All zeros is a bar that is never due. */
struct progress {
    const char *activity; /* Such as "reading". */
    uint64_t start_ns;
    uint64_t drawn_ns;
    uint64_t reported_ns; /* These two are of the last call of progress_of_opening(). */
    uint64_t done_bytes;
};

struct progress progress_start(const char *activity);

/* Whether it is time to draw. Without a terminal this does not even read the clock. */
bool progress_is_due(const struct progress *progress);

/* A total of 0 means that the end is not known. */
void progress_draw(struct progress *progress, uint64_t records, double done, double total);

/* For hr_options_set_progress(), with a struct progress as its context. An interrupt cancels. */
bool progress_of_opening(void *context, const struct hr_progress_info *opening);

void say_stall(const struct hr_error *stall);

#endif
