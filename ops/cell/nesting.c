#include "ops/cell/nesting.h"

#include <inttypes.h>

#include "base/error.h"
#include "ops/cell/cell.h"

static uint64_t step_size(const struct hr_nested *nested, uint32_t step)
{
    return nested->step_ends[step] - hr_nested_step_start(nested, step);
}

/* Without the modifier list, the outermost list is the first dimension, and its lists are alike. */
static bool check_outermost(const struct hr_spec *spec, const struct hr_nested *nested,
                            struct hr_error *error)
{
    int64_t first = spec->declared.first;
    if (first != HR_VARIES && nested->steps != first) {
        hr_blame_feature(error, spec);
        hr_error_append(error,
                        "holds %" PRIu32 " list%s, but '%s' asks for %" PRId64
                        "; if that varies, make the first dimension -1",
                        nested->steps, hr_plural(nested->steps), spec->text, first);
        return false;
    }
    uint64_t wanted = step_size(nested, 0);
    if (first == HR_VARIES)
        wanted = spec->inner;
    else if (!hr_spec_varies(spec))
        wanted = spec->inner / nested->steps;
    for (uint32_t step = 0; step < nested->steps; step++) {
        uint64_t size = step_size(nested, step);
        if (size == wanted)
            continue;
        hr_blame_feature(error, spec);
        hr_error_append(error,
                        "holds %" PRIu64 " value%s in its list %" PRIu32 ", but '%s' needs %" PRIu64
                        " in each; if their lengths vary, use the shape [-1,-1] and add 'list'",
                        size, hr_plural(size), step, spec->text, wanted);
        return false;
    }
    return true;
}

/* Whether a last dimension of -1 comes out as the length of the innermost lists. */
static bool has_innermost_length(const struct hr_spec *spec, const struct hr_nested *nested)
{
    uint64_t wanted = hr_multiply_saturating(spec->outer, nested->inner_size);
    if (!spec->is_list)
        return nested->count == wanted;
    for (uint32_t step = 0; step < nested->steps; step++) {
        uint64_t size = step_size(nested, step);
        if (size && size != wanted)
            return false;
    }
    return true;
}

static bool check_innermost(const struct hr_spec *spec, const struct hr_nested *nested,
                            struct hr_error *error)
{
    int64_t last = spec->declared.last;
    /* A shape such as [-1,-1] has one dimension for all that is in a step, and takes any lists. */
    bool takes_any = spec->declared.rank == 2 || (spec->is_list && spec->outer == 1);
    if (last == HR_VARIES ? takes_any || has_innermost_length(spec, nested)
                          : nested->inner_size == last)
        return true;
    hr_blame_feature(error, spec);
    if (nested->inner_size == UINT32_MAX)
        hr_error_append(error, "has innermost lists of different lengths");
    else
        hr_error_append(error, "has innermost lists of %" PRIu32 " value%s", nested->inner_size,
                        hr_plural(nested->inner_size));
    hr_error_append(error,
                    ", which is not the shape of '%s'; the shape [-1,-1] with 'list' takes all "
                    "values of each step",
                    spec->text);
    return false;
}

bool hr_nesting_check(const struct hr_spec *spec, const struct hr_nested *nested,
                      struct hr_error *error)
{
    if (nested->depth < 2 || spec->declared.rank < 2 || !nested->steps)
        return true;
    if (!spec->is_list && !check_outermost(spec, nested, error))
        return false;
    return nested->depth < 3 || !nested->count || check_innermost(spec, nested, error);
}
