/* The features that the user asked for, checked, and the columns that they make. */
#ifndef HR_OPS_SCHEMA_SCHEMA_H
#define HR_OPS_SCHEMA_SCHEMA_H

#include "ops/group/grouping.h"
#include "ops/schema/packing.h"

struct hr_schema;

struct hr_schema_config {
    const char *const *features; /* As the user typed them. None gives the column "record". */
    size_t feature_count;
    const char *token_feature; /* The key that token files answer to. NULL is "tokens". */
    int64_t rows;              /* Of every batch, or -1 if batches may be short. */
    bool valid_column;         /* End with the column "__valid__". */

    /* Records are grouped by the length of that column; by default, of the first that varies. */
    bool measures;
    const char *length_feature;
    struct hr_packing packing;
};

/* Check the text of one feature, alone. */
HR_MUST_CHECK enum hr_status hr_feature_check(const char *text, struct hr_error *error);

/* Everything is copied. A schema does not change once a run has begun, so threads may share it. */
HR_MUST_CHECK enum hr_status hr_schema_create(const struct hr_schema_config *config,
                                              struct hr_schema **schema, struct hr_error *error);

/*
 * Under best_fit, shorten by one a truncate that fills whole rows, so that end_of_document does not
 * need another row. That changes lengths and so the order: call it once, before any builder or
 * preparer is made.
 */
void hr_schema_leave_room_for_end(struct hr_schema *schema);

/* The columns as hr_pipeline_columns() describes them. */
const struct hr_column *hr_schema_columns(const struct hr_schema *schema, size_t *count);

/* The features, in the order of their columns. */
const struct hr_spec *hr_schema_specs(const struct hr_schema *schema, size_t *count);

/* The bytes that one batch's columns and their shapes take, without their items. */
size_t hr_schema_description_bytes(const struct hr_schema *schema);

/*
 * Describe a batch's columns, with no data, in that many bytes. extents has one for each feature,
 * or is NULL for what all batches have in common.
 */
struct hr_column *hr_schema_describe(const struct hr_schema *schema, int64_t rows,
                                     const struct hr_extent *extents, void *description);

bool hr_schema_has_valid_column(const struct hr_schema *schema);

/* The feature whose lengths count; NULL if records are not grouped. */
const struct hr_spec *hr_schema_measured(const struct hr_schema *schema);

/* What the measured feature's length is of. */
enum hr_length_unit hr_schema_length_unit(const struct hr_schema *schema);

/* Never NULL. */
const struct hr_packing *hr_schema_packing(const struct hr_schema *schema);

/* Batches borrow their columns' names from it, so each holds a reference. */
void hr_schema_retain(struct hr_schema *schema);

/* Accepts NULL. */
void hr_schema_release(struct hr_schema *schema);

#endif
