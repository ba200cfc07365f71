#include "ops/filter/stored_value.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/fields/example/example.h"
#include "ops/fields/json/scalar.h"
#include "ops/schema/spec_check.h"

/* From here on, a double no longer holds every integer. */
#define EXACT_REAL_LIMIT 0x1p53

static enum hr_status make_spec(const char *type, struct hr_bytes key, struct hr_spec *spec,
                                struct hr_error *error)
{
    size_t capacity = sizeof "value:float64,from=\"\"" + sizeof "xNN" * key.size;
    char *text = malloc(capacity);
    if (!text)
        return hr_fail_no_memory(error);
    size_t size = (size_t)snprintf(text, capacity, "value:%s,from=\"", type);
    for (size_t i = 0; i < key.size; i++) {
        uint8_t byte = key.data[i];
        bool is_plain = byte >= ' ' && byte != '"' && byte != '\\';
        size += (size_t)snprintf(text + size, capacity - size, is_plain ? "%c" : "\\x%02x", byte);
    }
    memcpy(text + size, "\"", sizeof "\"");
    enum hr_status status = hr_spec_parse(text, spec, error);
    free(text);
    return status;
}

enum hr_status hr_stored_value_specs(struct hr_bytes key, struct hr_spec specs[HR_FEATURES_PER_KEY],
                                     struct hr_error *error)
{
    enum hr_status status = make_spec("bytes", key, &specs[HR_AS_STORED], error);
    /* Otherwise JSON would pass off the text of a number or a list as a string. */
    specs[HR_AS_STORED].is_raw = true;
    return status == HR_OK ? make_spec("float64", key, &specs[HR_AS_NUMBER], error) : status;
}

static void set_integer(struct hr_stored_value *value, uint64_t bits, bool is_signed)
{
    value->kind = HR_STORED_INTEGER;
    value->integer = (struct hr_integer){bits, is_signed && (int64_t)bits < 0};
}

static void set_real(struct hr_stored_value *value, double real, enum hr_type type)
{
    value->kind = isnan(real) ? HR_STORED_NULL : HR_STORED_REAL;
    value->real = real;
    value->real_type = type;
}

/* real is the double nearest to the text. */
static void set_spelled(struct hr_stored_value *value, double real, struct hr_bytes text)
{
    if (fabs(real) >= EXACT_REAL_LIMIT && hr_decimal_integer(text, &value->integer))
        value->kind = HR_STORED_INTEGER;
    else
        set_real(value, real, HR_FLOAT64);
}

static void set_item(struct hr_stored_value *value, enum hr_type type, const uint8_t *item)
{
    if (hr_type_is_float(type)) {
        set_real(value, hr_load_float(type, item), type);
    } else if (type == HR_INT64 || type == HR_UINT64) {
        set_integer(value, hr_load64(item), type == HR_INT64);
    } else {
        uint64_t bits = 0;
        (void)hr_convert(type, item, 1, HR_INT64, &bits);
        set_integer(value, bits, true);
    }
}

static void read_array(const struct hr_finder *finder, size_t feature, struct hr_field *field,
                       struct hr_stored_value *value)
{
    uint64_t item;
    if (field->bytes.size != hr_type_size(field->array.type)) {
        value->kind = HR_STORED_LIST;
        return;
    }
    if (field->needs_copy)
        finder->source->copy(&finder->lookup, feature, field, (uint8_t *)&item);
    set_item(value, field->array.type, field->needs_copy ? (uint8_t *)&item : field->bytes.data);
}

/* An Example has only lists. One item is a scalar, and none is how writers store a null. */
static void read_run(enum hr_kind kind, struct hr_bytes run, struct hr_stored_value *value)
{
    uint64_t bits;
    value->kind = HR_STORED_LIST;
    if (kind == HR_KIND_BYTES) {
        value->kind = HR_STORED_TEXT;
        value->text = run;
    } else if (run.size == 0) {
        value->kind = HR_STORED_NULL;
    } else if (kind == HR_KIND_FLOAT) {
        if (run.size == sizeof(float))
            set_item(value, HR_FLOAT32, run.data);
    } else if (!hr_take_varint(&run, &bits)) {
        value->kind = HR_STORED_UNREADABLE;
    } else if (run.size == 0) {
        set_integer(value, bits, true);
    }
}

static void read_entry(struct hr_bytes body, struct hr_stored_value *value)
{
    struct hr_values values;
    value->kind = HR_STORED_UNREADABLE;
    if (!hr_entry_values(body, &values))
        return;
    value->kind = values.count > 1 ? HR_STORED_LIST : HR_STORED_NULL;
    for (struct hr_bytes run;
         values.count == 1 && value->kind == HR_STORED_NULL && hr_values_next_run(&values, &run);)
        read_run(values.kind, run, value);
}

/* The text of a value of JSON that is neither a string nor null. */
static void read_json(struct hr_bytes text, struct hr_stored_value *value)
{
    double real = NAN;
    if (*text.data == '[' || *text.data == '{') {
        value->kind = *text.data == '[' ? HR_STORED_LIST : HR_STORED_OBJECT;
        return;
    }
    (void)hr_decimal_real(text, &real); /* It fails only by making the number infinite. */
    set_spelled(value, real, text);
}

void hr_stored_value_get(const struct hr_finder *finder, size_t feature, struct hr_text_room room,
                         struct hr_stored_value *value)
{
    struct hr_field *field = &value->field;
    hr_finder_get(finder, feature + HR_AS_STORED, field);
    switch (field->form) {
    case HR_FIELD_ABSENT:
        value->kind = HR_STORED_NULL;
        break;
    case HR_FIELD_RUN:
        if (field->needs_copy) {
            field->bytes.size = hr_min(field->bytes.size, room.size);
            hr_finder_copy(finder, feature + HR_AS_STORED, field, room.data);
        }
        read_run(field->kind, field->bytes, value);
        break;
    case HR_FIELD_ENTRY:
        read_entry(field->bytes, value);
        break;
    case HR_FIELD_ARRAY:
        read_array(finder, feature + HR_AS_STORED, field, value);
        break;
    case HR_FIELD_NUMBER:
        set_item(value, hr_number_type(field), (const uint8_t *)&field->integer);
        break;
    case HR_FIELD_UNREADABLE:
        value->kind = HR_STORED_UNREADABLE;
        if (hr_json_is_misfit(field))
            read_json(field->bytes, value);
        break;
    default:
        value->kind = HR_STORED_LIST;
    }
}

static struct hr_bytes trim(struct hr_bytes text)
{
    for (; text.size && hr_is_space(*text.data); text.size--)
        text.data++;
    while (text.size && hr_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Only the field source knows of a decimal comma, of marks such as NA, and of .npy members. */
void hr_stored_text_to_number(const struct hr_finder *finder, size_t feature,
                              struct hr_stored_value *value)
{
    struct hr_field field;
    hr_finder_get(finder, feature + HR_AS_NUMBER, &field);
    struct hr_bytes text = trim(value->text);
    double real;
    if (field.form == HR_FIELD_NUMBER)
        set_spelled(value, field.real, text);
    else if (field.form == HR_FIELD_ABSENT || text.size == 0)
        value->kind = HR_STORED_NULL;
    else if (field.form == HR_FIELD_ARRAY)
        read_array(finder, feature + HR_AS_NUMBER, &field, value);
    else if (field.form != HR_FIELD_UNREADABLE && hr_decimal_real(text, &real))
        set_spelled(value, real, text);
}
