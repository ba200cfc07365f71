#include "ops/cell/cell.h"

#include <inttypes.h>

#include "base/error.h"
#include "ops/cell/nesting.h"
#include "ops/cell/reader.h"

static bool measure_strings(struct hr_cell_reader *reader, uint64_t *bytes)
{
    for (uint64_t part = 0; part < reader->spec->outer && reader->length; part++) {
        for (uint64_t left = hr_cell_reader_kept_length(reader) * reader->spec->inner; left;
             left--) {
            struct hr_bytes string;
            if (!hr_cell_reader_string(reader, &string))
                return false;
            *bytes += string.size;
        }
        if (!hr_cell_reader_skip_cut(reader))
            return false;
    }
    return true;
}

/* Check what can be checked without reading values, and make the cell absent if it is missing. */
static bool settle_presence(struct hr_cell_reader *reader, struct hr_cell *cell)
{
    const struct hr_spec *spec = reader->spec;
    bool empty = false;
    if (cell->field.form == HR_FIELD_RUN) {
        if (!hr_cell_reader_count_run(reader, &cell->field, &cell->run_count))
            return false;
        empty = !cell->run_count;
    } else if (cell->field.form == HR_FIELD_ENTRY && spec->is_list) {
        struct hr_steps steps = reader->steps;
        empty =
            spec->empty_is_missing && !hr_steps_next(&steps, &reader->values) && !steps.malformed;
    } else if (cell->field.form == HR_FIELD_TENSOR && spec->is_list) {
        empty = !cell->field.tensor->shape[0];
    } else if (cell->field.form == HR_FIELD_ENTRY || cell->field.form == HR_FIELD_TENSOR) {
        if (hr_cell_reader_open(reader) == HR_STEP_BAD)
            return false;
        empty = !reader->items.count;
        if (reader->values.kind == HR_KIND_NONE)
            cell->field.form = HR_FIELD_ABSENT;
    } else if (cell->field.form == HR_FIELD_ARRAY) {
        empty = spec->is_list ? !cell->field.array.steps : !cell->field.bytes.size;
    } else if (cell->field.form == HR_FIELD_NESTED) {
        const struct hr_nested *nested = cell->field.nested;
        empty = spec->is_list ? !nested->steps : !nested->count;
        if (!(empty && spec->empty_is_missing) && !hr_nesting_check(spec, nested, reader->error))
            return false;
        /* A value decoder's default is an item of what it makes, and no string. */
        if (spec->value_decoder && nested->count == 1 && nested->is_null && nested->is_null[0])
            cell->field.form = HR_FIELD_ABSENT;
    } else if (cell->field.form == HR_FIELD_UNREADABLE) {
        hr_blame_feature(reader->error, spec);
        cell->field.explain(cell->field.bytes, spec, reader->error);
        return false;
    }
    if (empty && spec->empty_is_missing)
        cell->field.form = HR_FIELD_ABSENT;
    return true;
}

static bool blame_absence(const struct hr_cell_reader *reader, enum hr_field_form found)
{
    const struct hr_spec *spec = reader->spec;
    hr_blame_feature(reader->error, spec);
    if (found != HR_FIELD_MISPLACED)
        hr_error_append(reader->error, "%s, and '%s' has no default",
                        found == HR_FIELD_ABSENT ? "is missing" : "has no value", spec->text);
    else if (spec->is_list)
        hr_error_append(reader->error, "is not a feature list; drop 'list' from '%s'%s", spec->text,
                        spec->steps_axis != HR_NO_AXIS && spec->length_axis != HR_NO_AXIS
                            ? ", and the -1 of its steps"
                            : "");
    else
        hr_error_append(reader->error,
                        "is a SequenceExample's feature list; add 'list' to '%s', and a first "
                        "dimension of -1 for its steps",
                        spec->text);
    return false;
}

static bool check_extent(const struct hr_cell_reader *reader, const struct hr_cell *cell)
{
    const struct hr_spec *spec = reader->spec;
    bool steps_vary = spec->steps_axis != HR_NO_AXIS;
    uint64_t length = hr_cell_first_length(spec, cell);
    if (!steps_vary && cell->steps != spec->steps) {
        hr_blame_feature(reader->error, spec);
        hr_error_append(reader->error,
                        "has %" PRIu64 " step%s, but '%s' asks for %" PRIu64
                        "; if that varies, make the first dimension -1",
                        cell->steps, hr_plural(cell->steps), spec->text, spec->steps);
        return false;
    }
    if (spec->pad_to && length > spec->pad_to) {
        hr_blame_feature(reader->error, spec);
        hr_error_append(reader->error,
                        "has length %" PRIu64 ", but '%s' pads to %" PRIu64
                        "; raise pad_to, or add truncate=%" PRIu64,
                        length, spec->text, spec->pad_to, spec->pad_to);
        return false;
    }
    return true;
}

bool hr_cell_measure_any(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                         struct hr_cell *cell, struct hr_error *error)
{
    enum hr_field_form found = cell->field.form;
    cell->run_count = cell->steps = cell->length_max = cell->length_total = cell->string_bytes = 0;
    cell->truncated = 0;
    struct hr_cell_reader reader;
    hr_cell_reader_start(&reader, scratch, spec, cell, error);
    if (!settle_presence(&reader, cell))
        return false;
    if (found == HR_FIELD_MISPLACED ||
        (cell->field.form == HR_FIELD_ABSENT && !hr_spec_may_be_absent(spec)))
        return blame_absence(&reader, found);

    uint64_t steps_max = spec->truncate && spec->steps_axis == 0 ? spec->truncate : UINT64_MAX;
    enum hr_step_outcome outcome;
    while ((outcome = hr_cell_reader_next(&reader)) == HR_STEP_FOUND) {
        if (cell->steps == steps_max) {
            cell->truncated++;
            continue;
        }
        cell->truncated += reader.length - hr_cell_reader_kept_length(&reader);
        cell->steps++;
        cell->length_max = hr_max(cell->length_max, hr_cell_reader_kept_length(&reader));
        cell->length_total += hr_cell_reader_kept_length(&reader);
        if (spec->ragged && spec->type == HR_BYTES &&
            !measure_strings(&reader, &cell->string_bytes))
            return false;
    }
    return outcome == HR_STEP_NONE_LEFT && check_extent(&reader, cell);
}
