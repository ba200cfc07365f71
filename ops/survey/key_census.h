/* Notes which keys the first records have, to catch a mistyped one. It reads no values. */
#ifndef HR_OPS_SURVEY_KEY_CENSUS_H
#define HR_OPS_SURVEY_KEY_CENSUS_H

#include "ops/fields/field_source.h"
#include "ops/schema/schema.h"

struct hr_key_census {
    const struct hr_spec *specs;
    size_t spec_count;
    bool *is_stored; /* For each feature: some record has its key. */
    bool *is_lacked; /* For each with alternatives that hides absence: some record has none. */

    /* Once every awaited key has been seen, further records are not looked at. */
    uint64_t records;                     /* Without those that are malformed. */
    const struct hr_field_source *source; /* Of those records. */
    const char *only_key_advice;          /* Not NULL if they can all have one key only. */

    /* The distinct keys that no feature asks for, up to a limit, and without very long ones. */
    char **unasked;
    size_t unasked_count;

    void *seen; /* Every key so far, for tsearch(). */
    size_t seen_count;
    size_t awaited; /* The features with no present column, whose key has not been seen. */
    bool lacks_memory;
};

/* Whether a record without the feature's key gives a row, and nothing in the batch says so. */
static inline bool hr_spec_hides_absence(const struct hr_spec *spec)
{
    return hr_spec_may_be_absent(spec) && !spec->names[HR_COLUMN_PRESENT];
}

/* *census is NULL if no feature's key is awaited, or if schema is NULL. It borrows the schema. */
HR_MUST_CHECK enum hr_status hr_key_census_create(const struct hr_schema *schema,
                                                  struct hr_key_census **census,
                                                  struct hr_error *error);

/* Accepts a NULL census. It fails only if memory is refused. */
HR_MUST_CHECK enum hr_status hr_key_census_add(struct hr_key_census *census,
                                               struct hr_record record, struct hr_error *error);

/* Whether some record has had that very key. */
bool hr_key_census_has(const struct hr_key_census *census, struct hr_bytes key);

/* Accepts NULL. */
void hr_key_census_destroy(struct hr_key_census *census);

#endif
