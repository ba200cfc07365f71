/* How large the rows of a batch would be, going by some records. It decodes no values. */
#ifndef HR_OPS_SURVEY_SIZE_METER_H
#define HR_OPS_SURVEY_SIZE_METER_H

#include "base/record.h"
#include "ops/schema/schema.h"

struct hr_size_meter;

/* It borrows the schema, which has features. NULL if memory is refused. */
struct hr_size_meter *hr_size_meter_create(const struct hr_schema *schema);

/* A record that does not fit the features counts as empty. */
void hr_size_meter_add(struct hr_size_meter *meter, struct hr_record record);

/* The bytes of all columns for one row, if those records were one batch. 0 if there were none. */
uint64_t hr_size_meter_row_bytes(struct hr_size_meter *meter);

/* Accepts NULL. */
void hr_size_meter_destroy(struct hr_size_meter *meter);

#endif
