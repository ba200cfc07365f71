/* Writing a measured cell, with its padding, mask, length and offsets. */
#include "ops/cell/reader.h"
#include "ops/spec/store.h"
#include "ops/tensor/pad.h"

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

/* A position along the padded axis has inner items, and one item of the mask. */
static void pad(const struct hr_spec *spec, struct hr_sink *sink, uint64_t positions)
{
    if (!positions)
        return;
    size_t item_size = hr_type_size(spec->type);
    hr_pad_fill(sink->values, positions * spec->inner, spec->pad, item_size);
    sink->values += positions * spec->inner * item_size;
    mark(sink, positions, false);
}

static bool write_items(struct hr_cell_reader *reader, struct hr_sink *sink, uint64_t count)
{
    if (!sink->string_offsets) {
        uint8_t *out = sink->values;
        if (out)
            sink->values += count * hr_type_size(reader->spec->type);
        return hr_items_read(reader->scratch, reader->spec, &reader->items, count, out,
                             reader->error);
    }
    for (; count; count--) {
        struct hr_bytes string;
        if (!hr_cell_reader_string(reader, &string))
            return false;
        sink->values = mempcpy(sink->values, string.data, string.size);
        add_offset(&sink->string_offsets, string.size);
    }
    return true;
}

static bool write_step(struct hr_cell_reader *reader, struct hr_sink *sink)
{
    const struct hr_spec *spec = reader->spec;
    uint64_t length = hr_cell_reader_kept_length(reader);
    uint64_t padding = hr_max(sink->padded_length, length) - length;
    if (sink->lengths && spec->steps_axis == HR_NO_AXIS)
        *sink->lengths++ = (int64_t)length;
    if (!length && !padding && !sink->length_offsets)
        return true;
    for (uint64_t part = 0; part < spec->outer; part++) {
        add_offset(&sink->length_offsets, length);
        pad(spec, sink, spec->pad_left ? padding : 0);
        if (!write_items(reader, sink, length * spec->inner) || !hr_cell_reader_skip_cut(reader))
            return false;
        mark(sink, length, true);
        pad(spec, sink, spec->pad_left ? 0 : padding);
    }
    return true;
}

/* Go past the values of a cell of shape [-1], which are in place, and write all the rest. */
static void finish_sequence(const struct hr_spec *spec, struct hr_sink *sink, uint64_t length)
{
    sink->values += length * spec->item_size;
    if (sink->lengths)
        *sink->lengths++ = (int64_t)length;
    add_offset(&sink->length_offsets, length);
    mark(sink, length, true);
    pad(spec, sink, hr_max(sink->padded_length, length) - length);
}

/*
 * The values of the commonest cells of shape [-1]. Stores to a large batch miss the cache, and a
 * cell reader's stores would queue behind them. False leaves the cell to a reader.
 */
static bool write_sequence(const struct hr_item_scratch *scratch, const struct hr_spec *spec,
                           const struct hr_cell *cell, uint8_t *out)
{
    uint64_t length = cell->length_max;
    struct hr_bytes run = cell->field.bytes;
    if (hr_is_integer_run(spec, &cell->field))
        return hr_keeps_int64(spec) && length == cell->run_count &&
               scratch->varints->decode(run.data, run.size, (int64_t *)out) == length;
    struct hr_sequence sequence;
    return hr_find_sequence(spec, &cell->field, &sequence) &&
           (!length || hr_store_items(spec, sequence.type, sequence.items, length, out) == length);
}

bool hr_cell_write(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                   const struct hr_cell *cell, struct hr_sink *sink, struct hr_error *error)
{
    if (sink->values && !spec->pad_left && write_sequence(scratch, spec, cell, sink->values)) {
        finish_sequence(spec, sink, cell->length_max);
        return true;
    }
    struct hr_cell_reader reader;
    hr_cell_reader_start(&reader, scratch, spec, cell, error);
    uint64_t padding = hr_max(sink->padded_steps, cell->steps) - cell->steps;
    padding *= spec->outer * sink->padded_length;
    if (sink->lengths && spec->steps_axis != HR_NO_AXIS)
        *sink->lengths++ = (int64_t)cell->steps;
    add_offset(&sink->step_offsets, cell->steps);
    pad(spec, sink, spec->pad_left ? padding : 0);
    while (reader.step < cell->steps) {
        if (hr_cell_reader_next(&reader) != HR_STEP_FOUND || !write_step(&reader, sink))
            return false;
    }
    pad(spec, sink, spec->pad_left ? 0 : padding);
    return true;
}

struct hr_sink hr_sink_open(const struct hr_spec *spec, const struct hr_column *columns)
{
    const struct hr_column *column = columns++;
    struct hr_sink sink = {.values = column->values.data};
    if (spec->names[HR_COLUMN_LENGTHS])
        sink.lengths = columns++->values.data;
    if (spec->names[HR_COLUMN_MASK])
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

/* The bytes of count values of a run of integers, from first on. */
static struct hr_bytes cut_run(const struct hr_varint_kernels *varints, const struct hr_cell *cell,
                               uint64_t first, uint64_t count)
{
    struct hr_bytes run = cell->field.bytes;
    const uint8_t *start =
        first ? hr_varint_seek(varints, run.data, cell->field.landmarks, first) : run.data;
    const uint8_t *end = first + count < cell->run_count
                             ? hr_varint_seek(varints, start, NULL, count)
                             : run.data + run.size;
    return (struct hr_bytes){start, (size_t)(end - start)};
}

bool hr_cell_write_part(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                        const struct hr_cell *cell, uint64_t first, uint64_t count, uint8_t *out)
{
    if (hr_is_integer_run(spec, &cell->field)) {
        struct hr_items items = {.count = count,
                                 .type = HR_INT64,
                                 .has_run = true,
                                 .run = cut_run(scratch->varints, cell, first, count)};
        return hr_items_read(scratch, spec, &items, count, out, NULL);
    }
    struct hr_cell_reader reader;
    hr_cell_reader_start(&reader, scratch, spec, cell, NULL);
    return hr_cell_reader_next(&reader) == HR_STEP_FOUND &&
           hr_items_skip(scratch, spec, &reader.items, first, NULL) &&
           hr_items_read(scratch, spec, &reader.items, count, out, NULL);
}

bool hr_cell_repeat(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                    const struct hr_cell *cell, uint64_t count, uint8_t *out)
{
    _Alignas(struct hr_bytes) uint8_t item[sizeof(struct hr_bytes) + HR_ITEMS_SPILL_BYTES];
    if (!hr_cell_write(scratch, spec, cell, &(struct hr_sink){.values = item}, NULL))
        return false;
    hr_pad_fill(out, count, item, hr_type_size(spec->type));
    return true;
}
