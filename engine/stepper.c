#include "engine/stepper.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

/* The part, and the row of it, at which a split stands. */
static struct hr_part find_start(const struct hr_stepper *stepper, uint64_t split, uint64_t *row)
{
    const struct hr_plan *plan = &stepper->source->plan;
    struct hr_part part = {stepper->progress.epoch, split};
    *row = stepper->progress.epoch_step * hr_layout_split_rows(&stepper->layout);
    if (plan->span_epochs && *row > 0) {
        /* Records are dealt to the splits in turn, which gives this row's number among all. */
        __uint128_t dealt = (__uint128_t)*row * plan->splits + split;
        part.epoch = (uint64_t)(dealt / hr_max(hr_plan_epoch_records(plan), 1));
        *row -= hr_plan_records_before(plan, part);
    }
    return part;
}

enum hr_status hr_stepper_open(struct hr_stepper *stepper, const struct hr_source *source,
                               const struct hr_layout *layout, struct hr_progress start,
                               struct hr_error *error)
{
    *stepper = (struct hr_stepper){.source = source, .layout = *layout, .progress = start};
    uint64_t feed_count = hr_layout_rank_splits(layout);
    size_t lanes_bytes = feed_count * source->plan.lanes * sizeof *stepper->lanes;
    stepper->feeds = calloc(feed_count, sizeof *stepper->feeds);
    stepper->lanes = aligned_alloc(_Alignof(struct hr_lane), lanes_bytes);
    if (!stepper->feeds || !stepper->lanes)
        return hr_fail_no_memory(error);
    memset(stepper->lanes, 0, lanes_bytes);
    stepper->feed_count = feed_count;
    stepper->lane_count = feed_count * source->plan.lanes;

    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < feed_count; i++) {
        uint64_t row;
        struct hr_part part = find_start(stepper, hr_layout_first_split(layout) + i, &row);
        status = hr_feed_open(&stepper->feeds[i], source, stepper->lanes + i * source->plan.lanes,
                              part, row, error);
    }
    return status;
}

void hr_stepper_close(struct hr_stepper *stepper)
{
    hr_slices_destroy(&stepper->step);
    for (size_t i = 0; i < stepper->feed_count; i++)
        hr_feed_close(&stepper->feeds[i]);
    for (size_t i = 0; i < stepper->lane_count; i++)
        hr_lane_close(&stepper->lanes[i]);
    free(stepper->feeds);
    free(stepper->lanes);
}

/* The records in this step's global batch, by the index. Without one, a full batch is assumed. */
static uint64_t expected_global_rows(const struct hr_stepper *stepper)
{
    const struct hr_plan *plan = &stepper->source->plan;
    uint64_t size = stepper->layout.global_batch_size;
    if (!plan->shard_starts)
        return size;
    uint64_t epochs = plan->span_epochs ? stepper->source->options->epochs : 1;
    uint64_t records =
        hr_multiply_saturating(hr_plan_epoch_records(plan), epochs ? epochs : UINT64_MAX);
    uint64_t used = hr_multiply_saturating(stepper->progress.epoch_step, size);
    return hr_min(size, records - hr_min(records, used));
}

static enum hr_step_result stop_no_memory(struct hr_error *error)
{
    (void)hr_fail_no_memory(error);
    return HR_STEP_STOPPED;
}

/* Count in rows of the current feed's share, and keep those that fall to this rank. */
static bool add_to_step(struct hr_stepper *stepper, struct hr_slice slice)
{
    const struct hr_layout *layout = &stepper->layout;
    uint64_t first = stepper->feeds[stepper->feed_at].part.split * hr_layout_split_rows(layout) +
                     stepper->feed_rows;
    stepper->feed_rows += slice.count;
    uint64_t rank_first = layout->rank * hr_layout_rank_rows(layout);
    uint64_t from = hr_max(first, rank_first + stepper->progress.rank_rows);
    uint64_t to = hr_min(first + slice.count, rank_first + hr_layout_rank_rows(layout));
    if (from >= to) {
        hr_window_release(slice.window);
        return true;
    }
    slice.first += (uint32_t)(from - first);
    slice.count = (uint32_t)(to - from);
    return hr_slices_add(&stepper->step, slice);
}

static bool is_past_last_epoch(const struct hr_stepper *stepper, uint64_t epoch)
{
    uint64_t epochs = stepper->source->options->epochs;
    return epochs && epoch >= epochs;
}

/* Whether a feed's share goes on after the end of one of its epochs. */
static bool spans_on(const struct hr_stepper *stepper)
{
    const struct hr_plan *plan = &stepper->source->plan;
    return plan->span_epochs &&
           (plan->shard_starts ? hr_plan_epoch_records(plan) > 0 : stepper->saw_record);
}

/* Take the current feed's share. In a last step that includes reaching the feed's end. */
static enum hr_step_result take_share(struct hr_stepper *stepper, enum hr_need need,
                                      struct hr_error *error)
{
    struct hr_feed *feed = &stepper->feeds[stepper->feed_at];
    uint64_t share = hr_layout_split_rows(&stepper->layout);
    uint64_t wanted = share + (expected_global_rows(stepper) < stepper->layout.global_batch_size);
    while (stepper->feed_rows < wanted && !is_past_last_epoch(stepper, feed->epoch)) {
        if (stepper->step.rows == 0)
            stepper->step_epoch = feed->epoch;
        struct hr_slice slice;
        switch (hr_feed_take(feed, wanted - stepper->feed_rows, need, &slice)) {
        case HR_FEED_ROWS:
            stepper->saw_record = true;
            if (!add_to_step(stepper, slice))
                return stop_no_memory(error);
            break;
        case HR_FEED_EPOCH_END:
            if (!spans_on(stepper))
                return HR_STEP_ASSIGNED;
            break;
        case HR_FEED_WAITING:
            return HR_STEP_WAITING;
        case HR_FEED_NO_ROOM:
            return HR_STEP_NO_ROOM;
        case HR_FEED_FAILED:
            hr_error_copy(error, feed->failure);
            return HR_STEP_STOPPED;
        }
    }
    return HR_STEP_ASSIGNED;
}

static enum hr_step_result fill_step(struct hr_stepper *stepper, enum hr_need need,
                                     struct hr_error *error)
{
    uint64_t share = hr_layout_split_rows(&stepper->layout);
    for (; stepper->feed_at < stepper->feed_count; stepper->feed_at++, stepper->feed_rows = 0) {
        enum hr_step_result result = take_share(stepper, need, error);
        if (result != HR_STEP_ASSIGNED)
            return result;
        stepper->global_rows =
            stepper->source->plan.shard_starts ? expected_global_rows(stepper) : stepper->feed_rows;
        struct hr_slice fillers = {.count = (uint32_t)(share - hr_min(share, stepper->feed_rows))};
        if (stepper->layout.remainder == HR_REMAINDER_PAD && stepper->global_rows > 0 &&
            !add_to_step(stepper, fillers))
            return stop_no_memory(error);
    }
    return HR_STEP_ASSIGNED;
}

static bool step_makes_batches(const struct hr_stepper *stepper)
{
    return stepper->layout.remainder == HR_REMAINDER_DROP
               ? stepper->global_rows == stepper->layout.global_batch_size
               : stepper->global_rows > 0;
}

static struct hr_progress after_step(struct hr_progress progress)
{
    return (struct hr_progress){progress.step + 1, progress.epoch, progress.epoch_step + 1, 0};
}

static enum hr_step_result hand_out(struct hr_stepper *stepper, struct hr_assignment *assignment,
                                    struct hr_error *error)
{
    assignment->dropped = !step_makes_batches(stepper);
    uint64_t rows = assignment->dropped ? stepper->step.rows : stepper->layout.batch_size;
    if (!hr_slices_move(&stepper->step, rows, &assignment->slices))
        return stop_no_memory(error);
    uint64_t first_row = stepper->layout.rank * hr_layout_rank_rows(&stepper->layout);
    assignment->first_row = first_row + stepper->progress.rank_rows;
    assignment->step_key = hr_plan_step_key(&stepper->source->plan, stepper->progress.step);
    stepper->progress.rank_rows += rows;
    assignment->epoch = stepper->step_epoch;
    assignment->step = stepper->progress.step;
    assignment->after = stepper->step.rows ? stepper->progress : after_step(stepper->progress);
    return HR_STEP_ASSIGNED;
}

/* False if the run would go on for ever without a batch. */
static bool leave_step(struct hr_stepper *stepper, struct hr_error *error)
{
    struct hr_progress *progress = &stepper->progress;
    if (step_makes_batches(stepper))
        *progress = after_step(*progress);
    progress->rank_rows = 0;
    stepper->feed_at = 0;
    if (stepper->global_rows == stepper->layout.global_batch_size)
        return true;
    if (progress->epoch_step == 0 && stepper->source->options->epochs == 0) {
        hr_error_set(
            error, HR_MISMATCH,
            "the run is endless, but an epoch yields no batch: the %zu shards hold %" PRIu64
            " records",
            stepper->source->shards.count, stepper->global_rows);
        if (stepper->global_rows > 0)
            hr_error_append(error,
                            ", and remainder=drop needs %" PRIu64
                            "; lower batch_size, or set span_epochs or remainder=pad",
                            stepper->layout.global_batch_size);
        return false;
    }
    stepper->ended = stepper->source->plan.span_epochs;
    if (!stepper->ended)
        *progress = (struct hr_progress){.step = progress->step, .epoch = progress->epoch + 1};
    return true;
}

enum hr_step_result hr_stepper_next(struct hr_stepper *stepper, enum hr_need need,
                                    struct hr_assignment *assignment, struct hr_error *error)
{
    uint64_t steps = stepper->source->options->steps;
    for (;;) {
        if (stepper->ended || is_past_last_epoch(stepper, stepper->progress.epoch) ||
            (steps && stepper->progress.step >= steps)) {
            assignment->after = stepper->progress;
            hr_error_set(error, HR_END, "every batch has been delivered");
            return HR_STEP_STOPPED;
        }
        enum hr_step_result result = fill_step(stepper, need, error);
        if (result != HR_STEP_ASSIGNED)
            return result;
        if (stepper->step.rows > 0)
            return hand_out(stepper, assignment, error);
        if (!leave_step(stepper, error))
            return HR_STEP_STOPPED;
    }
}

unsigned hr_stepper_grant(struct hr_stepper *stepper, uint64_t rows_ahead, bool urgent)
{
    unsigned raised = 0;
    for (size_t i = 0; i < stepper->feed_count; i++)
        raised += hr_feed_grant(&stepper->feeds[i], rows_ahead, urgent && i == stepper->feed_at);
    return raised;
}
