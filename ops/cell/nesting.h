/* Whether stored lists of lists have a feature's shape. Their items alone would fill any shape. */
#ifndef HR_OPS_CELL_NESTING_H
#define HR_OPS_CELL_NESTING_H

#include "base/nested.h"
#include "ops/spec/spec.h"

/* The number of a step's first item. With a step past the last, the number of items. */
static inline uint32_t hr_nested_step_start(const struct hr_nested *nested, uint64_t step)
{
    if (!nested->step_ends)
        return (uint32_t)step;
    return step ? nested->step_ends[step - 1] : 0;
}

/* Whether the items are as many as the shape takes is left to the cell's reader. */
HR_MUST_CHECK bool hr_nesting_check(const struct hr_spec *spec, const struct hr_nested *nested,
                                    struct hr_error *error);

#endif
