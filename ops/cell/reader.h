/* What measuring a cell and writing it share. Calls that fail leave the cause in the error. */
#ifndef HR_OPS_CELL_READER_H
#define HR_OPS_CELL_READER_H

#include "ops/cell/cell.h"

/* Goes through the steps of a cell; a feature that is no list has one. */
struct hr_cell_walk {
    struct hr_item_decoder *decoder;
    const struct hr_spec *spec;
    const struct hr_cell *cell;
    struct hr_error *error;
    struct hr_steps steps;
    uint64_t step;

    struct hr_values values;
    struct hr_items items;
    uint64_t length; /* Of this step, before truncation. */
};

enum hr_walked { HR_WALKED_STEP, HR_WALKED_ALL, HR_WALKED_BAD };

static inline void hr_cell_walk_start(struct hr_cell_walk *walk, struct hr_item_decoder *decoder,
                                      const struct hr_spec *spec, const struct hr_cell *cell,
                                      struct hr_error *error)
{
    walk->decoder = decoder;
    walk->spec = spec;
    walk->cell = cell;
    walk->error = error;
    walk->step = 0;
    if (spec->is_list)
        walk->steps = hr_steps_start(cell->field.bytes);
}

/* Check the kind of a field that is one run, and count its values. */
bool hr_cell_walk_count_run(const struct hr_cell_walk *walk, const struct hr_field *field,
                            uint64_t *count);

/* Make the items of the next step. */
enum hr_walked hr_cell_walk_open(struct hr_cell_walk *walk);

/* The same, and then check their number, work out the length and count the step. */
enum hr_walked hr_cell_walk_next(struct hr_cell_walk *walk);

static inline uint64_t hr_cell_walk_kept_length(const struct hr_cell_walk *walk)
{
    const struct hr_spec *spec = walk->spec;
    bool cut = spec->truncate && spec->steps_axis == HR_NO_AXIS;
    return cut ? hr_min(walk->length, spec->truncate) : walk->length;
}

static inline bool hr_cell_walk_skip_cut(struct hr_cell_walk *walk)
{
    uint64_t cut = (walk->length - hr_cell_walk_kept_length(walk)) * walk->spec->inner;
    return !cut || hr_items_skip(walk->decoder, walk->spec, &walk->items, cut, walk->error);
}

static inline bool hr_cell_walk_string(struct hr_cell_walk *walk, struct hr_bytes *string)
{
    return hr_items_read(walk->decoder, walk->spec, &walk->items, 1, (uint8_t *)string,
                         walk->error);
}

static inline const char *hr_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
