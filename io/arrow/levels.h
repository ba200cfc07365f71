/*
 * Parquet's levels, for rows of an Arrow column, noted during the walk down its arrays. Every array
 * counts as one that may have nulls. The calls do nothing unless is_kept is set.
 */
#ifndef HR_IO_ARROW_LEVELS_H
#define HR_IO_ARROW_LEVELS_H

#include "io/arrow/slice.h"

struct hr_arrow_levels {
    bool is_kept;

    /* The rest is its own: the rows, and then the elements of each list on the way. */
    uint8_t depth, definition;
    uint64_t slot_count; /* In all tiers, which is no less than the entries. */
    struct {
        uint8_t *definitions; /* How far each slot is not null. */
        uint32_t *ends;       /* Of each slot's elements in the next tier. */
        uint32_t count;
    } tiers[HR_NESTED_DEPTH_MAX + 1];
};

enum hr_poll hr_arrow_levels_start(struct hr_arrow_levels *levels, struct hr_arrow_slice *slice,
                                   const struct hr_arrow_selection *rows);

/* Note the nulls of an array other than the last. */
void hr_arrow_levels_pass(struct hr_arrow_levels *levels,
                          const struct hr_arrow_selection *selection);

/* Go down from lists, whose ends are copied, to their elements. */
enum hr_poll hr_arrow_levels_enter(struct hr_arrow_levels *levels, struct hr_arrow_slice *slice,
                                   const uint32_t *ends, const struct hr_arrow_selection *elements);

/* Note the nulls among the values, and give the vector its levels. */
enum hr_poll hr_arrow_levels_finish(struct hr_arrow_levels *levels, struct hr_arrow_slice *slice,
                                    const struct hr_arrow_selection *values,
                                    struct hr_vector *vector);

#endif
