/*
 * Finds the requested features in tar samples, lines and tokens: what the finder is to Examples.
 * Such a record is a few named spans of its own bytes.
 */
#ifndef HR_OPS_FIELDS_BLOB_H
#define HR_OPS_FIELDS_BLOB_H

#include "base/arena.h"
#include "base/npy.h"
#include "base/record.h"
#include "base/tar.h"
#include "ops/fields/field.h"
#include "ops/spec/spec.h"

/* Goes through a record's spans. Start it with hr_spans_start(). */
struct hr_spans {
    struct hr_record record;
    struct hr_bytes left;
    bool has_begun;
    struct hr_tar_member first; /* A sample's key may lie in here instead of in the record. */
    struct hr_tar_member member;
};

void hr_spans_start(struct hr_spans *spans, struct hr_record record);

/* A sample gives "__key__" first. name lasts until the next call, and value as long as spans. */
bool hr_spans_next(struct hr_spans *spans, struct hr_bytes *name, struct hr_bytes *value);

/* Start on a record and give each feature its span, whose data is NULL if there is none. */
void hr_spans_find(struct hr_spans *spans, struct hr_record record, const struct hr_spec *specs,
                   size_t count, struct hr_bytes *found);

/* Whether a span has to be copied in order to outlast the next start. */
static inline bool hr_spans_holds(const struct hr_spans *spans, struct hr_bytes span)
{
    return span.data == spans->first.joined;
}

/*
 * Read a span of a record of that kind in the way that the feature asks. A field that is big-endian
 * or in Fortran order can be measured, but needs hr_span_make_native() before its values are read.
 */
void hr_span_field(unsigned kind, struct hr_bytes span, const struct hr_spec *spec,
                   struct hr_field *field);

/* If the span's field is so, point it at a copy in the arena. It fails as hr_arena_take() does. */
HR_MUST_CHECK enum hr_status hr_span_make_native(unsigned kind, struct hr_bytes span,
                                                 struct hr_field *field, struct hr_arena *arena,
                                                 struct hr_error *error);

/* Read one decimal number, which may have white space around it. */
bool hr_span_integer(struct hr_bytes span, int64_t *value);

/* Read a span that is a whole .npy file. Returns what hr_npy_read() does. */
const char *hr_span_array(struct hr_bytes span, struct hr_npy *array);

/* Add to the error why a field is HR_FIELD_UNREADABLE. */
void hr_span_explain(struct hr_bytes span, const struct hr_spec *spec, struct hr_error *error);

#endif
