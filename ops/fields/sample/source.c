/* The field source for a WebDataset sample. Each member is a blob, whose key is its extension. */
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "ops/fields/blob.h"
#include "ops/fields/sample/members.h"

struct state {
    struct hr_members members;
    struct hr_bytes blobs[]; /* For each feature. */
};

static void *create(const struct hr_spec *specs, size_t count)
{
    (void)specs;
    return malloc(sizeof(struct state) + count * sizeof(struct hr_bytes));
}

static bool reads_key(const struct hr_spec *spec, struct hr_bytes key)
{
    return hr_tar_same_extension(key, spec->key);
}

static bool open_sample(const struct hr_lookup *lookup)
{
    struct state *state = lookup->state;
    memset(state->blobs, 0, lookup->spec_count * sizeof *state->blobs);
    hr_members_start(&state->members, lookup->record.data, lookup->record.size);
    for (struct hr_bytes name, value; hr_members_next(&state->members, &name, &value);) {
        for (size_t i = 0; i < lookup->spec_count; i++) {
            if (reads_key(&lookup->specs[i], name))
                state->blobs[i] = value;
        }
    }
    return true;
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    const struct state *state = lookup->state;
    hr_blob_field(state->blobs[feature], &lookup->specs[feature], field);
    /* ustar stores a long name in two parts. The next sample will overwrite the joined one. */
    if (state->blobs[feature].data == state->members.first.joined && field->bytes.size)
        field->needs_copy = true;
}

static void copy(const struct hr_lookup *lookup, size_t feature, const struct hr_field *field,
                 uint8_t *out)
{
    const struct state *state = lookup->state;
    hr_blob_copy(state->blobs[feature], field, out);
}

static bool list_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    struct hr_members members;
    hr_members_start(&members, record.data, record.size);
    for (struct hr_bytes name, value; hr_members_next(&members, &name, &value);) {
        if (!visit(context, name, false))
            return false;
    }
    return true;
}

static void append_name(struct hr_record record, struct hr_error *error)
{
    struct hr_members members;
    struct hr_bytes name, key;
    hr_members_start(&members, record.data, record.size);
    if (!hr_members_next(&members, &name, &key))
        return;
    char text[256];
    hr_escape(text, sizeof text, key.data, key.size);
    hr_error_append(error, " (sample \"%s\")", text);
}

static enum hr_status visit_values(struct hr_record record, const struct hr_value_visitor *visitor)
{
    struct hr_feature *features;
    size_t count;
    enum hr_status status = hr_sample_decode(record.data, record.size, &features, &count, NULL);
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = visitor->tensor(visitor->context, features[i].name, features[i].values, false);
    hr_features_free(features);
    return status;
}

const struct hr_field_source hr_sample_source = {
    .create = create,
    .destroy = free,
    .open = open_sample,
    .get = get,
    .copy = copy,
    .prefetches_end = true,
    .list_keys = list_keys,
    .reads_key = reads_key,
    .append_name = append_name,
    .visit_values = visit_values,
    .content = "samples",
};
