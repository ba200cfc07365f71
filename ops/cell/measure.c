#include "ops/cell/cell.h"

#include <inttypes.h>

#include "base/error.h"
#include "ops/cell/reader.h"
#include "ops/fields/blob.h"

static bool measure_strings(struct hr_cell_walk *walk, uint64_t *bytes)
{
    for (uint64_t part = 0; part < walk->spec->outer && walk->length; part++) {
        for (uint64_t left = hr_cell_walk_kept_length(walk) * walk->spec->inner; left; left--) {
            struct hr_bytes string;
            if (!hr_cell_walk_string(walk, &string))
                return false;
            *bytes += string.size;
        }
        if (!hr_cell_walk_skip_cut(walk))
            return false;
    }
    return true;
}

/* Check the field's outside, and make the cell absent if it counts as missing. */
static bool settle_presence(struct hr_cell_walk *walk, struct hr_cell *cell)
{
    const struct hr_spec *spec = walk->spec;
    bool empty = false;
    if (cell->field.form == HR_FIELD_RUN) {
        if (!hr_cell_walk_count_run(walk, &cell->field, &cell->run_count))
            return false;
        empty = !cell->run_count;
    } else if (cell->field.form == HR_FIELD_ENTRY && spec->is_list) {
        struct hr_steps steps = walk->steps;
        empty = spec->empty_is_missing && !hr_steps_next(&steps, &walk->values) && !steps.malformed;
    } else if (cell->field.form == HR_FIELD_TENSOR && spec->is_list) {
        empty = !cell->field.tensor->shape[0];
    } else if (cell->field.form == HR_FIELD_ENTRY || cell->field.form == HR_FIELD_TENSOR) {
        if (hr_cell_walk_open(walk) == HR_WALKED_BAD)
            return false;
        empty = !walk->items.count;
        if (walk->values.kind == HR_KIND_NONE)
            cell->field.form = HR_FIELD_ABSENT;
    } else if (cell->field.form == HR_FIELD_ARRAY) {
        empty = spec->is_list ? !cell->field.array.steps : !cell->field.bytes.size;
    } else if (cell->field.form == HR_FIELD_UNREADABLE) {
        hr_blame_feature(walk->error, spec);
        hr_span_explain(cell->field.bytes, spec, walk->error);
        return false;
    } else if (cell->field.form == HR_FIELD_NOT_TOKENS) {
        hr_blame_feature(walk->error, spec);
        hr_error_append(walk->error,
                        "is missing: a token file has one feature, \"tokens\" unless token_feature "
                        "renames it; set token_feature=%s to read the tokens, or give '%s' a "
                        "default and present=COLUMN",
                        (const char *)spec->key.data, spec->text);
        return false;
    }
    if (empty && spec->empty_is_missing)
        cell->field.form = HR_FIELD_ABSENT;
    return true;
}

static bool blame_absence(const struct hr_cell_walk *walk, const struct hr_field *field)
{
    const struct hr_spec *spec = walk->spec;
    hr_blame_feature(walk->error, spec);
    if (field->form != HR_FIELD_MISPLACED)
        hr_error_append(walk->error, "%s, and '%s' has no default",
                        field->form == HR_FIELD_ABSENT ? "is missing" : "has no value", spec->text);
    else if (spec->is_list)
        hr_error_append(walk->error, "is not a feature list; drop 'list' from '%s'%s", spec->text,
                        spec->steps_axis != HR_NO_AXIS && spec->length_axis != HR_NO_AXIS
                            ? ", and the -1 of its steps"
                            : "");
    else
        hr_error_append(walk->error,
                        "is a SequenceExample's feature list; add 'list' to '%s', and a first "
                        "dimension of -1 for its steps",
                        spec->text);
    return false;
}

static bool check_extent(const struct hr_cell_walk *walk, const struct hr_cell *cell)
{
    const struct hr_spec *spec = walk->spec;
    bool steps_vary = spec->steps_axis != HR_NO_AXIS;
    uint64_t length = hr_cell_first_length(spec, cell);
    if (!steps_vary && cell->steps != spec->steps) {
        hr_blame_feature(walk->error, spec);
        hr_error_append(walk->error,
                        "has %" PRIu64 " step%s, but '%s' asks for %" PRIu64
                        "; if that varies, make the first dimension -1",
                        cell->steps, hr_plural(cell->steps), spec->text, spec->steps);
        return false;
    }
    if (spec->pad_to && length > spec->pad_to) {
        hr_blame_feature(walk->error, spec);
        hr_error_append(walk->error,
                        "has length %" PRIu64 ", but '%s' pads to %" PRIu64
                        "; raise pad_to, or add truncate=%" PRIu64,
                        length, spec->text, spec->pad_to, spec->pad_to);
        return false;
    }
    return true;
}

bool hr_cell_measure(struct hr_item_decoder *decoder, const struct hr_spec *spec,
                     const struct hr_field *field, struct hr_cell *cell, struct hr_error *error)
{
    if (hr_is_integer_run(spec, field) && field->bytes.size > 0) {
        uint64_t count = decoder->varints->count(field->bytes.data, field->bytes.size);
        uint64_t length = spec->truncate ? hr_min(count, spec->truncate) : count;
        *cell = (struct hr_cell){*field, count, 1, length, length, 0};
        if (!spec->pad_to || length <= spec->pad_to)
            return true;
    }
    *cell = (struct hr_cell){.field = *field};
    struct hr_cell_walk walk;
    hr_cell_walk_start(&walk, decoder, spec, cell, error);
    if (!settle_presence(&walk, cell))
        return false;
    if (field->form == HR_FIELD_MISPLACED ||
        (cell->field.form == HR_FIELD_ABSENT && !hr_spec_may_be_absent(spec)))
        return blame_absence(&walk, field);

    uint64_t steps_max = spec->truncate && spec->steps_axis == 0 ? spec->truncate : UINT64_MAX;
    enum hr_walked outcome;
    while ((outcome = hr_cell_walk_next(&walk)) == HR_WALKED_STEP) {
        if (cell->steps == steps_max)
            continue;
        cell->steps++;
        cell->length_max = hr_max(cell->length_max, hr_cell_walk_kept_length(&walk));
        cell->length_total += hr_cell_walk_kept_length(&walk);
        if (spec->ragged && spec->type == HR_BYTES && !measure_strings(&walk, &cell->string_bytes))
            return false;
    }
    return outcome == HR_WALKED_ALL && check_extent(&walk, cell);
}
