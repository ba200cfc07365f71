/* Decoded rows whose sides vary, such as images at their own size: their padding and offsets. */
#include <inttypes.h>

#include "ops/build/build.h"
#include "ops/spec/value_decoder.h"
#include "ops/tensor/pad.h"

struct hr_sink hr_decoded_sink_open(const struct hr_spec *spec, const struct hr_column *columns)
{
    const struct hr_column *column = columns++;
    struct hr_sink sink = {.values = column->values.data};
    if (spec->names[HR_COLUMN_LENGTHS])
        sink.lengths = columns++->values.data;
    if (spec->names[HR_COLUMN_MASK])
        sink.mask = columns->values.data;
    uint32_t height_axis = spec->decoded.height_axis;
    if (!spec->decoded.ragged) {
        sink.padded_steps = (uint64_t)column->values.shape[1 + height_axis];
        sink.padded_length = (uint64_t)column->values.shape[2 + height_axis];
        return sink;
    }
    for (uint32_t level = 0; level < height_axis; level++) {
        int64_t *offsets = column->offsets[level].data;
        for (int64_t part = 0; part < column->offsets[level].shape[0]; part++)
            offsets[part] = part * spec->decoded.shape[level];
    }
    sink.step_offsets = column->offsets[height_axis].data;
    sink.length_offsets = column->offsets[height_axis + 1].data;
    sink.step_offsets[0] = sink.length_offsets[0] = 0;
    return sink;
}

static void add_offsets(int64_t **offsets, uint64_t count, uint64_t size)
{
    for (; count; count--, ++*offsets)
        (*offsets)[1] = (*offsets)[0] + (int64_t)size;
}

/*
 * Move the lines of a row that was written with no gaps to their padded places. Each moves towards
 * the end, so the last goes first.
 */
static void spread_lines(const struct hr_spec *spec, const struct hr_sink *sink, uint64_t height,
                         uint64_t width)
{
    size_t item_size = hr_type_size(spec->decoded.type);
    uint64_t line_items = width * spec->decoded.inner;
    uint64_t padded_items = sink->padded_length * spec->decoded.inner;
    for (uint64_t plane = spec->decoded.outer; plane-- > 0;) {
        for (uint64_t y = sink->padded_steps; y-- > 0;) {
            uint8_t *to =
                sink->values + (plane * sink->padded_steps + y) * padded_items * item_size;
            uint64_t kept = y < height ? line_items : 0;
            if (kept)
                memmove(to, sink->values + (plane * height + y) * line_items * item_size,
                        kept * item_size);
            hr_pad_fill(to + kept * item_size, padded_items - kept, spec->decoded.pad, item_size);
        }
    }
}

static void write_mask(struct hr_sink *sink, uint64_t height, uint64_t width)
{
    for (uint64_t y = 0; y < sink->padded_steps; y++) {
        uint64_t kept = y < height ? width : 0;
        memset(sink->mask, true, kept);
        memset(sink->mask + kept, false, sink->padded_length - kept);
        sink->mask += sink->padded_length;
    }
}

bool hr_write_decoded_row(struct build *build, struct feature *feature, size_t row)
{
    const struct hr_spec *spec = feature->spec;
    const struct hr_cell *cell = cell_at(build, feature, row);
    struct hr_sink *sink = &feature->sink;
    size_t index = (size_t)(feature - build->builder->features);
    if (!hr_decode_value(build, index, row, cell, sink->values, NULL))
        return false;
    uint64_t height = cell->steps, width = cell->length_max;
    uint64_t area =
        spec->decoded.ragged ? height * width : sink->padded_steps * sink->padded_length;
    if (spec->decoded.ragged) {
        add_offsets(&sink->step_offsets, spec->decoded.outer, height);
        add_offsets(&sink->length_offsets, spec->decoded.outer * height, width);
    } else if (area > height * width) {
        spread_lines(spec, sink, height, width);
    }
    sink->values +=
        spec->decoded.outer * area * spec->decoded.inner * hr_type_size(spec->decoded.type);
    if (sink->lengths) {
        *sink->lengths++ = (int64_t)height;
        *sink->lengths++ = (int64_t)width;
    }
    if (sink->mask)
        write_mask(sink, height, width);
    return true;
}

enum hr_status hr_check_decoded_rows(struct build *build)
{
    const struct hr_builder *builder = build->builder;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct feature *feature = &builder->features[i];
        for (size_t row = 0; feature->spec->decoded.varies && row < build->rows; row++) {
            if (build->states[row] != ROW_GOOD)
                continue;
            bool is_sound =
                hr_decode_value(build, i, row, cell_at(build, feature, row), NULL, NULL);
            if (build->halt != HR_OK)
                return build->halt;
            if (!is_sound) {
                mark_bad(build, row);
                build->is_misshapen = true;
            }
            if (!count_work(build, 0))
                return cancelled(build);
        }
    }
    return HR_OK;
}

void hr_blame_largest_value(const struct build *build, const struct feature *feature)
{
    const struct hr_build_hooks *hooks = build->hooks;
    size_t largest = first_good_row(build);
    if (largest == build->rows || !build->error || !hooks || !hooks->bad_row)
        return;
    for (size_t row = largest; row < build->rows; row++) {
        if (build->states[row] == ROW_GOOD && cell_at(build, feature, row)->length_total >
                                                  cell_at(build, feature, largest)->length_total)
            largest = row;
    }
    const struct hr_value_decoder *decoder = feature->spec->value_decoder;
    const struct hr_cell *cell = cell_at(build, feature, largest);
    hr_error_append(build->error,
                    ". This record has the largest %s, %" PRIu64 " high and %" PRIu64
                    " wide; %s=N refuses such",
                    hr_value_decoder_name(decoder), cell->steps, cell->length_max,
                    decoder->size_limit);
    /* The hook names the record. Its answer is ignored: memory_limit must not change a batch. */
    (void)hooks->bad_row(hooks->context, largest, build->error);
}
