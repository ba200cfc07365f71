/* Tensors and bytes, from and to the JSON of the cases. What is read lasts as long as the trial. */
#ifndef HR_RUNNER_VALUES_H
#define HR_RUNNER_VALUES_H

#include "tests/runner/trial.h"

/* The bytes are followed by HR_RECORD_SLACK_BYTES more. */
struct hr_bytes read_hex(struct trial *trial, json_t *text);

/* As many as the array has. */
int64_t *read_integers(struct trial *trial, json_t *array);

enum hr_type read_type_name(struct trial *trial, json_t *name);

/* The "dtype" of object. */
enum hr_type read_type(struct trial *trial, json_t *object);

struct hr_tensor read_tensor(struct trial *trial, json_t *object);

/* These return new references. */
json_t *hex_json(struct hr_bytes bytes);
json_t *tensor_json(const struct hr_tensor *tensor);

/* TensorFlow's class for a failed call on tensors. */
const char *error_class(enum hr_status status);

#endif
