#include "engine/rows/assigner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "engine/rows/mix.h"
#include "engine/rows/packed_mix.h"

/* ---- Opening and closing ---- */

/* Chain the kinds of stream that the run needs. NULL if memory is refused. */
static struct hr_stream *open_stream(struct hr_assigner *assigner, const struct hr_eras *eras,
                                     uint64_t split, const uint64_t *cursor)
{
    const struct hr_sources *sources = assigner->sources;
    const struct hr_layout *layout = assigner->layout;
    const struct hr_source *lone = hr_sources_mix(sources) ? NULL : sources->items;
    struct hr_point point = hr_layout_point(layout, assigner->progress);
    if (hr_layout_needs_lengths(layout)) {
        struct hr_group_stream_config config = {
            sources, lone, layout, eras, split, point, cursor + HR_CURSOR_MARKS};
        return hr_group_stream_open(&config, &assigner->supply);
    }
    struct hr_cursor start = hr_sources_locate(sources, layout, split, point);
    if (layout->packs_each_source)
        return hr_packed_mix_open(sources, layout, eras, split, start, cursor, &assigner->supply);
    return lone ? (struct hr_stream *)hr_source_stream_open(lone, split, start, &assigner->supply)
                : hr_mix_open(sources, layout, eras, split, start, &assigner->supply);
}

/* With many splits and sources even the streams' own state is large, so it counts. */
static enum hr_status charge(struct hr_assigner *assigner, size_t splits, struct hr_error *error)
{
    const struct hr_sources *sources = assigner->sources;
    uint64_t bytes = hr_mix_bytes(sources) + 3 * assigner->cursor_words * sizeof *assigner->cursors;
    for (size_t i = 0; i < sources->count; i++) {
        /* A task has a slot in its queue, and one among those that wait for memory. */
        uint64_t tasks = hr_source_lanes(&sources->items[i]) + 2 * HR_STREAM_TASKS_MAX;
        bytes += hr_source_stream_bytes(&sources->items[i]) + tasks * 2 * sizeof(uint64_t);
    }
    bytes *= splits;
    struct hr_memory *memory = sources->items->scan.memory;
    if (!hr_memory_charge(memory, bytes, HR_NEED_NOW))
        return hr_fail(error, HR_LIMIT, "memory_limit is %s, but the state of the readers takes %s",
                       hr_format_size(hr_memory_usage(memory).limit_bytes).text,
                       hr_format_size(bytes).text);
    assigner->charged_bytes = bytes;
    return HR_OK;
}

enum hr_status hr_assigner_open(struct hr_assigner *assigner, const struct hr_sources *sources,
                                const struct hr_layout *layout, const struct hr_identity *identity,
                                const struct hr_start *start, struct hr_error *error)
{
    size_t splits = hr_layout_rank_splits(layout);
    *assigner = (struct hr_assigner){
        .sources = sources,
        .layout = layout,
        .split_rows = hr_layout_split_rows(layout),
        .rank_rows = hr_layout_rank_rows(layout),
        .rank_first_row = layout->rank * hr_layout_rank_rows(layout),
        .is_counted = hr_sources_are_counted(sources) && !hr_layout_needs_lengths(layout),
        .cursor_words = identity->cursor_words,
        .counts = start->counts,
        .progress = start->progress,
        .steps = layout->steps,
        .rows_to_pass = start->progress.rank_rows,
        .saw_record = start->progress.epoch_step > 0,
    };
    enum hr_status status = charge(assigner, splits, error);
    if (status != HR_OK)
        return status;
    size_t words = assigner->cursor_words;
    assigner->streams = calloc(splits, sizeof(struct hr_stream *));
    assigner->cursors = calloc(splits * words + 1, sizeof *assigner->cursors);
    if (!hr_lane_supply_create(&assigner->supply, sources, splits) || !assigner->streams ||
        !assigner->cursors)
        return hr_fail_no_memory(error);
    if (words)
        memcpy(assigner->cursors, start->cursors, splits * words * sizeof *assigner->cursors);
    for (size_t i = 0; i < splits; i++, assigner->stream_count++) {
        struct hr_eras eras = hr_identity_eras(identity, i);
        assigner->streams[i] = open_stream(assigner, &eras, hr_layout_first_split(layout) + i,
                                           assigner->cursors + i * words);
        if (!assigner->streams[i])
            return hr_fail_no_memory(error);
    }
    return HR_OK;
}

void hr_assigner_close(struct hr_assigner *assigner)
{
    hr_slices_destroy(&assigner->step);
    for (size_t i = 0; i < assigner->stream_count; i++)
        hr_stream_close(assigner->streams[i]);
    hr_lane_supply_destroy(&assigner->supply);
    free((void *)assigner->streams);
    free(assigner->cursors);
    if (assigner->charged_bytes)
        hr_memory_refund(assigner->sources->items->scan.memory, assigner->charged_bytes);
}

/* ---- Filling a step ---- */

/* The records in this step's global batch, by the index. Without one, a full batch is assumed. */
static uint64_t expected_global_rows(const struct hr_assigner *assigner)
{
    const struct hr_layout *layout = assigner->layout;
    uint64_t size = layout->global_batch_size;
    if (!assigner->is_counted)
        return size;
    uint64_t rows = layout->span_epochs
                        ? hr_sources_run_rows(assigner->sources, layout->epochs)
                        : hr_sources_epoch_rows(assigner->sources, assigner->progress.epoch);
    uint64_t used =
        hr_multiply_saturating(hr_layout_point(layout, assigner->progress).row, layout->splits);
    return hr_min(size, rows - hr_min(rows, used));
}

/* With counts, which ranks agree on whatever their own splits hold: whether this step is an
 * epoch's. */
static bool is_counted_step(const struct hr_assigner *assigner)
{
    const struct hr_step_counts *counts = &assigner->counts;
    uint64_t epoch = assigner->progress.epoch - counts->first_epoch;
    return epoch < counts->count && assigner->progress.epoch_step < counts->steps[epoch];
}

static enum hr_stream_result fail_no_memory(struct hr_round *round)
{
    (void)hr_fail_no_memory(round->error);
    return HR_STREAM_FAILED;
}

static uint64_t stream_first_row(const struct hr_assigner *assigner)
{
    return assigner->streams[assigner->current]->split * assigner->split_rows;
}

/* Of the ranks that share the current stream, the first counts what it leaves out. */
static bool is_first_to_read(const struct hr_assigner *assigner)
{
    return stream_first_row(assigner) >= assigner->rank_first_row;
}

/* Count in rows of the current stream's share, and keep those that fall to this rank. */
static bool add_to_step(struct hr_assigner *assigner, struct hr_slice slice)
{
    uint64_t first = stream_first_row(assigner) + assigner->current_rows;
    assigner->current_rows += slice.count;
    uint64_t from = hr_max(first, assigner->rank_first_row);
    uint64_t to = hr_min(first + slice.count, assigner->rank_first_row + assigner->rank_rows);
    if (from >= to) {
        hr_window_release(slice.window);
        return true;
    }
    slice.first += (uint32_t)(from - first);
    slice.count = (uint32_t)(to - from);
    return hr_slices_add(&assigner->step, slice);
}

/* Whether a stream has more for this step. One whose groups ran out early waits for the others. */
static bool has_more(const struct hr_assigner *assigner, const struct hr_stream *stream)
{
    return assigner->layout->span_epochs ? !hr_is_past_last_epoch(assigner->layout, stream->epoch)
                                         : stream->epoch == assigner->progress.epoch;
}

/* Whether the data may have any record, so that spanning its epochs can come to an end. */
static bool may_have_records(const struct hr_assigner *assigner, const struct hr_stream *stream)
{
    if (hr_sources_are_counted(assigner->sources))
        return hr_sources_run_rows(assigner->sources, 0) > 0;
    /* A whole epoch's records may be waiting in open groups. */
    return assigner->saw_record ||
           (hr_layout_needs_lengths(assigner->layout) && hr_group_stream_saw_record(stream));
}

static enum hr_stream_result take_share(struct hr_assigner *assigner, struct hr_round *round)
{
    struct hr_stream *stream = assigner->streams[assigner->current];
    /* In a last step, asking for one row more than there can be takes the stream to its end. */
    bool is_last_step = expected_global_rows(assigner) < assigner->layout->global_batch_size;
    uint64_t wanted = assigner->split_rows + is_last_step;
    while (assigner->current_rows < wanted && has_more(assigner, stream)) {
        if (assigner->step.rows == 0)
            assigner->step_epoch = stream->epoch;
        struct hr_slice slice;
        enum hr_stream_result result =
            stream->kind->take(stream, wanted - assigner->current_rows, round, &slice);
        assigner->filtered += is_first_to_read(assigner) ? round->filtered : 0;
        round->filtered = 0;
        if (result == HR_STREAM_ROWS) {
            assigner->saw_record = true;
            if (!add_to_step(assigner, slice))
                return fail_no_memory(round);
        } else if (result != HR_STREAM_EPOCH_END) {
            if (result == HR_STREAM_FAILED && round->error->status == HR_OK)
                hr_skip_expand(stream->failure, round->error);
            return result;
        } else if (!may_have_records(assigner, stream)) {
            break;
        }
    }
    return HR_STREAM_ROWS;
}

static enum hr_stream_result fill_step(struct hr_assigner *assigner, struct hr_round *round)
{
    const struct hr_layout *layout = assigner->layout;
    uint64_t share = assigner->split_rows;
    for (; assigner->current < assigner->stream_count;
         assigner->current++, assigner->current_rows = 0) {
        enum hr_stream_result result = take_share(assigner, round);
        if (result != HR_STREAM_ROWS)
            return result;
        assigner->touched++;
        if (assigner->is_counted) {
            assigner->global_rows = expected_global_rows(assigner);
            assigner->epoch_goes_on = assigner->global_rows == layout->global_batch_size;
        } else {
            assigner->global_rows += assigner->current_rows;
            assigner->epoch_goes_on |= assigner->current_rows == share || is_counted_step(assigner);
        }
        if (layout->remainder == HR_REMAINDER_DROP && is_counted_step(assigner) &&
            assigner->current_rows < share) {
            hr_error_set(round->error, HR_MISMATCH,
                         "split %" PRIu64
                         " ended before the step that its stored lengths promised, so "
                         "a shard has changed but kept its size and time; touch it, and resume",
                         assigner->streams[assigner->current]->split);
            return HR_STREAM_FAILED;
        }
        struct hr_slice fillers = {.count =
                                       (uint32_t)(share - hr_min(share, assigner->current_rows))};
        if (layout->remainder == HR_REMAINDER_PAD &&
            (assigner->global_rows > 0 || is_counted_step(assigner)) &&
            !add_to_step(assigner, fillers))
            return fail_no_memory(round);
    }
    bool passed = hr_slices_move(&assigner->step, assigner->rows_to_pass, NULL);
    assigner->rows_to_pass = 0;
    return passed ? HR_STREAM_ROWS : fail_no_memory(round);
}

/* ---- Handing it out ---- */

static bool step_makes_batches(const struct hr_assigner *assigner)
{
    if (assigner->counts.count > 0)
        return is_counted_step(assigner);
    return assigner->layout->remainder == HR_REMAINDER_DROP ? assigner->epoch_goes_on
                                                            : assigner->global_rows > 0;
}

static struct hr_progress after_step(struct hr_progress progress)
{
    return (struct hr_progress){progress.step + 1, progress.epoch, progress.epoch_step + 1, 0};
}

static void note_cursors(const struct hr_assigner *assigner, uint64_t *cursors)
{
    for (size_t i = 0; assigner->cursor_words && i < assigner->stream_count; i++)
        assigner->streams[i]->kind->note(assigner->streams[i],
                                         cursors + i * assigner->cursor_words);
}

/* Inside a step, a position is the step's start and the rows since. */
static void note_position(const struct hr_assigner *assigner, bool ends_step,
                          struct hr_assignment *assignment)
{
    assignment->after = ends_step ? after_step(assigner->progress) : assigner->progress;
    if (ends_step)
        note_cursors(assigner, assignment->cursors);
    else
        memcpy(assignment->cursors, assigner->cursors,
               assigner->stream_count * assigner->cursor_words * sizeof *assigner->cursors);
}

static enum hr_stream_result hand_out(struct hr_assigner *assigner, struct hr_round *round,
                                      struct hr_assignment *assignment)
{
    const struct hr_layout *layout = assigner->layout;
    assignment->is_dropped = !step_makes_batches(assigner);
    uint64_t rows = assignment->is_dropped ? assigner->step.rows : layout->batch_size;
    if (!hr_slices_move(&assigner->step, rows, &assignment->slices))
        return fail_no_memory(round);
    assignment->first_row = assigner->rank_first_row + assigner->progress.rank_rows;
    /* With buckets, first_row counts batches. Shift it, so that each batch's rows get numbers of
     * their own. */
    if (hr_groups_batches(&layout->grouping))
        assignment->first_row <<= 32;
    assignment->step_key = hr_plan_step_key(&assigner->sources->keys, assigner->progress.step);
    assigner->progress.rank_rows += rows;
    assignment->epoch = layout->span_epochs ? assigner->step_epoch : assigner->progress.epoch;
    assignment->step = assigner->progress.step;
    note_position(assigner, assigner->step.rows == 0, assignment);
    return HR_STREAM_ROWS;
}

/* Take away the groups that the current stream has dropped. */
static enum hr_stream_result hand_out_leftovers(struct hr_assigner *assigner,
                                                struct hr_round *round,
                                                struct hr_assignment *assignment)
{
    struct hr_stream *stream = assigner->streams[assigner->current];
    struct hr_slice leftovers = hr_slice_take(&stream->dropped, UINT64_MAX);
    assignment->is_dropped = true;
    assignment->epoch = stream->epoch;
    if (!is_first_to_read(assigner))
        hr_window_release(leftovers.window);
    else if (!hr_slices_add(&assignment->slices, leftovers))
        return fail_no_memory(round);
    return HR_STREAM_ROWS;
}

static void blame_barren_epoch(const struct hr_assigner *assigner, struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH,
                 "the run is endless, but an epoch yields no batch: the %" PRIu64
                 " shards hold %" PRIu64 " records",
                 assigner->sources->shard_count, assigner->global_rows);
    if (assigner->global_rows > 0)
        hr_error_append(error,
                        ", and remainder=drop needs %" PRIu64
                        "; lower batch_size, or set span_epochs or remainder=pad",
                        assigner->layout->global_batch_size);
}

/* False if the run would go on for ever without a batch. */
static bool leave_step(struct hr_assigner *assigner, struct hr_error *error)
{
    struct hr_progress *progress = &assigner->progress;
    if (step_makes_batches(assigner))
        *progress = after_step(*progress);
    progress->rank_rows = 0;
    if (!assigner->epoch_goes_on) {
        if (progress->epoch_step == 0 && assigner->layout->epochs == 0) {
            blame_barren_epoch(assigner, error);
            return false;
        }
        assigner->has_ended = assigner->layout->span_epochs;
        if (!assigner->has_ended)
            *progress = (struct hr_progress){.step = progress->step, .epoch = progress->epoch + 1};
    }
    note_cursors(assigner, assigner->cursors);
    assigner->current = assigner->global_rows = 0;
    assigner->epoch_goes_on = false;
    return true;
}

enum hr_stream_result hr_assigner_end(struct hr_round *round)
{
    hr_error_set(round->error, HR_END, "every batch has been delivered");
    return HR_STREAM_FAILED;
}

static enum hr_stream_result assign(struct hr_assigner *assigner, struct hr_round *round,
                                    struct hr_assignment *assignment)
{
    const struct hr_layout *layout = assigner->layout;
    for (;;) {
        if (assigner->has_ended || hr_is_past_last_epoch(layout, assigner->progress.epoch) ||
            (assigner->steps && assigner->progress.step >= assigner->steps)) {
            note_position(assigner, false, assignment);
            return hr_assigner_end(round);
        }
        enum hr_stream_result result = fill_step(assigner, round);
        if (result == HR_STREAM_WAITING && assigner->streams[assigner->current]->dropped.count > 0)
            return hand_out_leftovers(assigner, round, assignment);
        if (result != HR_STREAM_ROWS)
            return result;
        if (assigner->step.rows > 0)
            return hand_out(assigner, round, assignment);
        if (!leave_step(assigner, round->error))
            return HR_STREAM_FAILED;
    }
}

enum hr_stream_result hr_assigner_next(struct hr_assigner *assigner, struct hr_round *round,
                                       struct hr_assignment *assignment)
{
    enum hr_stream_result result = assign(assigner, round, assignment);
    if (result == HR_STREAM_ROWS || result == HR_STREAM_FAILED) {
        assignment->filtered = assigner->filtered;
        assigner->filtered = 0;
    }
    return result;
}

void hr_assigner_look_ahead(struct hr_assigner *assigner, bool all, struct hr_round *round)
{
    size_t count = assigner->stream_count;
    size_t left = all ? count : hr_min(assigner->touched + 1, count);
    round->need = HR_NEED_AHEAD;
    for (size_t i = assigner->first_touched; left > 0; left--, i = i + 1 == count ? 0 : i + 1)
        hr_stream_look_ahead(assigner->streams[i], round);
    assigner->first_touched = assigner->current < count ? assigner->current : 0;
    assigner->touched = 0;
}
