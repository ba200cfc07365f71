/* The rows of a table as Examples, with a feature for each column. */
#ifndef HR_CLI_TABLE_EXAMPLES_H
#define HR_CLI_TABLE_EXAMPLES_H

#include "cli/consumer.h"

struct table_column;

/* Zeroed, it is empty. */
struct table_examples {
    const char **presets; /* For the consumer whose rows are to be written. */
    struct hr_report *report;
    struct table_column *columns;
    size_t column_count;
    struct hr_feature *features;
};

/*
 * Find the columns and their types, by reading every row of only_shard or, if that is NULL, of all
 * the files. It says what an Example cannot keep. Returns an exit status.
 */
int table_examples_plan(struct table_examples *examples, const struct arguments *arguments,
                        const char *only_shard);

/* Write the consumer's current row. Returns an exit status. */
int table_examples_write(struct table_examples *examples, const struct consumer *consumer,
                         struct hr_writer *writer);

/* It is then as if zeroed. */
void table_examples_free(struct table_examples *examples);

#endif
