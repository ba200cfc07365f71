/* The field source for what a decoder or a map emitted. */
#include "base/error.h"
#include "ops/fields/blob.h"
#include "ops/fields/emitted.h"
#include "ops/fields/field_source.h"
#include "ops/fields/untyped.h"

static const struct hr_decoded *decoded_of(struct hr_record record)
{
    return (const struct hr_decoded *)record.data;
}

static bool open_decoded(const struct hr_lookup *lookup)
{
    const struct hr_decoded *decoded = decoded_of(lookup->record);
    struct hr_fields *fields = decoded->fields;
    memset(fields->found, 0, fields->key_count * sizeof *fields->found);
    for (const struct hr_emitted *field = decoded->first; field; field = field->next) {
        if (field->key < fields->key_count)
            fields->found[field->key] = field;
    }
    return decoded->status == HR_OK;
}

static const struct hr_emitted *field_of(const struct hr_lookup *lookup, size_t feature)
{
    const struct hr_fields *fields = decoded_of(lookup->record)->fields;
    return fields->found[fields->key_of_spec[feature]];
}

/* A map may pass on what it was shown, where an empty list has no type and text may be a number. */
static bool get_untyped(const struct hr_tensor *tensor, const struct hr_spec *spec,
                        struct hr_field *field)
{
    static const struct hr_nested empty = {.type = HR_INT64, .depth = 1, .items = &empty};
    if (tensor->rank == 1 && tensor->shape[0] == 0) {
        *field = hr_nested_field(&empty);
        field->kind = HR_KIND_NONE;
        return true;
    }
    if (tensor->rank || tensor->type != HR_BYTES || spec->kind == HR_KIND_BYTES || spec->buckets)
        return false;
    hr_untyped_field(*(const struct hr_bytes *)tensor->data, &(struct hr_table_column){0}, spec,
                     field);
    return true;
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    const struct hr_emitted *found = field_of(lookup, feature);
    const struct hr_spec *spec = &lookup->specs[feature];
    bool is_mapped = !decoded_of(lookup->record)->fields->stage.function;
    if (!found) {
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    } else if (found->steps) {
        *field = hr_nested_field(found->steps);
        field->kind = found->steps->count ? field->kind : HR_KIND_NONE;
    } else if (is_mapped && get_untyped(&found->tensor, spec, field)) {
        return;
    } else if (spec->is_list && !found->tensor.rank) {
        *field = (struct hr_field){.form = HR_FIELD_MISPLACED};
    } else {
        *field = (struct hr_field){.form = HR_FIELD_TENSOR,
                                   .kind = hr_kind_for(found->tensor.type),
                                   .tensor = &found->tensor};
    }
}

/* Only a string that is read as numbers needs it. */
static void copy(const struct hr_lookup *lookup, size_t feature, const struct hr_field *field,
                 uint8_t *out)
{
    hr_blob_copy(*(const struct hr_bytes *)field_of(lookup, feature)->tensor.data, field, out);
}

static bool list_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    const struct hr_emitted *field = decoded_of(record)->first;
    while (field && visit(context, field->name, false))
        field = field->next;
    return !field;
}

static void explain_failure(struct hr_record record, struct hr_error *error)
{
    hr_error_set(error, decoded_of(record)->status, "%s", decoded_of(record)->message);
}

const struct hr_field_source hr_decoded_source = {
    .open = open_decoded,
    .get = get,
    .copy = copy,
    .list_keys = list_keys,
    .explain_failure = explain_failure,
};
