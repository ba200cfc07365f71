#include "engine/options/layout.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"
#include "engine/options/grouping.h"
#include "engine/options/launcher.h"

static enum hr_status choose_remainder(const struct hr_options *options, struct hr_layout *layout,
                                       struct hr_error *error)
{
    layout->remainder = options->remainder;
    if (options->drop_remainder && options->remainder == HR_REMAINDER_UNSET)
        layout->remainder = HR_REMAINDER_DROP;
    if (options->drop_remainder && layout->remainder != HR_REMAINDER_DROP)
        return hr_fail(error, HR_INVALID, "drop_remainder contradicts remainder; set only one");
    if (layout->remainder != HR_REMAINDER_UNSET)
        return HR_OK;
    layout->remainder = HR_REMAINDER_SHORT;
    if (layout->world_size == 1 || hr_never_has_remainder(layout))
        return HR_OK;
    return hr_fail(error, HR_INVALID,
                   "with several ranks, set remainder: drop or pad gives every rank the same "
                   "number of batches, and short does not");
}

static uint64_t least_common_multiple(uint64_t a, uint64_t b)
{
    uint64_t divisor = a;
    for (uint64_t rest = b; rest > 0;) {
        uint64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return a / divisor * b;
}

static enum hr_status choose_global_batch(const struct hr_options *options,
                                          struct hr_layout *layout, struct hr_error *error)
{
    uint64_t one_each = layout->batch_size * layout->world_size;
    layout->global_batch_size = options->global_batch_size ? options->global_batch_size : one_each;
    if (hr_groups_batches(&layout->grouping) && !options->global_batch_size && options->splits)
        layout->global_batch_size = least_common_multiple(one_each, options->splits);
    if (layout->global_batch_size > INT32_MAX)
        return hr_fail(error, HR_INVALID, "batch_size x world_size must be at most %d", INT32_MAX);
    if (layout->global_batch_size % one_each == 0)
        return HR_OK;
    hr_error_set(error, HR_INVALID,
                 "global_batch_size is %" PRIu64
                 ", but must be a multiple of batch_size x world_size, which is %" PRIu64
                 " x %" PRIu64,
                 layout->global_batch_size, layout->batch_size, layout->world_size);
    hr_layout_advise(layout, layout->global_batch_size, error);
    return HR_INVALID;
}

void hr_layout_advise(const struct hr_layout *layout, uint64_t global_batch_size,
                      struct hr_error *error)
{
    if (hr_groups_batches(&layout->grouping))
        hr_error_append(error,
                        "; with buckets or a token budget it counts batches, and is by default "
                        "splits, so start with splits that every world size divides");
    else if (global_batch_size % layout->world_size != 0)
        hr_error_append(error, "; %" PRIu64 " ranks cannot share %" PRIu64 " rows equally",
                        layout->world_size, global_batch_size);
    else
        hr_error_append(error,
                        "; batch_size=%" PRIu64 " keeps it, and so does a divisor of that with "
                        "global_batch_size=%" PRIu64,
                        global_batch_size / layout->world_size, global_batch_size);
}

enum hr_status hr_layout_make(const struct hr_options *options, bool filters,
                              struct hr_layout *layout, struct hr_error *error)
{
    *layout = (struct hr_layout){.epochs = options->epochs,
                                 .steps = options->steps,
                                 .group_rules = HR_RULES_USUAL,
                                 .selects = filters || options->map.function,
                                 .replaces_bad = options->on_error == HR_ON_ERROR_REPLACE,
                                 .maps = options->map.function != NULL};
    enum hr_status status = hr_grouping_make(options, &layout->grouping, error);
    if (layout->selects && layout->grouping.kind == HR_GROUPING_NONE)
        layout->grouping =
            (struct hr_grouping){.kind = HR_GROUPING_SINGLE, .length_max = HR_LENGTH_MAX};
    layout->batch_size = hr_groups_batches(&layout->grouping) ? 1 : options->batch_size;
    /* Splits differ in their number of groups, so an endless run of groups has no common epochs. */
    layout->span_epochs =
        options->span_epochs || (layout->grouping.kind != HR_GROUPING_NONE && options->epochs == 0);
    if (status == HR_OK)
        status = hr_find_rank(options, &layout->rank, &layout->world_size, error);
    if (status == HR_OK)
        status = choose_remainder(options, layout, error);
    if (status == HR_OK)
        status = choose_global_batch(options, layout, error);
    if (status != HR_OK)
        return status;
    layout->grouping.drops_leftovers = layout->remainder == HR_REMAINDER_DROP;
    layout->splits = options->splits ? options->splits : layout->world_size;
    if (layout->global_batch_size % layout->splits != 0)
        return hr_fail(error, HR_INVALID,
                       "splits is %" PRIu64 ", but must divide the global batch of %" PRIu64
                       " rows",
                       layout->splits, layout->global_batch_size);
    return HR_OK;
}
