#include "engine/start/start.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "engine/resume/cursors.h"
#include "engine/resume/history.h"
#include "engine/resume/roster.h"
#include "engine/source/sample.h"
#include "engine/start/changes.h"
#include "engine/start/counts.h"
#include "engine/start/jump.h"
#include "engine/start/weights.h"
#include "engine/start/yields.h"

/* Steps, and the rows of one long sequence, are counted in 64 bits. This leaves room. */
#define START_MAX ((uint64_t)1 << 62)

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

/* ---- Before the plan ---- */

static enum hr_status read_position(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_saved *saved = &opening->saved;
    enum hr_status status = hr_position_read(opening->settings->resume, saved, error);
    if (status == HR_OK)
        status = hr_roster_match(saved, opening->settings, opening->sources, error);
    if (status == HR_OK)
        status = hr_position_check_layout(saved, opening->settings, opening->layout, error);
    if (status == HR_OK)
        status = hr_history_read(saved, opening->sources, opening->layout, error);
    if (status != HR_OK)
        return status;
    opening->start->progress = saved->progress;
    hr_identity_keep_length_unit(hr_position_word(saved->head, "length_feature"),
                                 opening->sources->items->preparation->schema,
                                 &opening->layout->grouping);
    for (size_t i = 0; i < opening->sources->count; i++)
        opening->sources->items[i].needs_proven_index = hr_position_has_old_places(saved);
    return HR_OK;
}

static enum hr_status settle_run(struct hr_opening *opening, struct hr_schema *schema,
                                 struct hr_error *error)
{
    const struct hr_start_settings *settings = opening->settings;
    struct hr_layout *layout = opening->layout;
    enum hr_status status = hr_jump_check(settings, layout, error);
    for (size_t i = 0;
         status == HR_OK && settings->takes_fingerprint && i < opening->sources->count; i++)
        status = hr_source_take_fingerprint(&opening->sources->items[i], error);
    if (status == HR_OK && settings->resume)
        status = read_position(opening, error);
    if (status == HR_OK)
        status = hr_weights_settle_unit(opening, error);
    if (status != HR_OK)
        return status;
    hr_sources_seat(opening->sources, layout);
    if (layout->grouping.kind == HR_GROUPING_BEST_FIT && (layout->group_rules & HR_RULE_CUT_LONG)) {
        layout->grouping.length_max = HR_LENGTH_MAX - 1;
        hr_schema_leave_room_for_end(schema);
    }
    return settings->resume ? hr_changes_begin(opening, error) : HR_OK;
}

/* ---- After it ---- */

static enum hr_status restore(struct hr_opening *opening, struct hr_error *error)
{
    const struct hr_saved *saved = &opening->saved;
    enum hr_status status = hr_position_check_places(saved, opening->sources, error);
    if (status == HR_OK)
        status = hr_position_check_order(saved, opening->settings, opening->identity, error);
    if (status == HR_OK)
        status = hr_roster_check_shuffles(saved, opening->sources, error);
    if (status == HR_OK && hr_sources_mix(opening->sources))
        status = hr_history_read_eras(saved, opening->layout, opening->identity, error);
    if (status == HR_OK)
        status = hr_cursors_read(saved, opening->sources, opening->layout, opening->identity,
                                 opening->start->cursors, opening->has_cursor, error);
    return status == HR_OK ? hr_changes_finish(opening, error) : status;
}

/* In a grouped mix: find where the eras began in the splits that the position has no cursor for. */
static enum hr_status find_eras(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_identity *identity = opening->identity;
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && identity->era_points && i < identity->cursor_count; i++) {
        if (opening->has_cursor[i])
            continue;
        if (identity->lacks_era_points)
            return hr_fail(
                error, HR_MISMATCH,
                "resume: the position has no cursor for split %" PRIu64
                ", and version 0.1 did not save when this run's weights changed; resume from "
                "all the ranks' positions, one after another",
                identity->first_split + i);
        status = hr_replay_find_eras(&opening->replay, hr_identity_eras(identity, i),
                                     identity->era_points, identity->first_split + i,
                                     hr_identity_era_starts(identity, i), error);
    }
    return status;
}

/* In a mix of packed rows, replay each source for the rows that the schedule has given it. */
static enum hr_status find_marks(struct hr_opening *opening, struct hr_replayed stream,
                                 struct hr_error *error)
{
    const struct hr_sources *sources = opening->sources;
    size_t words = opening->identity->mark_words;
    uint64_t *cursor = stream.cursor;
    uint64_t own[HR_CURSOR_MARKS + HR_MARK_OPEN + 1] = {0};
    uint64_t counts[HR_SOURCES_MAX];
    hr_schedule_count(stream.eras, stream.split, cursor[HR_CURSOR_MIXED_ROW], counts);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < sources->count; i++) {
        stream.source = &sources->items[i];
        stream.epoch = stream.source->has_own_epochs ? sources->first_epoch : 0;
        stream.groups_max = counts[stream.source->slot];
        stream.cursor = own;
        status = hr_replay_groups(&opening->replay, &stream, error);
        memcpy(cursor + HR_CURSOR_MARKS + i * words, own + HR_CURSOR_MARKS, words * sizeof *own);
    }
    return status;
}

static enum hr_status find_cursor(struct hr_opening *opening, size_t own, struct hr_error *error)
{
    const struct hr_sources *sources = opening->sources;
    const struct hr_identity *identity = opening->identity;
    struct hr_point point = hr_opening_point(opening);
    struct hr_eras eras = hr_identity_eras(identity, own);
    double splits = (double)identity->cursor_count;
    uint64_t *cursor = opening->start->cursors + own * identity->cursor_words;
    struct hr_replayed stream = {.source = hr_sources_mix(sources) ? NULL : sources->items,
                                 .eras = &eras,
                                 .split = identity->first_split + own,
                                 .epoch = point.epoch,
                                 .groups_max = point.row,
                                 .progress_from = (double)own / splits,
                                 .progress_to = (double)(own + 1) / splits,
                                 .cursor = cursor};
    bool is_known = opening->has_cursor[own] && !hr_jumps(opening->settings);
    if (is_known && !hr_sources_are_counted(sources) &&
        cursor[HR_CURSOR_MARKS + HR_MARK_RECORD] > 0)
        return hr_fail(error, HR_MISMATCH,
                       "resume: the cursor is inside an epoch, but the position at its beginning");
    if (!opening->layout->packs_each_source)
        return is_known ? HR_OK : hr_replay_groups(&opening->replay, &stream, error);
    /* A rank that has dropped its epoch's remainder is at the same step, but further on. */
    uint64_t row = hr_opening_mixed_row(opening, point);
    is_known &= opening->saved.slot_count == 1 || cursor[HR_CURSOR_MIXED_ROW] == row;
    cursor[HR_CURSOR_EPOCH] =
        hr_sources_locate(sources, opening->layout, stream.split, point).epoch;
    cursor[HR_CURSOR_MIXED_ROW] = row;
    return is_known ? HR_OK : find_marks(opening, stream, error);
}

static enum hr_status find_cursors(struct hr_opening *opening, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < opening->identity->cursor_count; i++)
        status = find_cursor(opening, i, error);
    return status;
}

/* Plan the run, and find the step that it starts at. Cursors that are missing are left for later.
 */
static enum hr_status find_progress(struct hr_opening *opening, struct hr_schema *schema,
                                    bool needs_index, struct hr_error *error)
{
    const struct hr_start_settings *settings = opening->settings;
    struct hr_sources *sources = opening->sources;
    struct hr_layout *layout = opening->layout;
    struct hr_identity *identity = opening->identity;
    enum hr_status status = settle_run(opening, schema, error);
    if (status != HR_OK)
        return status;
    needs_index |=
        hr_jump_counts(opening) || (opening->saved.progress.epoch_step > 0 && !hr_jumps(settings));
    status = hr_sources_plan(sources, layout, needs_index, error);
    if (status == HR_OK)
        status = hr_balance_yields(opening, error);
    if (status == HR_OK)
        status = hr_weights_measure(opening, error);
    if (status == HR_OK)
        status = hr_identity_make(identity, sources, layout, schema, error);
    if (status != HR_OK)
        return status;
    opening->start->cursors =
        calloc(identity->cursor_count * identity->cursor_words + 1, sizeof(uint64_t));
    opening->has_cursor = calloc(hr_layout_rank_splits(layout), sizeof *opening->has_cursor);
    if (!opening->start->cursors || !opening->has_cursor)
        return hr_fail_no_memory(error);
    /* A new mix has its one era from the start, and a resumed one may begin another later. */
    status = settings->resume          ? restore(opening, error)
             : hr_sources_mix(sources) ? hr_weights_apply(opening, error)
                                       : HR_OK;
    if (status == HR_OK)
        status = find_eras(opening, error);
    if (status == HR_OK)
        status = hr_history_write(identity, sources, layout, error);
    if (status == HR_OK && settings->resume)
        status = hr_count_check_end(opening, error);
    if (status == HR_OK && hr_jumps(settings))
        status = hr_jump(opening, error);
    return status == HR_OK ? check_countable(sources, layout, opening->start->progress.step, error)
                           : status;
}

/*
 * A grouped mix's new era begins where its cursors say. In a mix of packed rows it is the other way
 * round: the eras say how far each source has got.
 */
static enum hr_status find_place(struct hr_opening *opening, bool needs_cursors,
                                 struct hr_error *error)
{
    bool reweighs = opening->settings->resume && hr_sources_mix(opening->sources);
    bool cursors_first = opening->identity->era_points != NULL;
    enum hr_status status = cursors_first ? find_cursors(opening, error) : HR_OK;
    if (status == HR_OK && reweighs)
        status = hr_weights_apply(opening, error);
    if (status == HR_OK && needs_cursors && !cursors_first)
        status = find_cursors(opening, error);
    return status == HR_OK
               ? hr_history_write(opening->identity, opening->sources, opening->layout, error)
               : status;
}

/* Only steps that a resumed run can find again may lend their rows to later ones. */
static bool lends_back(const struct hr_opening *opening)
{
    const struct hr_layout *layout = opening->layout;
    /* A mix that has changed may have lost the source of those rows. */
    if (!layout->replaces_bad || opening->identity->era_count > 1)
        return false;
    /* Under a filter it takes a replay: of the data itself under a map, and of no use if every step
     * has others after it. */
    return !layout->selects || (!layout->maps && layout->epochs > 0);
}

/* Find the first of the steps that lend rows to the one that the run starts at. */
static enum hr_status find_earlier_steps(struct hr_opening *opening, struct hr_error *error)
{
    const struct hr_layout *layout = opening->layout;
    struct hr_start *start = opening->start;
    struct hr_progress at = start->earlier = start->progress;
    start->lends_back = true;
    if (layout->steps && at.step >= layout->steps)
        return HR_OK;
    uint64_t since_change = at.epoch_step - hr_layout_batch_change(layout, at.epoch).epoch_step;
    uint64_t back = hr_min(hr_layout_lending_steps(layout), hr_min(at.step, since_change));
    start->earlier = (struct hr_progress){at.step - back, at.epoch, at.epoch_step - back, 0};
    size_t count = opening->identity->cursor_count;
    if (back == 0 || count == 0)
        return HR_OK;
    start->earlier_cursors = calloc(count * opening->identity->cursor_words, sizeof(uint64_t));
    if (!start->earlier_cursors)
        return hr_fail_no_memory(error);
    struct hr_start earlier = {.progress = start->earlier, .cursors = start->earlier_cursors};
    memset(opening->has_cursor, 0, count * sizeof *opening->has_cursor);
    opening->start = &earlier;
    enum hr_status status = find_cursors(opening, error);
    opening->start = start;
    return status;
}

static struct hr_opening *open_opening(const struct hr_start_settings *settings,
                                       struct hr_sources *sources, struct hr_layout *layout,
                                       struct hr_identity *identity, struct hr_start *start)
{
    struct hr_opening *opening = malloc(sizeof *opening);
    if (opening)
        *opening = (struct hr_opening){settings, sources,
                                       layout,   identity,
                                       start,    .replay = {.sources = sources, .layout = layout}};
    return opening;
}

static void close_opening(struct hr_opening *opening)
{
    hr_replay_close(&opening->replay);
    for (size_t i = 0; i < HR_COUNT_OF(opening->counted); i++)
        free(opening->counted[i].groups);
    free(opening->has_cursor);
    free(opening);
}

enum hr_status hr_find_start(const struct hr_start_settings *settings, struct hr_sources *sources,
                             struct hr_layout *layout, struct hr_schema *schema,
                             struct hr_identity *identity, struct hr_start *start,
                             struct hr_error *error)
{
    struct hr_opening *opening = open_opening(settings, sources, layout, identity, start);
    if (!opening)
        return hr_fail_no_memory(error);
    enum hr_status status = find_progress(opening, schema, false, error);
    if (status == HR_OK)
        status = check_windows_fit(sources, layout, error);
    if (status == HR_OK)
        status = find_place(opening, true, error);
    if (status == HR_OK && hr_counts_are_needed(layout))
        status = hr_count_run(opening, error);
    if (status == HR_OK && lends_back(opening))
        status = find_earlier_steps(opening, error);
    close_opening(opening);
    return status;
}

enum hr_status hr_find_epoch_length(const struct hr_start_settings *settings,
                                    struct hr_sources *sources, struct hr_layout *layout,
                                    struct hr_schema *schema, struct hr_identity *identity,
                                    uint64_t *records, uint64_t *batches, struct hr_error *error)
{
    if (batches && layout->span_epochs && layout->grouping.kind != HR_GROUPING_NONE)
        return hr_fail(error, HR_INVALID,
                       "with packing, buckets, a token budget, a filter or a map, and with "
                       "epochs=0 or span_epochs, an "
                       "epoch has no batches of its own to count");
    struct hr_start start = {0};
    struct hr_opening *opening = open_opening(settings, sources, layout, identity, &start);
    if (!opening)
        return hr_fail_no_memory(error);
    enum hr_status status = find_progress(opening, schema, true, error);
    uint64_t epoch = start.progress.epoch;
    uint64_t rows = status == HR_OK ? hr_sources_epoch_rows(sources, epoch) : 0;
    *records = layout->packs_each_source ? 0 : rows;
    for (size_t i = 0; status == HR_OK && layout->packs_each_source && i < sources->count; i++)
        *records += hr_source_records(&sources->items[i]);
    if (status == HR_OK && batches && hr_layout_needs_lengths(layout)) {
        status = find_place(opening, false, error);
        /* A run that is over has the length of its last epoch. */
        if (status == HR_OK)
            status = hr_count_batches(opening, hr_min(epoch, layout->epochs - 1), batches, error);
    } else if (status == HR_OK && batches) {
        /* Where batches span epochs, a change of batch counts from the start of the run. */
        if (layout->span_epochs)
            layout->batch_change = (struct hr_batch_change){0};
        *batches = hr_layout_epoch_batches(layout, epoch, rows);
    }
    close_opening(opening);
    free(start.cursors);
    return status;
}
