#include "engine/order/layout.h"

uint64_t hr_layout_epoch_steps(const struct hr_layout *layout, uint64_t records)
{
    return layout->remainder == HR_REMAINDER_DROP
               ? records / layout->global_batch_size
               : hr_divide_up(records, layout->global_batch_size);
}

/* The records among the first rows of a last step, in which earlier splits have the odd ones. */
static uint64_t records_below(const struct hr_layout *layout, uint64_t records, uint64_t rows)
{
    uint64_t whole_splits = rows / hr_layout_split_rows(layout);
    uint64_t each = records / layout->splits;
    uint64_t odd = records % layout->splits;
    return whole_splits * each + hr_min(whole_splits, odd) +
           hr_min(rows % hr_layout_split_rows(layout), each + (whole_splits < odd));
}

uint64_t hr_layout_epoch_batches(const struct hr_layout *layout, uint64_t records)
{
    uint64_t rows = hr_layout_rank_rows(layout);
    if (layout->remainder != HR_REMAINDER_SHORT)
        return hr_layout_epoch_steps(layout, records) * (rows / layout->batch_size);
    uint64_t left = records % layout->global_batch_size;
    uint64_t last_rows = records_below(layout, left, (layout->rank + 1) * rows) -
                         records_below(layout, left, layout->rank * rows);
    return hr_divide_up(records / layout->global_batch_size * rows + last_rows, layout->batch_size);
}
