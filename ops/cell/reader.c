#include "ops/cell/reader.h"

#include <inttypes.h>

#include "base/error.h"
#include "ops/cell/nesting.h"
#include "ops/tensor/tensor.h"

static void blame_step(const struct hr_cell_reader *reader)
{
    hr_blame_feature(reader->error, reader->spec);
    if (reader->spec->is_list)
        hr_error_append(reader->error, "in step %" PRIu64 " ", reader->step);
}

static bool check_kind(const struct hr_cell_reader *reader, enum hr_kind kind)
{
    const struct hr_spec *spec = reader->spec;
    if (hr_spec_reads(spec, kind) || kind == HR_KIND_NONE)
        return true;
    blame_step(reader);
    const struct hr_field *field = &reader->cell->field;
    enum hr_type type = field->form == HR_FIELD_TENSOR   ? field->tensor->type
                        : field->form == HR_FIELD_ARRAY  ? field->array.type
                        : field->form == HR_FIELD_NESTED ? field->nested->type
                                                         : hr_kind_type(kind);
    hr_error_append(reader->error, "holds %s values, but '%s' asks for %s", hr_type_name(type),
                    spec->text,
                    spec->buckets ? "bytes or integers" : hr_type_name(hr_kind_type(spec->kind)));
    if (kind == HR_KIND_BYTES)
        hr_error_append(reader->error,
                        "; if the bytes are an array of numbers, add raw=TYPE, and if "
                        "they name a category, hash=N%s",
                        spec->kind == HR_KIND_FLOAT ? " to an integer type" : "");
    return false;
}

static bool count_raw(const struct hr_cell_reader *reader, struct hr_bytes string, uint64_t *count)
{
    size_t item_size = hr_type_size(reader->spec->stored_type);
    *count += string.size / item_size;
    if (string.size % item_size == 0)
        return true;
    blame_step(reader);
    hr_error_append(reader->error, "holds %zu byte%s, which is no whole number of %s values",
                    string.size, hr_plural(string.size), hr_type_name(reader->spec->stored_type));
    return false;
}

bool hr_cell_reader_count_run(const struct hr_cell_reader *reader, const struct hr_field *field,
                              uint64_t *count)
{
    *count = 0;
    if (!check_kind(reader, field->kind))
        return false;
    if (reader->spec->is_raw)
        return count_raw(reader, field->bytes, count);
    if (field->kind == HR_KIND_INT64)
        *count = reader->scratch->varints->count(field->bytes.data, field->bytes.size);
    else
        *count = field->kind == HR_KIND_FLOAT ? field->bytes.size / sizeof(float) : 1;
    return true;
}

/* The type of the values in a run, once they are decoded. */
static enum hr_type type_of_run(const struct hr_spec *spec, enum hr_kind kind)
{
    return spec->is_raw || kind == HR_KIND_NONE ? spec->stored_type : hr_kind_type(kind);
}

/* Make the items of reader->values. */
static bool open_values(struct hr_cell_reader *reader)
{
    if (!check_kind(reader, reader->values.kind))
        return false;
    reader->items = (struct hr_items){.type = type_of_run(reader->spec, reader->values.kind),
                                      .later = &reader->values};
    if (!reader->spec->is_raw) {
        reader->items.count = reader->values.count;
        return true;
    }
    struct hr_values strings = reader->values;
    for (struct hr_bytes string; hr_values_next_run(&strings, &string);) {
        if (!count_raw(reader, string, &reader->items.count))
            return false;
    }
    return true;
}

/* Make the items of an array that is of the field's kind. */
static enum hr_step_outcome open_array(struct hr_cell_reader *reader, enum hr_type type,
                                       const void *start, uint64_t count)
{
    const struct hr_spec *spec = reader->spec;
    reader->values.kind = reader->cell->field.kind;
    if (!check_kind(reader, reader->values.kind))
        return HR_STEP_BAD;
    if (!spec->is_raw) {
        reader->items = (struct hr_items){
            .count = count, .type = type, .ready = {start, count * hr_type_size(type)}};
        return HR_STEP_FOUND;
    }
    reader->items = (struct hr_items){.type = spec->stored_type, .strings = start};
    for (uint64_t i = 0; i < count; i++) {
        if (!count_raw(reader, reader->items.strings[i], &reader->items.count))
            return HR_STEP_BAD;
    }
    return HR_STEP_FOUND;
}

/* Make the items of a tensor, or of its next step. */
static enum hr_step_outcome open_tensor(struct hr_cell_reader *reader)
{
    const struct hr_tensor *tensor = reader->cell->field.tensor;
    if (reader->spec->is_list && reader->step == (uint64_t)tensor->shape[0])
        return HR_STEP_NONE_LEFT;
    uint64_t size = hr_tensor_bytes_from(tensor, reader->spec->is_list);
    return open_array(reader, tensor->type, (const uint8_t *)tensor->data + reader->step * size,
                      size / hr_type_size(tensor->type));
}

/* Make the items of an array's next step, or of a lone number. */
static enum hr_step_outcome open_numbers(struct hr_cell_reader *reader)
{
    const struct hr_field *field = &reader->cell->field;
    if (field->form == HR_FIELD_NUMBER)
        return open_array(reader, hr_number_type(field), &field->integer, 1);
    if (reader->step == field->array.steps)
        return HR_STEP_NONE_LEFT;
    uint64_t size = field->bytes.size / field->array.steps;
    return open_array(reader, field->array.type, field->bytes.data + reader->step * size,
                      size / hr_type_size(field->array.type));
}

/* A default is one value, and cannot stand for a string that would have held any number. */
static bool check_raw_has_no_null(const struct hr_cell_reader *reader, uint32_t first, uint32_t end)
{
    const uint8_t *is_null = reader->cell->field.nested->is_null;
    for (uint32_t i = first; is_null && i < end; i++) {
        if (!is_null[i])
            continue;
        hr_blame_feature(reader->error, reader->spec);
        hr_error_append(reader->error,
                        "holds a null as its item %" PRIu32 ", where '%s' needs a string of values",
                        i, reader->spec->text);
        return false;
    }
    return true;
}

/* Make the items of nested lists, or of their next step. */
static enum hr_step_outcome open_nested(struct hr_cell_reader *reader)
{
    const struct hr_spec *spec = reader->spec;
    const struct hr_nested *nested = reader->cell->field.nested;
    uint32_t first = 0, end = nested->count;
    if (spec->is_list) {
        if (reader->step == nested->steps)
            return HR_STEP_NONE_LEFT;
        first = hr_nested_step_start(nested, reader->step);
        end = hr_nested_step_start(nested, reader->step + 1);
    }
    if (spec->is_raw && !check_raw_has_no_null(reader, first, end))
        return HR_STEP_BAD;
    const uint8_t *start = nested->items; /* It may be NULL if there is no item. */
    if (first)
        start += first * hr_type_size(nested->type);
    enum hr_step_outcome outcome = open_array(reader, nested->type, start, end - first);
    reader->items.is_null = spec->is_raw ? NULL : nested->is_null;
    reader->items.next = first;
    return outcome;
}

static enum hr_step_outcome open_default(struct hr_cell_reader *reader)
{
    const struct hr_spec *spec = reader->spec;
    const struct hr_default *fallback = &spec->fallback;
    uint64_t steps = fallback->items ? fallback->steps : !spec->is_list;
    if (reader->step == steps)
        return HR_STEP_NONE_LEFT;
    reader->items =
        (struct hr_items){.type = spec->type, .is_default = true, .repeats = fallback->repeats};
    if (fallback->items) {
        reader->items.count = spec->outer * fallback->length * spec->inner;
        size_t size = reader->items.count * hr_type_size(spec->type);
        size_t start = fallback->repeats ? 0 : reader->step * size;
        reader->items.ready = (struct hr_bytes){fallback->items + start, size};
    }
    return HR_STEP_FOUND;
}

enum hr_step_outcome hr_cell_reader_open(struct hr_cell_reader *reader)
{
    const struct hr_spec *spec = reader->spec;
    const struct hr_field *field = &reader->cell->field;
    if (field->form == HR_FIELD_ABSENT)
        return open_default(reader);
    bool is_one_step =
        !spec->is_list || field->form == HR_FIELD_RUN || field->form == HR_FIELD_NUMBER;
    if (is_one_step && reader->step)
        return HR_STEP_NONE_LEFT;
    if (field->form == HR_FIELD_RUN) {
        reader->items = (struct hr_items){.count = reader->cell->run_count,
                                          .type = type_of_run(spec, field->kind),
                                          .has_run = true,
                                          .run = field->bytes};
        return HR_STEP_FOUND;
    }
    if (field->form == HR_FIELD_NESTED)
        return open_nested(reader);
    if (field->form == HR_FIELD_TENSOR)
        return open_tensor(reader);
    if (field->form == HR_FIELD_ARRAY || field->form == HR_FIELD_NUMBER)
        return open_numbers(reader);
    if (spec->is_list ? hr_steps_next(&reader->steps, &reader->values)
                      : hr_entry_values(field->bytes, &reader->values))
        return open_values(reader) ? HR_STEP_FOUND : HR_STEP_BAD;
    if (spec->is_list && !reader->steps.malformed)
        return HR_STEP_NONE_LEFT;
    hr_blame_encoding(reader->error, spec);
    return HR_STEP_BAD;
}

static enum hr_step_outcome blame_count(const struct hr_cell_reader *reader, uint64_t unit)
{
    const struct hr_spec *spec = reader->spec;
    bool varies = spec->length_axis != HR_NO_AXIS;
    uint64_t count = reader->items.count;
    blame_step(reader);
    hr_error_append(reader->error, "holds %" PRIu64 " value%s, but '%s' asks for %s%" PRIu64, count,
                    hr_plural(count), spec->text, varies ? "a multiple of " : "", unit);
    if (!varies && !count && !spec->is_list)
        hr_error_append(reader->error,
                        "; add empty_is_missing and a default to fill such rows, and "
                        "present=COLUMN to mark them");
    else if (!varies && !spec->value_decoder)
        hr_error_append(reader->error, "; if the length varies, %suse the shape %s",
                        spec->is_key_major ? "add ragged and "
                        : spec->is_stacked ? "drop stack and "
                                           : "",
                        spec->is_list ? "[-1,-1]" : "[-1]");
    return HR_STEP_BAD;
}

enum hr_step_outcome hr_cell_reader_next(struct hr_cell_reader *reader)
{
    enum hr_step_outcome outcome = hr_cell_reader_open(reader);
    if (outcome != HR_STEP_FOUND)
        return outcome;
    uint64_t unit = reader->spec->outer * reader->spec->inner;
    uint64_t count = reader->items.count;
    if (reader->spec->length_axis == HR_NO_AXIS)
        reader->length = 1;
    else
        reader->length = unit == 1 ? count : count / unit;
    if (reader->length * unit != count)
        return blame_count(reader, unit);
    reader->step++;
    return HR_STEP_FOUND;
}
