/* What cat and convert make of each format's records. */
#ifndef HR_CLI_CONTENT_H
#define HR_CLI_CONTENT_H

#include <headrace.h>

#include "cli/arguments.h"

enum content {
    CONTENT_MESSAGES,
    CONTENT_LINES,
    CONTENT_ROWS, /* Of a table. With no features, each is a line of JSON. */
    CONTENT_SAMPLES,
    CONTENT_TOKENS, /* It and the rest are rows of numbers. */
    CONTENT_FLOATS,
    CONTENT_DOUBLES
};

/* Each of these takes the name of a format, or NULL. */
bool is_stored_in_columns(const char *format);
bool is_table(const char *format);
bool holds_json(const char *format);

/*
 * With no features, text is read as lines. These say what the features that inspect suggests would
 * read it as. A shard that cannot be read is left for the run to report.
 */
enum text_kind { TEXT_OTHER, TEXT_CSV, TEXT_JSON_LINES, TEXT_JSON_ARRAY };
enum text_kind text_kind_of(const struct arguments *arguments);

/*
 * Refuse to filter CSV that is read as lines: those have no columns, and other numbers than the
 * rows, so a subset of them is not the one that a run gets. Returns an exit status.
 */
int check_filters_see_rows(const struct arguments *arguments, const struct hr_report *report);

/* The report is of the same arguments, and of only_shard if that is not NULL. */
enum content content_of(const struct arguments *arguments, const char *only_shard,
                        const struct hr_report *report);

/* Only a pipeline knows the type of a shard's numbers, so they are asked for as this feature. */
const char *content_feature(enum content content);

/* A record of samples or of tokens, as features. It points into itself and into the record. */
struct fields {
    struct hr_feature *items;
    size_t count;
    struct hr_feature tokens;
    struct hr_tensor tensor;
    int64_t length;
};

/* Returns an exit status. Call fields_free() in any case. */
int fields_read(struct fields *fields, enum content content, struct hr_bytes record);
void fields_free(struct fields *fields);

/* Whether an Example, whose floats are float32, would hold other values than the tensor's. */
bool is_rounded_in_example(const struct hr_tensor *tensor);

#endif
