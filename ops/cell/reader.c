#include "ops/cell/reader.h"

#include <inttypes.h>

#include "base/error.h"

static void blame_step(const struct hr_cell_walk *walk)
{
    hr_blame_feature(walk->error, walk->spec);
    if (walk->spec->is_list)
        hr_error_append(walk->error, "in step %" PRIu64 " ", walk->step);
}

static bool check_kind(const struct hr_cell_walk *walk, enum hr_kind kind)
{
    const struct hr_spec *spec = walk->spec;
    if (kind == spec->kind || kind == HR_KIND_NONE)
        return true;
    blame_step(walk);
    const struct hr_field *field = &walk->cell->field;
    enum hr_type type = field->form == HR_FIELD_TENSOR  ? field->tensor->type
                        : field->form == HR_FIELD_ARRAY ? field->array.type
                                                        : hr_kind_type(kind);
    hr_error_append(walk->error, "holds %s values, but '%s' asks for %s", hr_type_name(type),
                    spec->text, hr_kind_name(spec->kind));
    if (kind == HR_KIND_BYTES)
        hr_error_append(walk->error,
                        "; if the bytes are an array of numbers, add raw=TYPE, and if "
                        "they name a category, hash=N%s",
                        spec->kind == HR_KIND_FLOAT ? " to an integer type" : "");
    return false;
}

static bool count_raw(const struct hr_cell_walk *walk, struct hr_bytes string, uint64_t *count)
{
    size_t item_size = hr_type_size(walk->spec->stored_type);
    *count += string.size / item_size;
    if (string.size % item_size == 0)
        return true;
    blame_step(walk);
    hr_error_append(walk->error, "holds %zu byte%s, which is no whole number of %s values",
                    string.size, hr_plural(string.size), hr_type_name(walk->spec->stored_type));
    return false;
}

bool hr_cell_walk_count_run(const struct hr_cell_walk *walk, const struct hr_field *field,
                            uint64_t *count)
{
    *count = 0;
    if (!check_kind(walk, field->kind))
        return false;
    if (walk->spec->is_raw)
        return count_raw(walk, field->bytes, count);
    if (field->kind == HR_KIND_INT64)
        *count = walk->decoder->varints->count(field->bytes.data, field->bytes.size);
    else
        *count = field->kind == HR_KIND_FLOAT ? field->bytes.size / sizeof(float) : 1;
    return true;
}

/* Make the items of walk->values. */
static bool open_values(struct hr_cell_walk *walk)
{
    if (!check_kind(walk, walk->values.kind))
        return false;
    walk->items = (struct hr_items){.type = walk->spec->stored_type, .later = &walk->values};
    if (!walk->spec->is_raw) {
        walk->items.count = walk->values.count;
        return true;
    }
    struct hr_values strings = walk->values;
    for (struct hr_bytes string; hr_values_next_run(&strings, &string);) {
        if (!count_raw(walk, string, &walk->items.count))
            return false;
    }
    return true;
}

/* Make the items of a decoder's tensor, or of its next step. */
static enum hr_walked open_tensor(struct hr_cell_walk *walk)
{
    const struct hr_spec *spec = walk->spec;
    const struct hr_tensor *tensor = walk->cell->field.tensor;
    if (spec->is_list && walk->step == (uint64_t)tensor->shape[0])
        return HR_WALKED_ALL;
    walk->values.kind = walk->cell->field.kind;
    if (!check_kind(walk, walk->values.kind))
        return HR_WALKED_BAD;
    uint64_t size = hr_tensor_bytes_from(tensor, spec->is_list);
    uint64_t count = size / hr_type_size(tensor->type);
    const void *start = (const uint8_t *)tensor->data + walk->step * size;
    if (!spec->is_raw) {
        walk->items =
            (struct hr_items){.count = count, .type = tensor->type, .ready = {start, size}};
        return HR_WALKED_STEP;
    }
    walk->items = (struct hr_items){.type = spec->stored_type, .strings = start};
    for (uint64_t i = 0; i < count; i++) {
        if (!count_raw(walk, walk->items.strings[i], &walk->items.count))
            return HR_WALKED_BAD;
    }
    return HR_WALKED_STEP;
}

/* Make the items of an array's next step, or of a lone number. */
static enum hr_walked open_numbers(struct hr_cell_walk *walk)
{
    const struct hr_field *field = &walk->cell->field;
    struct hr_bytes items = {(const uint8_t *)&field->integer, sizeof field->integer};
    enum hr_type type = field->kind == HR_KIND_FLOAT ? HR_FLOAT64 : HR_INT64;
    if (field->form == HR_FIELD_ARRAY) {
        if (walk->step == field->array.steps)
            return HR_WALKED_ALL;
        items.size = field->bytes.size / field->array.steps;
        items.data = field->bytes.data + walk->step * items.size;
        type = field->array.type;
    }
    walk->values.kind = field->kind;
    walk->items =
        (struct hr_items){.count = items.size / hr_type_size(type), .type = type, .ready = items};
    return check_kind(walk, field->kind) ? HR_WALKED_STEP : HR_WALKED_BAD;
}

static enum hr_walked open_default(struct hr_cell_walk *walk)
{
    const struct hr_spec *spec = walk->spec;
    const struct hr_default *fallback = &spec->fallback;
    uint64_t steps = fallback->items ? fallback->steps : !spec->is_list;
    if (walk->step == steps)
        return HR_WALKED_ALL;
    walk->items = (struct hr_items){.type = spec->type, .repeats = fallback->repeats};
    if (fallback->items) {
        walk->items.count = spec->outer * fallback->length * spec->inner;
        size_t size = walk->items.count * hr_type_size(spec->type);
        size_t start = fallback->repeats ? 0 : walk->step * size;
        walk->items.ready = (struct hr_bytes){fallback->items + start, size};
    }
    return HR_WALKED_STEP;
}

enum hr_walked hr_cell_walk_open(struct hr_cell_walk *walk)
{
    const struct hr_spec *spec = walk->spec;
    const struct hr_field *field = &walk->cell->field;
    if (field->form == HR_FIELD_ABSENT)
        return open_default(walk);
    if (!spec->is_list && walk->step)
        return HR_WALKED_ALL;
    if (field->form == HR_FIELD_RUN) {
        walk->items = (struct hr_items){.count = walk->cell->run_count,
                                        .type = spec->stored_type,
                                        .has_run = true,
                                        .run = field->bytes};
        return HR_WALKED_STEP;
    }
    if (field->form == HR_FIELD_TENSOR)
        return open_tensor(walk);
    if (field->form == HR_FIELD_ARRAY || field->form == HR_FIELD_NUMBER)
        return open_numbers(walk);
    if (spec->is_list ? hr_steps_next(&walk->steps, &walk->values)
                      : hr_entry_values(field->bytes, &walk->values))
        return open_values(walk) ? HR_WALKED_STEP : HR_WALKED_BAD;
    if (spec->is_list && !walk->steps.malformed)
        return HR_WALKED_ALL;
    hr_blame_encoding(walk->error, spec);
    return HR_WALKED_BAD;
}

static enum hr_walked blame_count(const struct hr_cell_walk *walk, uint64_t unit)
{
    const struct hr_spec *spec = walk->spec;
    bool varies = spec->length_axis != HR_NO_AXIS;
    uint64_t count = walk->items.count;
    blame_step(walk);
    hr_error_append(walk->error, "holds %" PRIu64 " value%s, but '%s' asks for %s%" PRIu64, count,
                    hr_plural(count), spec->text, varies ? "a multiple of " : "", unit);
    if (!varies && !count && !spec->is_list)
        hr_error_append(walk->error, "; add empty_is_missing and a default to fill such rows, and "
                                     "present=COLUMN to mark them");
    else if (!varies && !spec->image)
        hr_error_append(walk->error, "; if the length varies, %suse the shape %s",
                        spec->is_stacked ? "drop stack and " : "",
                        spec->is_list ? "[-1,-1]" : "[-1]");
    return HR_WALKED_BAD;
}

enum hr_walked hr_cell_walk_next(struct hr_cell_walk *walk)
{
    enum hr_walked outcome = hr_cell_walk_open(walk);
    if (outcome != HR_WALKED_STEP)
        return outcome;
    uint64_t unit = walk->spec->outer * walk->spec->inner;
    uint64_t count = walk->items.count;
    if (walk->spec->length_axis == HR_NO_AXIS)
        walk->length = 1;
    else
        walk->length = unit == 1 ? count : count / unit;
    if (walk->length * unit != count)
        return blame_count(walk, unit);
    walk->step++;
    return HR_WALKED_STEP;
}
