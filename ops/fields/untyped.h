/* A cell of CSV, or the value in a folder's name: text that a feature may also read as a number. */
#ifndef HR_OPS_FIELDS_UNTYPED_H
#define HR_OPS_FIELDS_UNTYPED_H

#include "base/table_row.h"
#include "ops/fields/field.h"

/* No longer text is taken for a number with a decimal comma. */
struct hr_number_text {
    uint8_t bytes[64];
};

/* Read the text in the way that the feature asks. hr_blob_copy() makes any copy that it needs. */
void hr_untyped_field(struct hr_bytes text, const struct hr_table_column *column,
                      const struct hr_spec *spec, struct hr_field *field);

/*
 * A shortcut for a feature of one number or one hash: write its item. False leaves the text to
 * hr_untyped_field(), since it is unusual or bad.
 */
bool hr_untyped_store(struct hr_bytes text, const struct hr_table_column *column,
                      const struct hr_spec *spec, void *out);

/* The text as a survey should see it: absent if it marks a missing number, or with a point. */
struct hr_field hr_untyped_survey_field(struct hr_bytes text, const struct hr_table_column *column,
                                        struct hr_number_text *room);

#endif
