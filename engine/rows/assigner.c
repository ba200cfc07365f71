#include "engine/rows/assigner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

enum hr_status hr_stepper_open(struct hr_stepper *stepper, const struct hr_sources *sources,
                               const struct hr_layout *layout, const struct hr_identity *identity,
                               const struct hr_start *start, struct hr_error *error)
{
    *stepper = (struct hr_stepper){
        .sources = sources,
        .layout = layout,
        .counted = hr_sources_are_counted(sources) && hr_layout_cursors(layout) == 0,
        .progress = start->progress,
        .granted_threads = UINT64_MAX,
        .rows_to_pass = start->progress.rank_rows,
    };
    size_t count = hr_layout_rank_splits(layout);
    size_t flow_lanes = hr_mixer_lane_count(sources);
    size_t lanes_bytes = count * flow_lanes * sizeof *stepper->lanes;
    stepper->flows = calloc(count, sizeof *stepper->flows);
    stepper->cursors = calloc(count, sizeof *stepper->cursors);
    stepper->lanes = aligned_alloc(_Alignof(struct hr_lane), lanes_bytes);
    if (!stepper->flows || !stepper->cursors || !stepper->lanes)
        return hr_fail_no_memory(error);
    memset(stepper->lanes, 0, lanes_bytes);
    stepper->flow_count = count;
    stepper->lane_count = count * flow_lanes;

    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        struct hr_eras eras = hr_identity_eras(identity, i);
        stepper->cursors[i] = start->cursors[i];
        status = hr_flow_open(&stepper->flows[i], sources, &layout->grouping, &eras,
                              stepper->lanes + i * flow_lanes, hr_layout_first_split(layout) + i,
                              start->cursors[i], error);
    }
    return status;
}

void hr_stepper_close(struct hr_stepper *stepper)
{
    hr_slices_destroy(&stepper->step);
    for (size_t i = 0; i < stepper->flow_count; i++)
        hr_flow_close(&stepper->flows[i]);
    for (size_t i = 0; i < stepper->lane_count; i++)
        hr_lane_close(&stepper->lanes[i]);
    free(stepper->flows);
    free(stepper->cursors);
    free(stepper->lanes);
}

static bool spans_epochs(const struct hr_stepper *stepper)
{
    return stepper->sources->options->span_epochs;
}

/* The records in this step's global batch, by the index. Without one, a full batch is assumed. */
static uint64_t expected_global_rows(const struct hr_stepper *stepper)
{
    uint64_t size = stepper->layout->global_batch_size;
    if (!stepper->counted)
        return size;
    uint64_t epochs = spans_epochs(stepper) ? stepper->sources->options->epochs : 1;
    uint64_t records = hr_multiply_saturating(hr_sources_epoch_records(stepper->sources),
                                              epochs ? epochs : UINT64_MAX);
    uint64_t used = hr_multiply_saturating(stepper->progress.epoch_step, size);
    return hr_min(size, records - hr_min(records, used));
}

static enum hr_step_result stop_no_memory(struct hr_error *error)
{
    (void)hr_fail_no_memory(error);
    return HR_STEP_STOPPED;
}

static uint64_t rank_first_row(const struct hr_layout *layout)
{
    return layout->rank * hr_layout_rank_rows(layout);
}

static uint64_t flow_first_row(const struct hr_stepper *stepper)
{
    return stepper->flows[stepper->flow_at].split * hr_layout_split_rows(stepper->layout);
}

/* Count in rows of the current flow's share, and keep those that fall to this rank. */
static bool add_to_step(struct hr_stepper *stepper, struct hr_slice slice)
{
    const struct hr_layout *layout = stepper->layout;
    uint64_t first = flow_first_row(stepper) + stepper->flow_rows;
    stepper->flow_rows += slice.count;
    uint64_t from = hr_max(first, rank_first_row(layout));
    uint64_t to = hr_min(first + slice.count, rank_first_row(layout) + hr_layout_rank_rows(layout));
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
    uint64_t epochs = stepper->sources->options->epochs;
    return epochs && epoch >= epochs;
}

/* Whether a flow has more for this step. One whose groups ran out early waits for the others. */
static bool flows_on(const struct hr_stepper *stepper, const struct hr_flow *flow)
{
    return spans_epochs(stepper) ? !is_past_last_epoch(stepper, flow->cursor.epoch)
                                 : flow->cursor.epoch == stepper->progress.epoch;
}

/* Whether the data may have any record, so that spanning its epochs can come to an end. */
static bool may_have_records(const struct hr_stepper *stepper)
{
    const struct hr_sources *sources = stepper->sources;
    return hr_sources_are_counted(sources) ? hr_sources_epoch_records(sources) > 0
                                           : stepper->saw_record;
}

/* Take the current flow's share. In a last step that includes reaching the flow's end. */
static enum hr_step_result take_share(struct hr_stepper *stepper, enum hr_need need,
                                      struct hr_error *error)
{
    struct hr_flow *flow = &stepper->flows[stepper->flow_at];
    uint64_t share = hr_layout_split_rows(stepper->layout);
    uint64_t wanted = share + (expected_global_rows(stepper) < stepper->layout->global_batch_size);
    while (stepper->flow_rows < wanted && flows_on(stepper, flow)) {
        if (stepper->step.rows == 0)
            stepper->step_epoch = flow->cursor.epoch;
        struct hr_slice slice;
        stepper->saw_record |= flow->cursor.record > 0;
        switch (hr_flow_take(flow, wanted - stepper->flow_rows, need, &slice, error)) {
        case HR_FEED_ROWS:
            stepper->saw_record = true;
            if (!add_to_step(stepper, slice))
                return stop_no_memory(error);
            break;
        case HR_FEED_EPOCH_END:
            if (!may_have_records(stepper))
                return HR_STEP_ASSIGNED;
            break;
        case HR_FEED_WAITING:
            return HR_STEP_WAITING;
        case HR_FEED_NO_ROOM:
            return HR_STEP_NO_ROOM;
        case HR_FEED_FAILED:
            return HR_STEP_STOPPED;
        }
    }
    return HR_STEP_ASSIGNED;
}

static enum hr_step_result fill_step(struct hr_stepper *stepper, enum hr_need need,
                                     struct hr_error *error)
{
    const struct hr_layout *layout = stepper->layout;
    uint64_t share = hr_layout_split_rows(layout);
    for (; stepper->flow_at < stepper->flow_count; stepper->flow_at++, stepper->flow_rows = 0) {
        enum hr_step_result result = take_share(stepper, need, error);
        if (result != HR_STEP_ASSIGNED)
            return result;
        stepper->flows_left++;
        if (stepper->counted) {
            stepper->global_rows = expected_global_rows(stepper);
            stepper->epoch_goes_on = stepper->global_rows == layout->global_batch_size;
        } else {
            stepper->global_rows += stepper->flow_rows;
            stepper->epoch_goes_on |= stepper->flow_rows == share;
        }
        struct hr_slice fillers = {.count = (uint32_t)(share - hr_min(share, stepper->flow_rows))};
        if (layout->remainder == HR_REMAINDER_PAD && stepper->global_rows > 0 &&
            !add_to_step(stepper, fillers))
            return stop_no_memory(error);
    }
    bool passed = hr_slices_move(&stepper->step, stepper->rows_to_pass, NULL);
    stepper->rows_to_pass = 0;
    return passed ? HR_STEP_ASSIGNED : stop_no_memory(error);
}

static bool step_makes_batches(const struct hr_stepper *stepper)
{
    return stepper->layout->remainder == HR_REMAINDER_DROP ? stepper->epoch_goes_on
                                                           : stepper->global_rows > 0;
}

static struct hr_progress after_step(struct hr_progress progress)
{
    return (struct hr_progress){progress.step + 1, progress.epoch, progress.epoch_step + 1, 0};
}

/* Inside a step, a position is the step's start and the rows since. */
static void note_position(const struct hr_stepper *stepper, bool ends_step,
                          struct hr_assignment *assignment)
{
    assignment->after = ends_step ? after_step(stepper->progress) : stepper->progress;
    for (size_t i = 0; i < hr_layout_cursors(stepper->layout); i++)
        assignment->cursors[i] = ends_step ? stepper->flows[i].cursor : stepper->cursors[i];
}

static enum hr_step_result hand_out(struct hr_stepper *stepper, struct hr_assignment *assignment,
                                    struct hr_error *error)
{
    const struct hr_layout *layout = stepper->layout;
    assignment->dropped = !step_makes_batches(stepper);
    uint64_t rows = assignment->dropped ? stepper->step.rows : layout->batch_size;
    if (!hr_assignment_take(assignment, &stepper->step, rows, layout))
        return stop_no_memory(error);
    assignment->first_row = rank_first_row(layout) + stepper->progress.rank_rows;
    /* It counts batches there, whose rows' numbers must not overlap. */
    if (hr_groups_batches(&layout->grouping))
        assignment->first_row <<= 32;
    assignment->step_key = hr_plan_step_key(&stepper->sources->items->plan, stepper->progress.step);
    stepper->progress.rank_rows += rows;
    assignment->epoch = stepper->step_epoch;
    assignment->step = stepper->progress.step;
    note_position(stepper, stepper->step.rows == 0, assignment);
    return HR_STEP_ASSIGNED;
}

/* Take away what the current flow has dropped. Of the ranks that share it, the first counts it. */
static enum hr_step_result take_leftovers(struct hr_stepper *stepper,
                                          struct hr_assignment *assignment, struct hr_error *error)
{
    struct hr_flow *flow = &stepper->flows[stepper->flow_at];
    bool counts = flow_first_row(stepper) >= rank_first_row(stepper->layout);
    assignment->dropped = true;
    assignment->epoch = flow->cursor.epoch;
    if (!hr_slices_move(&flow->dropped, flow->dropped.rows, counts ? &assignment->slices : NULL))
        return stop_no_memory(error);
    return HR_STEP_ASSIGNED;
}

static void blame_barren_epoch(const struct hr_stepper *stepper, struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH,
                 "the run is endless, but an epoch yields no batch: the %" PRIu64
                 " shards hold %" PRIu64 " records",
                 stepper->sources->shard_count, stepper->global_rows);
    if (stepper->global_rows > 0)
        hr_error_append(error,
                        ", and remainder=drop needs %" PRIu64
                        "; lower batch_size, or set span_epochs or remainder=pad",
                        stepper->layout->global_batch_size);
}

/* False if the run would go on for ever without a batch. */
static bool leave_step(struct hr_stepper *stepper, struct hr_error *error)
{
    struct hr_progress *progress = &stepper->progress;
    if (step_makes_batches(stepper))
        *progress = after_step(*progress);
    progress->rank_rows = 0;
    if (!stepper->epoch_goes_on) {
        if (progress->epoch_step == 0 && stepper->sources->options->epochs == 0) {
            blame_barren_epoch(stepper, error);
            return false;
        }
        stepper->ended = spans_epochs(stepper);
        if (!stepper->ended)
            *progress = (struct hr_progress){.step = progress->step, .epoch = progress->epoch + 1};
    }
    for (size_t i = 0; i < stepper->flow_count; i++)
        stepper->cursors[i] = stepper->flows[i].cursor;
    stepper->flow_at = stepper->global_rows = 0;
    stepper->epoch_goes_on = false;
    return true;
}

enum hr_step_result hr_stepper_next(struct hr_stepper *stepper, enum hr_need need,
                                    struct hr_assignment *assignment, struct hr_error *error)
{
    uint64_t steps = stepper->sources->options->steps;
    for (;;) {
        if (stepper->ended || is_past_last_epoch(stepper, stepper->progress.epoch) ||
            (steps && stepper->progress.step >= steps)) {
            note_position(stepper, false, assignment);
            hr_error_set(error, HR_END, "every batch has been delivered");
            return HR_STEP_STOPPED;
        }
        enum hr_step_result result = fill_step(stepper, need, error);
        if (result == HR_STEP_WAITING && stepper->flows[stepper->flow_at].dropped.rows > 0)
            return take_leftovers(stepper, assignment, error);
        if (result != HR_STEP_ASSIGNED)
            return result;
        if (stepper->step.rows > 0)
            return hand_out(stepper, assignment, error);
        if (!leave_step(stepper, error))
            return HR_STEP_STOPPED;
    }
}

unsigned hr_stepper_grant(struct hr_stepper *stepper, uint64_t threads, bool urgent)
{
    size_t count = stepper->flow_count;
    size_t changed =
        threads == stepper->granted_threads ? hr_min(stepper->flows_left + 1, count) : count;
    unsigned raised = 0;
    for (size_t i = stepper->granted_flow; changed > 0; changed--, i = i + 1 == count ? 0 : i + 1)
        raised += hr_flow_grant(&stepper->flows[i], threads, urgent && i == stepper->flow_at);
    stepper->granted_threads = threads;
    stepper->granted_flow = stepper->flow_at < count ? stepper->flow_at : 0;
    stepper->flows_left = 0;
    return raised;
}
