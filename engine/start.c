#include "engine/start.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "engine/stall.h"

static enum hr_status check_jump(const struct hr_options *options, struct hr_error *error)
{
    if (options->start_epoch != HR_COORDINATE_UNSET && options->start_step)
        return hr_fail(error, HR_INVALID, "set start_step or start_epoch, not both");
    if (options->start_epoch != HR_COORDINATE_UNSET && options->start_epoch && options->span_epochs)
        return hr_fail(error, HR_INVALID,
                       "with span_epochs an epoch does not begin at a step; use start_step");
    return HR_OK;
}

/* The source has its index. */
static enum hr_status jump(const struct hr_source *source, const struct hr_layout *layout,
                           struct hr_progress *start, struct hr_error *error)
{
    const struct hr_options *options = source->options;
    uint64_t step = options->start_step;
    uint64_t steps = hr_layout_epoch_steps(layout, hr_plan_epoch_records(&source->plan));
    if (!step)
        *start = (struct hr_progress){options->start_epoch * steps, options->start_epoch, 0, 0};
    else if (options->span_epochs)
        *start = (struct hr_progress){step, 0, step, 0};
    else if (steps > 0)
        *start = (struct hr_progress){step, step / steps, step % steps, 0};
    else
        return hr_fail(error, HR_MISMATCH, "start_step is %" PRIu64 ", but an epoch has no step",
                       step);
    return HR_OK;
}

/* A rank holds a window for each split that it reads, which can be many after ranks were lost. */
static enum hr_status check_windows_fit(const struct hr_source *source,
                                        const struct hr_layout *layout, struct hr_error *error)
{
    const struct hr_plan *plan = &source->plan;
    if (!plan->shard_starts || !hr_plan_shuffles_windows(plan))
        return HR_OK;
    uint64_t windows = hr_layout_rank_splits(layout);
    uint64_t rows = hr_min(plan->window_records, hr_plan_epoch_records(plan) / plan->splits);
    uint64_t bytes = hr_multiply_saturating(windows * rows, source->record_bytes);
    uint64_t limit = hr_memory_usage(source->scan.memory).limit_bytes;
    if (windows == 1 || bytes <= limit)
        return HR_OK;
    return hr_fail(
        error, HR_LIMIT,
        "this rank reads %" PRIu64 " of the %" PRIu64 " splits, whose windows of %" PRIu64
        " records take %s, but memory_limit is %s; raise it to about %s, or use more "
        "ranks",
        windows, plan->splits, rows, hr_format_size(bytes).text, hr_format_size(limit).text,
        hr_format_size(hr_estimate_need_bytes(source, layout)).text);
}

enum hr_status hr_find_start(struct hr_source *source, struct hr_layout *layout,
                             struct hr_identity *identity, struct hr_progress *start,
                             struct hr_error *error)
{
    const struct hr_options *options = source->options;
    *start = (struct hr_progress){0};
    enum hr_status status = check_jump(options, error);
    if (status == HR_OK && options->resume)
        status = hr_position_read(options->resume, source, layout, start, error);
    if (status != HR_OK)
        return status;

    /* Going back to the beginning of the current epoch takes no index. */
    bool rewinds = options->start_epoch == start->epoch;
    if (rewinds)
        *start =
            (struct hr_progress){.step = start->step - start->epoch_step, .epoch = start->epoch};
    bool jumps = options->start_step || (options->start_epoch != HR_COORDINATE_UNSET && !rewinds);
    bool needs_index = jumps || start->epoch_step > 0 || layout->splits > 1;
    status = hr_source_plan(source, layout->splits, needs_index, error);
    if (status != HR_OK)
        return status;

    hr_identity_make(identity, source, layout);
    if (options->resume)
        status = hr_position_check_order(options->resume, identity, error);
    if (status == HR_OK && jumps)
        status = jump(source, layout, start, error);
    return status == HR_OK ? check_windows_fit(source, layout, error) : status;
}
