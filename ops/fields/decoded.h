/*
 * Runs the program's decoder or map, and keeps the tensors that it emits. They make records of
 * their own kind, in which hr_decoded_source finds features. Each thread has its own hr_fields.
 */
#ifndef HR_OPS_FIELDS_DECODED_H
#define HR_OPS_FIELDS_DECODED_H

#include "base/arena.h"
#include "base/record.h"
#include "ops/fields/custom_stage.h"
#include "ops/spec/spec.h"

/* The fields of one record. */
struct hr_decoded {
    struct hr_fields *fields;
    struct hr_emitted *first;
    const struct hr_decoded *previous; /* Of those that a map made of one record. */
    enum hr_status status;
    const char *message; /* If the status is not HR_OK. */
};

static inline struct hr_record hr_decoded_record(const struct hr_decoded *decoded)
{
    return (struct hr_record){(const uint8_t *)decoded, sizeof *decoded, HR_RECORD_DECODED};
}

/* specs is borrowed for its life. For a map the stage is empty. Returns NULL if there is no memory.
 */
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

/* What a map made of one record. */
struct hr_mapped {
    const struct hr_record *records;
    uint32_t count;
    enum hr_status status;
    const char *message; /* If the status is not HR_OK. */
};

/* The same for a map, which is shown info. stored is the record that info describes. */
HR_MUST_CHECK enum hr_status hr_fields_map(struct hr_fields *fields, const struct hr_map_stage *map,
                                           struct hr_record stored,
                                           const struct hr_record_info *info,
                                           struct hr_random *random, struct hr_mapped *mapped,
                                           struct hr_error *error);

#endif
