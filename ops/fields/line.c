/* The field source for a line of text, which is one blob under the key "line". */
#include "base/error.h"
#include "base/tar.h"
#include "ops/fields/blob.h"
#include "ops/fields/field_source.h"

#define ADVICE                                                                                     \
    "; lines are not parsed, so ask for no features to get them, or for their one feature, "       \
    "\"line\""

static void explain_other_key(struct hr_bytes bytes, const struct hr_spec *spec,
                              struct hr_error *error)
{
    (void)bytes, (void)spec;
    hr_error_append(error, "is missing" ADVICE);
}

/* Case does not matter, as in a tar sample. */
static bool reads_key(const struct hr_spec *spec, struct hr_bytes key)
{
    return hr_tar_same_extension(key, spec->key);
}

static struct hr_bytes blob_of(const struct hr_lookup *lookup)
{
    return (struct hr_bytes){lookup->record.data, lookup->record.size};
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    const struct hr_spec *spec = &lookup->specs[feature];
    if (reads_key(spec, HR_KEY("line")))
        hr_blob_field(blob_of(lookup), spec, field);
    else if (hr_spec_expects_absence(spec) || !hr_spec_varies(spec))
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    else /* If it were absent, every row would be empty, and the file lost without a word. */
        *field = (struct hr_field){.form = HR_FIELD_UNREADABLE, .explain = explain_other_key};
}

static void copy(const struct hr_lookup *lookup, size_t feature, const struct hr_field *field,
                 uint8_t *out)
{
    (void)feature;
    hr_blob_copy(blob_of(lookup), field, out);
}

static bool list_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    (void)record;
    return visit(context, HR_KEY("line"), false);
}

const struct hr_field_source hr_line_source = {
    .get = get,
    .copy = copy,
    .list_keys = list_keys,
    .reads_key = reads_key,
    .only_key_advice = ADVICE,
    .content = "lines",
};
