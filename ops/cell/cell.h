/*
 * A cell is one feature of one row, as in a table. It is measured first, and written once the
 * batch's shape is known. Either call may find it bad, and then returns false with the cause in
 * error.
 */
#ifndef HR_OPS_CELL_CELL_H
#define HR_OPS_CELL_CELL_H

#include "base/numbers.h"
#include "ops/cell/items.h"
#include "ops/cell/sequence.h"
#include "ops/fields/example/landmarks.h"
#include "ops/fields/field.h"

struct hr_cell {
    struct hr_field field; /* HR_FIELD_ABSENT if the row is the default, or empty. */
    union {
        uint64_t run_count; /* The values in an HR_FIELD_RUN. */
        uint64_t guidance;  /* Once a value for a decoder has been measured: that of its task. */
    };
    uint64_t truncated; /* What truncation took from the first axis that varies. */

    /* These count what is kept after truncation. */
    uint64_t steps;
    uint64_t length_max, length_total; /* Over all steps. */
    uint64_t string_bytes;             /* Counted only for a ragged column. */
};

static inline void hr_extent_add(struct hr_extent *extent, const struct hr_cell *cell)
{
    extent->steps_max = hr_max(extent->steps_max, cell->steps);
    extent->steps_total += cell->steps;
    extent->length_max = hr_max(extent->length_max, cell->length_max);
    extent->length_total += cell->length_total;
    extent->string_bytes += cell->string_bytes;
}

/* For a decoded row that varies: its height counts as steps, and its width as their length. */
static inline void hr_cell_set_sides(struct hr_cell *cell, const uint32_t sides[2])
{
    cell->steps = sides[0];
    cell->length_max = sides[1];
    cell->length_total = (uint64_t)sides[0] * sides[1];
}

/* The cell's size along the first axis that varies. */
static inline uint64_t hr_cell_first_length(const struct hr_spec *spec, const struct hr_cell *cell)
{
    return spec->steps_axis != HR_NO_AXIS ? cell->steps : cell->length_max;
}

/* One run of integers with the shape [-1] is the commonest sequence, and has a shortcut. */
static inline bool hr_is_integer_run(const struct hr_spec *spec, const struct hr_field *field)
{
    return field->form == HR_FIELD_RUN && field->kind == HR_KIND_INT64 &&
           spec->kind == HR_KIND_INT64 && spec->rank == 1 && spec->length_axis == 0 &&
           !spec->is_list;
}

/* For hr_cell_measure() alone. */
HR_MUST_CHECK bool hr_cell_measure_any(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                                       struct hr_cell *cell, struct hr_error *error);

/* For a cell of shape [-1] with count values. False if it is too long for pad_to. */
static inline bool hr_cell_set_count(const struct hr_spec *spec, struct hr_cell *cell,
                                     uint64_t count)
{
    uint64_t length = spec->truncate ? hr_min(count, spec->truncate) : count;
    cell->run_count = count;
    cell->truncated = count - length;
    cell->steps = 1;
    cell->length_max = cell->length_total = length;
    cell->string_bytes = 0;
    return !spec->pad_to || length <= spec->pad_to;
}

/* Fill in a cell whose field has been set. */
HR_MUST_CHECK static inline bool hr_cell_measure(struct hr_item_scratch *scratch,
                                                 const struct hr_spec *spec, struct hr_cell *cell,
                                                 struct hr_error *error)
{
    struct hr_bytes stored = cell->field.bytes;
    uint64_t count = 0;
    struct hr_sequence sequence;
    if (hr_is_integer_run(spec, &cell->field) && stored.size > 0) {
        const struct hr_landmarks *landmarks = cell->field.landmarks;
        count = landmarks ? landmarks->count : scratch->varints->count(stored.data, stored.size);
    } else if (hr_find_sequence(spec, &cell->field, &sequence)) {
        count = sequence.count;
    }
    return (count > 0 && hr_cell_set_count(spec, cell, count)) ||
           hr_cell_measure_any(scratch, spec, cell, error);
}

/*
 * Where the next cell of a feature goes. Each pointer moves past what is written, and may be
 * NULL: a sink of zeros only checks. An offset pointer rests on the last offset written.
 */
struct hr_sink {
    uint8_t *values; /* Up to HR_ITEMS_SPILL_BYTES after a cell may be overwritten. */
    uint8_t *mask;
    int64_t *lengths;
    int64_t *step_offsets, *length_offsets, *string_offsets;
    uint64_t padded_steps, padded_length; /* 0 for no padding. */
};

/* The sink at the start of a feature's columns. It writes the offsets of axes of a fixed size. */
struct hr_sink hr_sink_open(const struct hr_spec *spec, const struct hr_column *columns);

HR_MUST_CHECK bool hr_cell_write(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                                 const struct hr_cell *cell, struct hr_sink *sink,
                                 struct hr_error *error);

/*
 * Write count items of a cell of shape [-1], from first on. They are among those that it keeps. Up
 * to HR_ITEMS_SPILL_BYTES after them may be overwritten.
 */
HR_MUST_CHECK bool hr_cell_write_part(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                                      const struct hr_cell *cell, uint64_t first, uint64_t count,
                                      uint8_t *out);

/* Write a cell of one item count times, and nothing beyond. */
HR_MUST_CHECK bool hr_cell_repeat(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                                  const struct hr_cell *cell, uint64_t count, uint8_t *out);

static inline const char *hr_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
