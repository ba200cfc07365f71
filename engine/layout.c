#include "engine/layout.h"

#include "base/error.h"

static enum hr_status choose_remainder(const struct hr_options *options, struct hr_layout *layout,
                                       struct hr_error *error)
{
    layout->remainder = options->remainder;
    if (options->remainder == HR_REMAINDER_UNSET)
        layout->remainder = options->drop_remainder ? HR_REMAINDER_DROP : HR_REMAINDER_SHORT;
    if (options->drop_remainder && layout->remainder != HR_REMAINDER_DROP)
        return hr_fail(error, HR_INVALID, "drop_remainder contradicts remainder; set only one");
    return HR_OK;
}

enum hr_status hr_layout_make(const struct hr_options *options, struct hr_layout *layout,
                              struct hr_error *error)
{
    *layout = (struct hr_layout){
        .batch_size = options->batch_size,
        .global_batch_size = options->batch_size,
        .world_size = 1,
        .splits = 1,
    };
    return choose_remainder(options, layout, error);
}
