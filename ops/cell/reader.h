/*
 * Reads a cell step by step, whatever the form of its field; a feature that is no list has one
 * step. Measuring and writing share it. Calls that fail leave the cause in the reader's error.
 */
#ifndef HR_OPS_CELL_READER_H
#define HR_OPS_CELL_READER_H

#include "ops/cell/cell.h"

struct hr_cell_reader {
    struct hr_item_scratch *scratch;
    const struct hr_spec *spec;
    const struct hr_cell *cell;
    struct hr_error *error;
    struct hr_steps steps;
    uint64_t step;

    struct hr_values values;
    struct hr_items items;
    uint64_t length; /* Of this step, before truncation. */
};

enum hr_step_outcome { HR_STEP_FOUND, HR_STEP_NONE_LEFT, HR_STEP_BAD };

static inline void hr_cell_reader_start(struct hr_cell_reader *reader,
                                        struct hr_item_scratch *scratch, const struct hr_spec *spec,
                                        const struct hr_cell *cell, struct hr_error *error)
{
    reader->scratch = scratch;
    reader->spec = spec;
    reader->cell = cell;
    reader->error = error;
    reader->step = 0;
    if (spec->is_list)
        reader->steps = hr_steps_start(cell->field.bytes);
}

/* Check the kind of a field that is one run, and count its values. */
bool hr_cell_reader_count_run(const struct hr_cell_reader *reader, const struct hr_field *field,
                              uint64_t *count);

/* Point items at the values of the next step. */
enum hr_step_outcome hr_cell_reader_open(struct hr_cell_reader *reader);

/* The same, and then check their number, work out the length and count the step. */
enum hr_step_outcome hr_cell_reader_next(struct hr_cell_reader *reader);

static inline uint64_t hr_cell_reader_kept_length(const struct hr_cell_reader *reader)
{
    const struct hr_spec *spec = reader->spec;
    bool cut = spec->truncate && spec->steps_axis == HR_NO_AXIS;
    return cut ? hr_min(reader->length, spec->truncate) : reader->length;
}

/* Pass over the items that truncation drops. */
static inline bool hr_cell_reader_skip_cut(struct hr_cell_reader *reader)
{
    uint64_t cut = (reader->length - hr_cell_reader_kept_length(reader)) * reader->spec->inner;
    return !cut || hr_items_skip(reader->scratch, reader->spec, &reader->items, cut, reader->error);
}

static inline bool hr_cell_reader_string(struct hr_cell_reader *reader, struct hr_bytes *string)
{
    return hr_items_read(reader->scratch, reader->spec, &reader->items, 1, (uint8_t *)string,
                         reader->error);
}

#endif
