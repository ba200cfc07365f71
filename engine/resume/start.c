#include "engine/resume/start.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "engine/options/layout.h"
#include "engine/source/sample.h"
#include "ops/schema/schema.h"

/* Steps, and the rows of a run that is one long sequence, are counted in 64 bits. This leaves room.
 */
#define START_MAX ((uint64_t)1 << 62)

static enum hr_status check_jump(const struct hr_start_settings *settings,
                                 const struct hr_layout *layout, struct hr_error *error)
{
    if (settings->epoch != HR_COORDINATE_UNSET && settings->step)
        return hr_fail(error, HR_INVALID, "set start_step or start_epoch, not both");
    bool skips_epochs = settings->epoch != HR_COORDINATE_UNSET && settings->epoch;
    if (hr_layout_cursors(layout) && (settings->step || (skips_epochs && layout->span_epochs)))
        return hr_fail(error, HR_INVALID,
                       "with packing, buckets or a token budget only reading tells where a step "
                       "begins, so the run cannot jump there; resume from a position");
    if (skips_epochs && layout->span_epochs)
        return hr_fail(error, HR_INVALID,
                       "with span_epochs an epoch does not begin at a step; use start_step");
    return HR_OK;
}

/* The sources are counted. */
static enum hr_status jump(const struct hr_start_settings *settings,
                           const struct hr_sources *sources, const struct hr_layout *layout,
                           struct hr_progress *start, struct hr_error *error)
{
    uint64_t step = settings->step;
    uint64_t steps = hr_layout_epoch_steps(layout, hr_sources_epoch_records(sources));
    if (!step)
        *start = (struct hr_progress){hr_multiply_saturating(settings->epoch, steps),
                                      settings->epoch, 0, 0};
    else if (layout->span_epochs)
        *start = (struct hr_progress){step, 0, step, 0};
    else if (steps > 0)
        *start = (struct hr_progress){step, step / steps, step % steps, 0};
    else
        return hr_fail(error, HR_MISMATCH, "start_step is %" PRIu64 ", but an epoch has no step",
                       step);
    return HR_OK;
}

static enum hr_status check_countable(const struct hr_sources *sources,
                                      const struct hr_layout *layout, uint64_t step,
                                      struct hr_error *error)
{
    bool counts_rows = layout->span_epochs || hr_sources_mix(sources);
    uint64_t step_max = START_MAX / (counts_rows ? layout->global_batch_size : 1);
    if (step <= step_max)
        return HR_OK;
    return hr_fail(error, HR_LIMIT,
                   "the run would start at step %" PRIu64 ", but with a global batch of %" PRIu64
                   " rows it can start at step %" PRIu64 " at the latest",
                   step, layout->global_batch_size, step_max);
}

/* Without groups, or at an epoch's beginning, the progress says where every split stands. */
static void set_cursors(const struct hr_sources *sources, const struct hr_layout *layout,
                        struct hr_start *start)
{
    uint64_t row = start->progress.epoch_step * hr_layout_split_rows(layout);
    for (uint64_t i = 0; i < hr_layout_rank_splits(layout); i++)
        start->cursors[i] = layout->span_epochs
                                ? hr_sources_locate(sources, hr_layout_first_split(layout) + i, row)
                                : (struct hr_cursor){start->progress.epoch, row, 0};
}

/* The first row of a split whose source is not settled yet. A window's records all are. */
static uint64_t first_free_row(const struct hr_sources *sources, struct hr_cursor cursor)
{
    uint64_t record = cursor.record + (cursor.group ? hr_sources_group_window(sources) : 0);
    return hr_sources_mixed_row(sources, cursor.epoch, record);
}

/* Begin an era, unless the last one has these weights. */
static enum hr_status apply_weights(const struct hr_sources *sources, const struct hr_start *start,
                                    struct hr_identity *identity, struct hr_error *error)
{
    uint32_t era = identity->era_count;
    if (era == 0 && hr_identity_reserve_eras(identity, 1, error) != HR_OK)
        return HR_NO_MEMORY;
    uint32_t *weights = identity->weights + (size_t)era * sources->count;
    size_t size = sources->count * sizeof *weights;
    if (era > 0 && memcmp(weights - sources->count, sources->settings.weights, size) == 0)
        return HR_OK;
    if (era > 0 && start->progress.rank_rows > 0)
        return hr_fail(error, HR_MISMATCH,
                       "resume: the position was saved in the middle of a step, so the weights "
                       "cannot change; they can with one saved between steps");
    memcpy(weights, sources->settings.weights, size);
    identity->era_count++;
    for (size_t i = 0; era > 0 && i < hr_max(identity->cursor_count, 1); i++) {
        uint64_t *starts = hr_identity_era_starts(identity, i);
        starts[era] = first_free_row(sources, start->cursors[i]);
        /* After going back, the eras ahead are cut away. */
        for (uint32_t earlier = 0; earlier < era; earlier++)
            starts[earlier] = hr_min(starts[earlier], starts[era]);
    }
    return HR_OK;
}

/* A rank holds a window for each split that it reads, which can be many after ranks were lost. */
static enum hr_status check_windows_fit(const struct hr_sources *sources,
                                        const struct hr_layout *layout, struct hr_error *error)
{
    uint64_t windows = hr_layout_rank_splits(layout);
    uint64_t rows = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < sources->count; i++) {
        const struct hr_plan *plan = &sources->items[i].plan;
        if (!plan->shard_starts || !hr_plan_shuffles_windows(plan))
            continue;
        uint64_t own =
            hr_min(plan->sizes.window_records, hr_plan_epoch_records(plan) / plan->splits);
        rows += own;
        bytes = hr_add_saturating(
            bytes, hr_multiply_saturating(windows * own, sources->items[i].record_bytes));
    }
    struct hr_memory *memory = sources->items->scan.memory;
    if (windows == 1 || hr_memory_could_hold(memory, bytes))
        return HR_OK;
    return hr_fail(error, HR_LIMIT,
                   "this rank reads %" PRIu64 " of the %" PRIu64
                   " splits, whose windows of %" PRIu64
                   " records take %s, but memory_limit is %s; raise it, or use more ranks",
                   windows, layout->splits, rows, hr_format_size(bytes).text,
                   hr_format_size(hr_memory_usage(memory).limit_bytes).text);
}

enum hr_status hr_find_start(const struct hr_start_settings *settings, struct hr_sources *sources,
                             struct hr_layout *layout, struct hr_schema *schema,
                             struct hr_identity *identity, struct hr_start *start,
                             struct hr_error *error)
{
    struct hr_saved saved = {0};
    enum hr_status status = check_jump(settings, layout, error);
    for (size_t i = 0; status == HR_OK && settings->takes_fingerprint && i < sources->count; i++)
        status = hr_source_take_fingerprint(&sources->items[i], error);
    if (status == HR_OK && settings->resume)
        status = hr_position_read(settings, sources, layout, &saved, error);
    if (status == HR_OK && settings->resume)
        status = hr_position_give_sizes(&saved, sources, error);
    if (status == HR_OK && (!settings->resume || hr_position_number(saved.head, "version") > 1))
        hr_schema_leave_room_for_end(schema);
    if (status == HR_OK && settings->resume)
        hr_identity_keep_length_unit(
            hr_position_value(saved.head, "length_feature", strlen("length_feature")), schema,
            &layout->grouping);
    if (status == HR_OK)
        status = hr_layout_check_ends(layout, error);
    if (status != HR_OK)
        return status;

    /* An epoch's start takes no index if it is the current one, or if steps cannot be counted. */
    struct hr_progress *progress = &start->progress;
    bool grouped = hr_layout_cursors(layout) > 0;
    bool moves = settings->step || settings->epoch != HR_COORDINATE_UNSET;
    bool rewinds = moves && (grouped || settings->epoch == saved.progress.epoch);
    *progress = saved.progress;
    if (rewinds)
        *progress = (struct hr_progress){.step = progress->step - progress->epoch_step,
                                         .epoch = settings->epoch};
    bool needs_index = (moves && !rewinds) || progress->epoch_step > 0 || layout->splits > 1;
    for (size_t i = 0; settings->resume && i < sources->count; i++)
        sources->items[i].needs_proven_index = hr_position_has_old_places(&saved);
    start->cursors = calloc(hr_layout_rank_splits(layout), sizeof *start->cursors);
    status = start->cursors ? hr_sources_plan(sources, layout, needs_index, error)
                            : hr_fail_no_memory(error);
    if (status == HR_OK)
        status = hr_identity_make(identity, sources, layout, schema, error);
    if (status == HR_OK && settings->resume)
        status = hr_position_check_places(&saved, sources, error);
    if (status == HR_OK && settings->resume)
        status = hr_position_restore(&saved, identity, start->cursors, error);
    if (status == HR_OK && !needs_index && !rewinds && start->cursors->record > 0)
        status =
            hr_fail(error, HR_MISMATCH,
                    "resume: the cursor is inside an epoch, but the position at its beginning");
    if (status == HR_OK && moves && !rewinds)
        status = jump(settings, sources, layout, progress, error);
    if (status == HR_OK)
        status = check_countable(sources, layout, progress->step, error);
    if (status == HR_OK && (!grouped || rewinds))
        set_cursors(sources, layout, start);
    if (status == HR_OK && hr_sources_mix(sources))
        status = apply_weights(sources, start, identity, error);
    return status == HR_OK ? check_windows_fit(sources, layout, error) : status;
}
