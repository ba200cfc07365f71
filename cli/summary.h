/* What `headrace run` says at its end. */
#ifndef HR_CLI_SUMMARY_H
#define HR_CLI_SUMMARY_H

#include <headrace.h>

struct summary {
    const struct hr_pipeline *pipeline;
    struct hr_stats stats;
    uint64_t elapsed_ns; /* From before opening until the last batch. */
    bool interrupted;
    const struct hr_column *columns;
    size_t column_count;
};

/* A number in struct hr_stats, under the name that JSON gives it. */
struct counter {
    const char *name;
    size_t offset;
    const char *stage; /* For a time that the summary lists. */
};

/* NULL past the last. */
const struct counter *counter_at(size_t index);
uint64_t counter_value(const struct hr_stats *stats, const struct counter *counter);

void summary_print(const struct summary *summary);
void summary_print_json(const struct summary *summary);

/* Tell standard error how many records were left out, if any were. */
void summary_say_losses(const struct hr_stats *stats);

#endif
