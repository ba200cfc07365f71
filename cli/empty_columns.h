/* A feature with a -1 may be absent, so a mistyped name gives empty rows and no error. */
#ifndef HR_CLI_EMPTY_COLUMNS_H
#define HR_CLI_EMPTY_COLUMNS_H

#include "cli/arguments.h"

/* Start from zeros. With no memory for it, nothing is noted or said. */
struct empty_columns {
    bool *had_values; /* For each column. */
};

void empty_columns_note(struct empty_columns *empty, const struct hr_batch_info *batch);

/* Name the columns that never had a value and that the first records do not store. */
void empty_columns_warn(const struct empty_columns *empty, const struct hr_pipeline *pipeline,
                        const struct arguments *arguments);

void empty_columns_free(struct empty_columns *empty);

#endif
