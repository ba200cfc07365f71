/*
 * Runs the program's decoder and keeps the tensors that it emits: what the finder is to Examples.
 * Each thread has a struct hr_fields of its own.
 */
#ifndef HR_OPS_FIELDS_DECODED_H
#define HR_OPS_FIELDS_DECODED_H

#include "base/arena.h"
#include "base/record.h"
#include "ops/fields/custom_stage.h"
#include "ops/fields/field.h"
#include "ops/spec/spec.h"

struct hr_emitted {
    struct hr_emitted *next;
    struct hr_bytes name;
    size_t key;              /* Its number among the keys that were asked for; else their count. */
    struct hr_tensor tensor; /* It has no data unless the key was asked for. */
    int64_t shape[];
};

/* What the decoder made of one record. */
struct hr_decoded {
    struct hr_emitted *first;
    enum hr_status status;
    const char *message; /* Unless that is HR_OK. */
};

/* specs is borrowed for its life. Returns NULL if there is no memory. */
struct hr_fields *hr_fields_create(const struct hr_spec *specs, size_t count,
                                   struct hr_decode_stage stage);

/* Accepts NULL. */
void hr_fields_destroy(struct hr_fields *fields);

/* Say where a batch's fields go, and strings that are not in their record. They may be one. */
void hr_fields_aim(struct hr_fields *fields, struct hr_arena *scratch, struct hr_arena *strings);

/* The decoder's own failure goes into decoded. This fails only if the arenas must wait or fail. */
HR_MUST_CHECK enum hr_status hr_fields_decode(struct hr_fields *fields, struct hr_record record,
                                              uint64_t seed, struct hr_decoded *decoded,
                                              struct hr_error *error);

/* Choose the record that hr_fields_find() looks in. */
void hr_fields_select(struct hr_fields *fields, const struct hr_decoded *decoded);

void hr_fields_find(const struct hr_fields *fields, size_t spec, struct hr_field *field);

#endif
