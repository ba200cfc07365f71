#include "ops/cell.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/pad.h"

/* Goes through the steps of a cell; a feature that is no list has one. */
struct walk {
    struct hr_decoder *decoder;
    const struct hr_spec *spec;
    const struct hr_cell *cell;
    struct hr_error *error;
    struct hr_steps steps;
    uint64_t step;

    struct hr_values values;
    struct hr_items items;
    uint64_t length; /* Of this step, before truncation. */
};

enum outcome { STEP, NO_MORE, BAD };

static void start_walk(struct walk *walk, struct hr_decoder *decoder, const struct hr_spec *spec,
                       const struct hr_cell *cell, struct hr_error *error)
{
    walk->decoder = decoder;
    walk->spec = spec;
    walk->cell = cell;
    walk->error = error;
    walk->step = 0;
    if (spec->is_list)
        walk->steps = hr_steps_start(cell->field.bytes);
}

static void blame_step(const struct walk *walk)
{
    hr_blame_feature(walk->error, walk->spec);
    if (walk->spec->is_list)
        hr_error_append(walk->error, "in step %" PRIu64 " ", walk->step);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static bool check_kind(const struct walk *walk, enum hr_kind kind)
{
    const struct hr_spec *spec = walk->spec;
    if (kind == spec->kind || kind == HR_KIND_NONE)
        return true;
    blame_step(walk);
    hr_error_append(walk->error, "holds %s values, but '%s' asks for %s", hr_kind_name(kind),
                    spec->text, hr_kind_name(spec->kind));
    if (kind == HR_KIND_BYTES)
        hr_error_append(walk->error, "; if the bytes are an array of numbers, add raw=TYPE");
    return false;
}

static bool count_raw(const struct walk *walk, struct hr_bytes string, uint64_t *count)
{
    size_t item_size = hr_type_size(walk->spec->stored_type);
    *count += string.size / item_size;
    if (string.size % item_size == 0)
        return true;
    blame_step(walk);
    hr_error_append(walk->error, "holds %zu byte%s, which is no whole number of %s values",
                    string.size, plural(string.size), hr_type_name(walk->spec->stored_type));
    return false;
}

static bool count_run(const struct walk *walk, const struct hr_field *field, uint64_t *count)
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
static bool open_values(struct walk *walk)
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

static enum outcome open_default(struct walk *walk)
{
    const struct hr_spec *spec = walk->spec;
    const struct hr_default *fallback = &spec->fallback;
    uint64_t steps = fallback->items ? fallback->steps : !spec->is_list;
    if (walk->step == steps)
        return NO_MORE;
    walk->items = (struct hr_items){.type = spec->type, .repeats = fallback->repeats};
    if (fallback->items) {
        walk->items.count = spec->outer * fallback->length * spec->inner;
        size_t size = walk->items.count * hr_type_size(spec->type);
        size_t start = fallback->repeats ? 0 : walk->step * size;
        walk->items.ready = (struct hr_bytes){fallback->items + start, size};
    }
    return STEP;
}

static enum outcome open_step(struct walk *walk)
{
    const struct hr_spec *spec = walk->spec;
    const struct hr_field *field = &walk->cell->field;
    if (field->form == HR_FIELD_ABSENT)
        return open_default(walk);
    if (!spec->is_list && walk->step)
        return NO_MORE;
    if (field->form == HR_FIELD_RUN) {
        walk->items = (struct hr_items){.count = walk->cell->run_count,
                                        .type = spec->stored_type,
                                        .has_run = true,
                                        .run = field->bytes};
        return STEP;
    }
    if (spec->is_list ? hr_steps_next(&walk->steps, &walk->values)
                      : hr_entry_values(field->bytes, &walk->values))
        return open_values(walk) ? STEP : BAD;
    if (spec->is_list && !walk->steps.malformed)
        return NO_MORE;
    hr_blame_encoding(walk->error, spec);
    return BAD;
}

static enum outcome blame_count(const struct walk *walk, uint64_t unit)
{
    const struct hr_spec *spec = walk->spec;
    bool varies = spec->length_axis != HR_NO_AXIS;
    uint64_t count = walk->items.count;
    blame_step(walk);
    hr_error_append(walk->error, "holds %" PRIu64 " value%s, but '%s' asks for %s%" PRIu64, count,
                    plural(count), spec->text, varies ? "a multiple of " : "", unit);
    if (!varies && !count && !spec->is_list)
        hr_error_append(walk->error, "; add empty_is_missing and a default to fill such rows");
    else if (!varies)
        hr_error_append(walk->error, "; if the length varies, use the shape %s",
                        spec->is_list ? "[-1,-1]" : "[-1]");
    return BAD;
}

/* Open the next step and work out its length. */
static enum outcome next_step(struct walk *walk)
{
    enum outcome outcome = open_step(walk);
    if (outcome != STEP)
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
    return STEP;
}

static uint64_t kept_length(const struct walk *walk)
{
    const struct hr_spec *spec = walk->spec;
    bool cut = spec->truncate && spec->steps_axis == HR_NO_AXIS;
    return cut ? hr_min(walk->length, spec->truncate) : walk->length;
}

static bool skip_cut_items(struct walk *walk)
{
    uint64_t cut = (walk->length - kept_length(walk)) * walk->spec->inner;
    return !cut || hr_items_skip(walk->decoder, walk->spec, &walk->items, cut, walk->error);
}

static bool next_string(struct walk *walk, struct hr_bytes *string)
{
    return hr_items_read(walk->decoder, walk->spec, &walk->items, 1, (uint8_t *)string,
                         walk->error);
}

static bool measure_strings(struct walk *walk, uint64_t *bytes)
{
    for (uint64_t part = 0; part < walk->spec->outer && walk->length; part++) {
        for (uint64_t left = kept_length(walk) * walk->spec->inner; left; left--) {
            struct hr_bytes string;
            if (!next_string(walk, &string))
                return false;
            *bytes += string.size;
        }
        if (!skip_cut_items(walk))
            return false;
    }
    return true;
}

/* Check the field's outside, and make the cell absent if it counts as missing. */
static bool settle_presence(struct walk *walk, struct hr_cell *cell)
{
    const struct hr_spec *spec = walk->spec;
    bool empty = false;
    if (cell->field.form == HR_FIELD_RUN) {
        if (!count_run(walk, &cell->field, &cell->run_count))
            return false;
        empty = !cell->run_count;
    } else if (cell->field.form == HR_FIELD_ENTRY && spec->is_list) {
        struct hr_steps steps = walk->steps;
        empty = spec->empty_is_missing && !hr_steps_next(&steps, &walk->values) && !steps.malformed;
    } else if (cell->field.form == HR_FIELD_ENTRY) {
        if (open_step(walk) == BAD)
            return false;
        empty = !walk->items.count;
        if (walk->values.kind == HR_KIND_NONE)
            cell->field.form = HR_FIELD_ABSENT;
    }
    if (empty && spec->empty_is_missing)
        cell->field.form = HR_FIELD_ABSENT;
    return true;
}

static bool may_be_absent(const struct hr_spec *spec)
{
    return spec->fallback.items || (spec->is_list ? spec->wholly_varies : hr_spec_varies(spec));
}

static bool blame_absence(const struct walk *walk, const struct hr_field *field)
{
    const struct hr_spec *spec = walk->spec;
    hr_blame_feature(walk->error, spec);
    if (field->form != HR_FIELD_MISPLACED)
        hr_error_append(walk->error, "%s, and '%s' has no default",
                        field->form == HR_FIELD_ABSENT ? "is missing" : "has no value", spec->text);
    else if (spec->is_list)
        hr_error_append(walk->error, "is not a feature list; drop 'list' from '%s'", spec->text);
    else
        hr_error_append(walk->error,
                        "is a SequenceExample's feature list; add 'list' to '%s', and a first "
                        "dimension of -1 for its steps",
                        spec->text);
    return false;
}

static bool check_extent(const struct walk *walk, const struct hr_cell *cell)
{
    const struct hr_spec *spec = walk->spec;
    bool steps_vary = spec->steps_axis != HR_NO_AXIS;
    uint64_t length = steps_vary ? cell->steps : cell->length_max;
    if (!steps_vary && cell->steps != spec->steps) {
        hr_blame_feature(walk->error, spec);
        hr_error_append(walk->error,
                        "has %" PRIu64 " step%s, but '%s' asks for %" PRIu64
                        "; if that varies, make the first dimension -1",
                        cell->steps, plural(cell->steps), spec->text, spec->steps);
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

bool hr_cell_measure(struct hr_decoder *decoder, const struct hr_spec *spec,
                     const struct hr_field *field, struct hr_cell *cell, struct hr_error *error)
{
    *cell = (struct hr_cell){.field = *field};
    struct walk walk;
    start_walk(&walk, decoder, spec, cell, error);
    if (!settle_presence(&walk, cell))
        return false;
    if (field->form == HR_FIELD_MISPLACED ||
        (cell->field.form == HR_FIELD_ABSENT && !may_be_absent(spec)))
        return blame_absence(&walk, field);

    uint64_t steps_max = spec->truncate && spec->steps_axis == 0 ? spec->truncate : UINT64_MAX;
    enum outcome outcome;
    while ((outcome = next_step(&walk)) == STEP) {
        if (cell->steps == steps_max)
            continue;
        cell->steps++;
        cell->length_max = hr_max(cell->length_max, kept_length(&walk));
        cell->length_total += kept_length(&walk);
        if (spec->ragged && spec->type == HR_BYTES && !measure_strings(&walk, &cell->string_bytes))
            return false;
    }
    return outcome == NO_MORE && check_extent(&walk, cell);
}

static void add_offset(int64_t **offsets, uint64_t size)
{
    if (*offsets) {
        (*offsets)[1] = (*offsets)[0] + (int64_t)size;
        ++*offsets;
    }
}

static void mark(struct hr_sink *sink, uint64_t count, bool real)
{
    if (sink->mask) {
        memset(sink->mask, real, count);
        sink->mask += count;
    }
}

/* A place is inner items, and one item of the mask. */
static void pad(const struct hr_spec *spec, struct hr_sink *sink, uint64_t places)
{
    if (!places)
        return;
    size_t item_size = hr_type_size(spec->type);
    hr_pad_fill(sink->values, places * spec->inner, spec->pad, item_size);
    sink->values += places * spec->inner * item_size;
    mark(sink, places, false);
}

static bool write_items(struct walk *walk, struct hr_sink *sink, uint64_t count)
{
    if (!sink->string_offsets) {
        uint8_t *out = sink->values;
        if (out)
            sink->values += count * hr_type_size(walk->spec->type);
        return hr_items_read(walk->decoder, walk->spec, &walk->items, count, out, walk->error);
    }
    for (; count; count--) {
        struct hr_bytes string;
        if (!next_string(walk, &string))
            return false;
        sink->values = mempcpy(sink->values, string.data, string.size);
        add_offset(&sink->string_offsets, string.size);
    }
    return true;
}

static bool write_step(struct walk *walk, struct hr_sink *sink)
{
    const struct hr_spec *spec = walk->spec;
    uint64_t length = kept_length(walk);
    uint64_t padding = hr_max(sink->padded_length, length) - length;
    if (sink->lengths && spec->steps_axis == HR_NO_AXIS)
        *sink->lengths++ = (int64_t)length;
    if (!length && !padding && !sink->length_offsets)
        return true;
    for (uint64_t part = 0; part < spec->outer; part++) {
        add_offset(&sink->length_offsets, length);
        pad(spec, sink, spec->pad_left ? padding : 0);
        if (!write_items(walk, sink, length * spec->inner) || !skip_cut_items(walk))
            return false;
        mark(sink, length, true);
        pad(spec, sink, spec->pad_left ? 0 : padding);
    }
    return true;
}

bool hr_cell_write(struct hr_decoder *decoder, const struct hr_spec *spec,
                   const struct hr_cell *cell, struct hr_sink *sink, struct hr_error *error)
{
    struct walk walk;
    start_walk(&walk, decoder, spec, cell, error);
    uint64_t padding = hr_max(sink->padded_steps, cell->steps) - cell->steps;
    padding *= spec->outer * sink->padded_length;
    if (sink->lengths && spec->steps_axis != HR_NO_AXIS)
        *sink->lengths++ = (int64_t)cell->steps;
    add_offset(&sink->step_offsets, cell->steps);
    pad(spec, sink, spec->pad_left ? padding : 0);
    while (walk.step < cell->steps) {
        if (next_step(&walk) != STEP || !write_step(&walk, sink))
            return false;
    }
    pad(spec, sink, spec->pad_left ? 0 : padding);
    return true;
}

struct hr_sink hr_sink_open(const struct hr_spec *spec, const struct hr_column *columns)
{
    const struct hr_column *column = columns++;
    struct hr_sink sink = {.values = column->values.data};
    if (spec->names[HR_ROLE_LENGTHS])
        sink.lengths = columns++->values.data;
    if (spec->names[HR_ROLE_MASK])
        sink.mask = columns->values.data;
    if (!spec->ragged) {
        const int64_t *shape = column->values.shape + 1;
        sink.padded_steps = spec->steps_axis == HR_NO_AXIS ? 0 : (uint64_t)shape[spec->steps_axis];
        sink.padded_length =
            spec->length_axis == HR_NO_AXIS ? 1 : (uint64_t)shape[spec->length_axis];
    }
    for (int level = 0; level < (int)column->ragged_rank; level++) {
        int64_t *offsets = column->offsets[level].data;
        offsets[0] = 0;
        if (level == (int)spec->rank) {
            sink.string_offsets = offsets;
        } else if (level == spec->steps_axis) {
            sink.step_offsets = offsets;
        } else if (level == spec->length_axis) {
            sink.length_offsets = offsets;
        } else {
            for (int64_t part = 1; part < column->offsets[level].shape[0]; part++)
                offsets[part] = part * spec->shape[level];
        }
    }
    return sink;
}
