/*
 * Finds the requested features in records of any kind, through the field source of each. Open a
 * record, and then get its fields. Each thread has a finder of its own.
 */
#ifndef HR_OPS_FIELDS_FINDER_H
#define HR_OPS_FIELDS_FINDER_H

#include "ops/fields/field_source.h"

/* kind is that of a struct hr_record. */
const struct hr_field_source *hr_field_source_of(unsigned kind);

/* Whether a feature reads a key that the source has listed. */
bool hr_reads_key(const struct hr_field_source *source, const struct hr_spec *spec,
                  struct hr_bytes key);

/* If people know a record by a name of its own, add that to the end of an error. */
void hr_append_record_name(struct hr_record record, struct hr_error *error);

struct hr_finder {
    const struct hr_field_source *source; /* That of the open record. */
    struct hr_lookup lookup;
    struct hr_feature_list all;
    bool wants_content; /* Some feature reads a stored key, and not the record's origin. */
    void *states[HR_RECORD_KIND_COUNT];
    struct hr_chooser *chooser; /* NULL unless some feature has alternative keys. */
};

/* specs, at least one, is borrowed for the finder's life. False if there is no memory. */
HR_MUST_CHECK bool hr_finder_init(struct hr_finder *finder, const struct hr_spec *specs,
                                  size_t count);

/* Also for a finder that is all zeros, or whose hr_finder_init() failed. */
void hr_finder_free(struct hr_finder *finder);

/* Say where a fixed feature's first item is. Do so for each, before a batch's first row. */
void hr_finder_aim(struct hr_finder *finder, size_t feature, void *items);

/* For hr_finder_turn_to() alone. */
void hr_finder_change_source(struct hr_finder *finder, unsigned kind);

static inline void hr_finder_turn_to(struct hr_finder *finder, struct hr_record record)
{
    if (__builtin_expect(record.kind != finder->lookup.record.kind, 0))
        hr_finder_change_source(finder, record.kind);
    finder->lookup.record = record;
}

/* False if the record is malformed as a whole. The source's explain_failure then says how. */
static inline bool hr_finder_open(struct hr_finder *finder, struct hr_record record)
{
    hr_finder_turn_to(finder, record);
    return !finder->source->open || finder->source->open(&finder->lookup);
}

/*
 * Open a record, and let its source store what it can into that row of the fixed columns. Returns
 * the features that are left to the caller, valid until the next record, or NULL as above.
 */
static inline const struct hr_feature_list *hr_finder_open_row(struct hr_finder *finder,
                                                               struct hr_record record, size_t row)
{
    hr_finder_turn_to(finder, record);
    if (finder->source->open_and_store)
        return finder->source->open_and_store(&finder->lookup, row);
    return hr_finder_open(finder, record) ? &finder->all : NULL;
}

static inline void hr_finder_get(const struct hr_finder *finder, size_t feature,
                                 struct hr_field *field)
{
    finder->source->get(&finder->lookup, feature, field);
}

/* For a field that needs a copy: make it at out, which has bytes.size bytes, and point to it. */
void hr_finder_copy(const struct hr_finder *finder, size_t feature, struct hr_field *field,
                    void *out);

#endif
