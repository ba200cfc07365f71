/*
 * A blob is bytes with no stated type, as a line or a member of a tar sample is. The feature says
 * what it is: a string, or else numbers, which are decimal text or a .npy file.
 */
#ifndef HR_OPS_FIELDS_BLOB_H
#define HR_OPS_FIELDS_BLOB_H

#include "base/npy.h"
#include "ops/fields/field.h"

/* Read a blob in the way that the feature asks. One whose data is NULL is absent. */
void hr_blob_field(struct hr_bytes blob, const struct hr_spec *spec, struct hr_field *field);

/* A field source's copy, for a string or an array that hr_blob_field() found in the blob. */
void hr_blob_copy(struct hr_bytes blob, const struct hr_field *field, uint8_t *out);

/* Read one decimal number, which may have white space around it. */
bool hr_blob_integer(struct hr_bytes blob, int64_t *value);

/* Read a blob that is a whole .npy file. Returns what hr_npy_read() does. */
const char *hr_blob_array(struct hr_bytes blob, struct hr_npy *array);

#endif
