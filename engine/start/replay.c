#include "engine/start/replay.h"

#include "base/error.h"
#include "base/text.h"
#include "engine/source/measurer.h"

void hr_replay_close(struct hr_replay *replay)
{
    for (size_t i = 0; i < replay->sources->count; i++)
        hr_lengths_close(replay->lengths[i]);
    hr_reader_close(replay->reader);
    hr_preparer_destroy(replay->preparer);
}

/* Of a source, or with NULL of all. */
static enum hr_status load_lengths(struct hr_replay *replay, const struct hr_source *only,
                                   struct hr_error *error)
{
    const struct hr_layout *layout = replay->layout;
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < replay->sources->count; i++) {
        const struct hr_source *source = &replay->sources->items[i];
        if (!replay->lengths[i] && (!only || source == only))
            status = hr_lengths_open(
                source, (struct hr_index_share){layout->rank, layout->world_size, false},
                &replay->lengths[i], error);
    }
    return status;
}

static enum hr_status report(struct hr_replay *replay, double progress, struct hr_error *error)
{
    uint64_t now_ns = hr_now_ns();
    if (now_ns - replay->reported_ns < HR_WATCH_INTERVAL_NS)
        return HR_OK;
    replay->reported_ns = now_ns;
    replay->watch.reporter = replay->sources->items->settings->reporter;
    replay->watch.activity = "counting batches";
    uint64_t total = replay->sources->shard_bytes;
    return hr_watch_report(&replay->watch, (uint64_t)(progress * (double)total), total,
                           (struct hr_slow_read){0})
               ? HR_OK
               : hr_fail(error, HR_CANCELLED, "opening was cancelled");
}

/* ---- Going through the measures ---- */

/* By the measurer, or with none by the stored lengths. */
static enum hr_status visit_shard(struct hr_replay *replay, const struct hr_source *source,
                                  struct hr_measurer *measurer, uint64_t shard,
                                  hr_measure_visitor *visit, void *context, struct hr_error *error)
{
    struct hr_measure measures[HR_PARCEL_RECORDS_MAX];
    struct hr_range rest = {shard,
                            .count = source->shard_starts[shard + 1] - source->shard_starts[shard]};
    if (measurer)
        hr_measurer_start(measurer, rest);
    enum hr_status status = HR_OK;
    while (status == HR_OK && rest.count > 0) {
        uint32_t count = (uint32_t)hr_min(rest.count, HR_COUNT_OF(measures));
        status = measurer ? hr_measurer_next(measurer, measures, count, &count, error)
                          : hr_lengths_read(replay->lengths[source->number],
                                            (struct hr_range){shard, rest.first, .count = count},
                                            measures, error);
        if (status != HR_OK)
            break;
        for (uint32_t i = 0; i < count; i++)
            visit(context, measures[i]);
        rest.first += count;
        rest.count -= count;
        status = report(replay, (double)shard / (double)source->shards.count, error);
    }
    return status == HR_END ? HR_OK : status;
}

enum hr_status hr_replay_visit_measures(struct hr_replay *replay, const struct hr_source *source,
                                        const struct hr_shard_set *set, hr_measure_visitor *visit,
                                        void *context, struct hr_error *error)
{
    struct hr_measurer own;
    struct hr_measurer *measurer = hr_preparation_is_named(source->preparation) ? NULL : &own;
    enum hr_status status = measurer
                                ? hr_measurer_open(measurer, source, &source->index,
                                                   source->scan.memory, &replay->counters, error)
                                : load_lengths(replay, source, error);
    for (uint64_t i = 0; status == HR_OK && i < set->count; i++)
        status = visit_shard(replay, source, measurer, hr_set_shard(set, i), visit, context, error);
    if (measurer)
        hr_measurer_close(measurer);
    return status;
}

/* ---- Replaying groups ---- */

static enum hr_status refuse_room(struct hr_memory *memory, struct hr_error *error)
{
    return hr_fail(error, HR_LIMIT,
                   "there is no room to go through the records' lengths; memory_limit is %s",
                   hr_format_size(hr_memory_usage(memory).limit_bytes).text);
}

static enum hr_status run_lane(struct hr_replay *replay, struct hr_lane *lane, double progress,
                               struct hr_error *error)
{
    struct hr_error scratch;
    enum hr_status status = HR_OK;
    while (status == HR_OK) {
        enum hr_lane_result result =
            hr_lane_advance(lane, replay->reader, replay->preparer, &scratch);
        if (result == HR_LANE_RESTING)
            break;
        if (result == HR_LANE_NO_ROOM)
            return refuse_room(lane->config.source->scan.memory, error);
        if (result == HR_LANE_WAITING)
            (void)hr_reader_wait(replay->reader);
        if (replay->reads_data)
            status = report(replay, progress, error);
    }
    return status;
}

/* Do what the workers would. */
static enum hr_status run_tasks(struct hr_replay *replay, struct hr_lane_supply *supply,
                                double progress, struct hr_error *error)
{
    struct hr_memory *memory = replay->sources->items->scan.memory;
    uint32_t id;
    while (hr_mpmc_pop(&supply->ready_lanes, &id)) {
        atomic_store(&supply->lanes[id].is_queued, false);
        enum hr_status status = run_lane(replay, &supply->lanes[id], progress, error);
        if (status != HR_OK)
            return status;
    }
    while (hr_mpmc_pop(&supply->ready_windows, &id)) {
        struct hr_window *window = (struct hr_window *)hr_memory_buffer(memory, id)->data;
        atomic_store(&window->is_urgent, true);
        if (!hr_stream_arrange(window, &(bool){false}))
            return refuse_room(memory, error);
    }
    return report(replay, progress, error);
}

/* For groups that span epochs. Those of a packed mix's sources never run out. */
static bool is_past_the_run(const struct hr_layout *layout, const struct hr_stream *stream)
{
    return layout->span_epochs && !layout->packs_each_source &&
           hr_is_past_last_epoch(layout, stream->epoch);
}

/* A run may start after its last epoch. Its position must still be right for one with more. */
static struct hr_layout reaching(const struct hr_layout *layout, uint64_t epoch)
{
    struct hr_layout longer = *layout;
    if (layout->epochs && !layout->span_epochs)
        longer.epochs = hr_max(layout->epochs, epoch + 1);
    return longer;
}

static enum hr_status drive(struct hr_replay *replay, struct hr_replayed *wanted,
                            struct hr_stream *stream, struct hr_lane_supply *supply,
                            struct hr_error *error)
{
    struct hr_error failure = {0};
    struct hr_round round = {
        .need = HR_NEED_NOW, .ready_windows = &supply->ready_windows, .error = &failure};
    const struct hr_layout *layout = replay->layout;
    while (wanted->groups < wanted->groups_max && !is_past_the_run(layout, stream)) {
        struct hr_slice slice = {0};
        enum hr_stream_result result =
            stream->kind->take(stream, wanted->groups_max - wanted->groups, &round, &slice);
        wanted->groups += slice.count;
        hr_window_release(slice.window);
        hr_window_release(stream->dropped.window);
        stream->dropped = (struct hr_slice){0};
        if (result == HR_STREAM_EPOCH_END &&
            (wanted->stops_at_epochs_end || (!layout->span_epochs && !layout->packs_each_source)))
            break;
        if (result == HR_STREAM_FAILED) {
            if (failure.status == HR_OK)
                hr_skip_expand(stream->failure, &failure);
            return hr_error_copy(error, &failure);
        }
        if (result == HR_STREAM_WAITING)
            hr_stream_look_ahead(stream, &round);
        if (result == HR_STREAM_NO_ROOM)
            return refuse_room(stream->memory, error);
        double done = (double)wanted->groups / (double)wanted->groups_max;
        enum hr_status status = run_tasks(
            replay, supply,
            wanted->progress_from + done * (wanted->progress_to - wanted->progress_from), error);
        if (status != HR_OK)
            return status;
    }
    return HR_OK;
}

static enum hr_status get_ready_to_read(struct hr_replay *replay, struct hr_error *error)
{
    const struct hr_source *first = replay->sources->items;
    uint64_t limit_bytes = hr_memory_usage(first->scan.memory).limit_bytes;
    if (!replay->preparer)
        replay->preparer =
            hr_preparer_create(first->preparation, hr_word_cache_bytes(limit_bytes, 1));
    if (!replay->preparer)
        return hr_fail_no_memory(error);
    return replay->reader
               ? HR_OK
               : hr_reader_open(first->reading, &replay->counters, &replay->reader, error);
}

static enum hr_status replay_groups(struct hr_replay *replay, struct hr_replayed *stream,
                                    struct hr_error *error)
{
    const struct hr_layout layout = reaching(replay->layout, stream->epoch);
    uint64_t mark[HR_MARK_OPEN + HR_BUCKETS_MAX] = {[HR_MARK_EPOCH] = stream->epoch};
    struct hr_group_stream_config config = {
        replay->sources, stream->source,     &layout, stream->eras,
        stream->split,   {stream->epoch, 0}, mark};
    stream->groups = 0;
    enum hr_status status = HR_OK;
    if (stream->groups_max > 0)
        status = replay->reads_data ? get_ready_to_read(replay, error)
                                    : load_lengths(replay, stream->source, error);
    if (status != HR_OK)
        return status;
    struct hr_lane_supply supply;
    struct hr_stream *groups = NULL;
    if (hr_lane_supply_create(&supply, replay->sources, 1)) {
        supply.is_replay = true;
        supply.lengths = replay->reads_data ? NULL : replay->lengths;
        groups = hr_group_stream_open(&config, &supply);
    }
    status = groups ? drive(replay, stream, groups, &supply, error) : hr_fail_no_memory(error);
    if (groups && stream->cursor)
        groups->kind->note(groups, stream->cursor);
    if (groups)
        stream->input_epoch = hr_group_stream_input_epoch(groups);
    hr_stream_close(groups);
    hr_lane_supply_destroy(&supply);
    return status;
}

static bool has_met_rough_lengths(const struct hr_replay *replay)
{
    for (size_t i = 0; i < replay->sources->count; i++) {
        if (replay->lengths[i] && hr_lengths_were_rough(replay->lengths[i]))
            return true;
    }
    return false;
}

enum hr_status hr_replay_groups(struct hr_replay *replay, struct hr_replayed *stream,
                                struct hr_error *error)
{
    replay->reads_data |= !hr_preparation_is_named(replay->sources->items->preparation);
    enum hr_status status = replay_groups(replay, stream, error);
    if (replay->reads_data || !has_met_rough_lengths(replay))
        return status;
    replay->reads_data = true;
    return replay_groups(replay, stream, error);
}

enum hr_status hr_replay_find_eras(struct hr_replay *replay, struct hr_eras eras,
                                   const struct hr_point *points, uint64_t split, uint64_t *starts,
                                   struct hr_error *error)
{
    uint64_t cursor[HR_CURSOR_MARKS + HR_MARK_OPEN + HR_BUCKETS_MAX] = {0};
    uint32_t count = eras.count;
    eras.starts = starts;
    starts[0] = 0;
    enum hr_status status = HR_OK;
    for (eras.count = 1; status == HR_OK && eras.count < count; eras.count++) {
        struct hr_point point = points[eras.count];
        struct hr_replayed stream = {.eras = &eras,
                                     .split = split,
                                     .epoch = point.epoch,
                                     .groups_max = point.row,
                                     .progress_to = 1,
                                     .cursor = cursor};
        status = hr_replay_groups(replay, &stream, error);
        starts[eras.count] = hr_max(cursor[HR_CURSOR_MIXED_ROW], starts[eras.count - 1]);
    }
    return status;
}
