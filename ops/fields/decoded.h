/*
 * Runs the program's decoder and keeps the tensors that it emits. They make a record of their own
 * kind, in which hr_decoded_source finds features. Each thread has a struct hr_fields of its own.
 */
#ifndef HR_OPS_FIELDS_DECODED_H
#define HR_OPS_FIELDS_DECODED_H

#include "base/arena.h"
#include "base/record.h"
#include "ops/fields/custom_stage.h"
#include "ops/spec/spec.h"

/* What the decoder made of one record. */
struct hr_decoded {
    struct hr_fields *fields;
    struct hr_emitted *first;
    enum hr_status status;
    const char *message; /* If the status is not HR_OK. */
};

static inline struct hr_record hr_decoded_record(const struct hr_decoded *decoded)
{
    return (struct hr_record){(const uint8_t *)decoded, sizeof *decoded, HR_RECORD_DECODED};
}

/* specs is borrowed for its life. Returns NULL if there is no memory. */
struct hr_fields *hr_fields_create(const struct hr_spec *specs, size_t count,
                                   struct hr_decode_stage stage);

/* Accepts NULL. */
void hr_fields_destroy(struct hr_fields *fields);

/* Choose arenas for tensors, and for strings that lie outside their record. They may be one. */
void hr_fields_aim(struct hr_fields *fields, struct hr_arena *scratch, struct hr_arena *strings);

/* The decoder's own failure goes into decoded. This fails only if the arenas must wait or fail. */
HR_MUST_CHECK enum hr_status hr_fields_decode(struct hr_fields *fields, struct hr_record record,
                                              uint64_t seed, struct hr_decoded *decoded,
                                              struct hr_error *error);

#endif
