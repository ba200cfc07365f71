/* What the padding_queue and staging_map cases share: an object is made, then takes steps. */
#ifndef HR_RUNNER_SCRIPT_H
#define HR_RUNNER_SCRIPT_H

#include "tests/runner/values.h"

/* Takes one step without waiting. On HR_OK, *value is a new reference, or is left NULL. */
typedef enum hr_status script_step(struct trial *trial, void *object, json_t *step, json_t **value);

/* Compare how making the object went and, if it was made, every step. */
void run_script(struct trial *trial, enum hr_status created, script_step *take_step, void *object);

int64_t read_number(struct trial *trial, json_t *object, const char *key);

/* The case's "dtypes". */
enum hr_type *read_types(struct trial *trial, size_t *count);

/* The step's "values". */
struct hr_tensor *read_tuple(struct trial *trial, json_t *step, size_t *count);

/* A new reference. The tensors are freed. */
json_t *tuple_json(struct hr_tensor **values, size_t count);

#endif
