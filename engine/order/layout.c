#include "engine/order/layout.h"

struct hr_point hr_layout_point(const struct hr_layout *layout, struct hr_progress progress)
{
    struct hr_batch_change change = hr_layout_batch_change(layout, progress.epoch);
    uint64_t rows = hr_multiply_saturating(progress.epoch_step - change.epoch_step,
                                           hr_layout_split_rows(layout));
    return (struct hr_point){progress.epoch, hr_add_saturating(change.point.row, rows)};
}

static uint64_t rows_after(const struct hr_layout *layout, struct hr_batch_change change,
                           uint64_t rows)
{
    return rows - hr_min(rows, hr_multiply_saturating(change.point.row, layout->splits));
}

uint64_t hr_layout_epoch_steps(const struct hr_layout *layout, uint64_t epoch, uint64_t rows)
{
    struct hr_batch_change change = hr_layout_batch_change(layout, epoch);
    rows = rows_after(layout, change, rows);
    return change.epoch_step + (layout->remainder == HR_REMAINDER_DROP
                                    ? rows / layout->global_batch_size
                                    : hr_divide_up(rows, layout->global_batch_size));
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

uint64_t hr_layout_epoch_batches(const struct hr_layout *layout, uint64_t epoch, uint64_t rows)
{
    uint64_t own = hr_layout_rank_rows(layout);
    if (layout->remainder != HR_REMAINDER_SHORT)
        return hr_layout_epoch_steps(layout, epoch, rows) * (own / layout->batch_size);
    struct hr_batch_change change = hr_layout_batch_change(layout, epoch);
    rows = rows_after(layout, change, rows);
    uint64_t whole_steps = change.epoch_step + rows / layout->global_batch_size;
    uint64_t left = rows % layout->global_batch_size;
    uint64_t last_rows = records_below(layout, left, (layout->rank + 1) * own) -
                         records_below(layout, left, layout->rank * own);
    return hr_divide_up(whole_steps * own + last_rows, layout->batch_size);
}
