/* The field source for a document or a row of a token file, which is one array of numbers. */
#include "base/error.h"
#include "base/npy.h"
#include "ops/fields/field_source.h"

#define ADVICE ": a token file has one feature, \"tokens\" unless token_feature renames it"

static bool is_big_endian(struct hr_record record)
{
    return record.kind >= HR_RECORD_BIG_ENDIAN;
}

static void explain_other_key(struct hr_bytes bytes, const struct hr_spec *spec,
                              struct hr_error *error)
{
    (void)bytes;
    hr_error_append(error,
                    "is missing" ADVICE "; set token_feature=%s to read the tokens, or give '%s' a "
                    "default and present=COLUMN",
                    (const char *)spec->key.data, spec->text);
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    const struct hr_spec *spec = &lookup->specs[feature];
    struct hr_record record = lookup->record;
    if (spec->reads_tokens && !spec->is_list) {
        *field = hr_array_field(hr_record_token_type(record),
                                (struct hr_bytes){record.data, record.size}, 1);
        field->needs_copy = record.size && is_big_endian(record);
    } else if (spec->reads_tokens) {
        *field = (struct hr_field){.form = HR_FIELD_MISPLACED};
    } else if (hr_spec_expects_absence(spec)) {
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    } else {
        /* If it were absent, every row would be empty, and the file lost without a word. */
        *field = (struct hr_field){.form = HR_FIELD_UNREADABLE, .explain = explain_other_key};
    }
}

static void copy(const struct hr_lookup *lookup, size_t feature, const struct hr_field *field,
                 uint8_t *out)
{
    (void)lookup, (void)feature;
    struct hr_npy array = {
        .type = field->array.type, .is_big_endian = true, .data_bytes = field->bytes.size};
    hr_npy_copy_native(&array, field->bytes.data, out);
}

static bool list_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    (void)record;
    return visit(context, HR_KEY("tokens"), false);
}

static bool reads_key(const struct hr_spec *spec, struct hr_bytes key)
{
    (void)key;
    return spec->reads_tokens;
}

static enum hr_status visit_values(struct hr_record record, const struct hr_value_visitor *visitor)
{
    int64_t length = (int64_t)(record.size / hr_type_size(hr_record_token_type(record)));
    struct hr_tensor tokens = {hr_record_token_type(record), 1, &length, (void *)record.data};
    return visitor->tensor(visitor->context, HR_KEY("tokens"), &tokens, is_big_endian(record));
}

const struct hr_field_source hr_token_source = {
    .get = get,
    .copy = copy,
    .list_keys = list_keys,
    .reads_key = reads_key,
    .only_key_advice = ADVICE,
    .visit_values = visit_values,
    .content = "tokens",
    .holds_tokens = true,
};
