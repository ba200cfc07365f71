#include "engine/rows/mixing.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"

/* Small windows are read at least this far ahead, for each thread. */
#define AHEAD_BYTES_MIN HR_MIB
/* The most that is read beyond the next window, for each thread. */
#define OVERLAP_BYTES_MAX (8 * HR_MIB)

size_t hr_mixer_lane_count(const struct hr_sources *sources)
{
    size_t count = 0;
    for (size_t i = 0; i < sources->count; i++)
        count += sources->items[i].plan.lanes;
    return count;
}

enum hr_status hr_mixer_open(struct hr_mixer *mixer, const struct hr_sources *sources,
                             const struct hr_eras *eras, struct hr_lane *lanes, uint64_t split,
                             struct hr_cursor start, struct hr_error *error)
{
    mixer->ingredients = calloc(sources->count, sizeof *mixer->ingredients);
    mixer->counts = calloc(sources->count, sizeof *mixer->counts);
    mixer->schedule.halvings = calloc(sources->count, sizeof *mixer->schedule.halvings);
    if (!mixer->ingredients || !mixer->counts || !mixer->schedule.halvings)
        return hr_fail_no_memory(error);
    mixer->sources = sources;
    if (hr_sources_mix(sources)) {
        uint64_t row = hr_sources_mixed_row(sources, start.epoch, start.record);
        mixer->schedule = hr_schedule_start(eras, split, row, mixer->schedule.halvings);
        mixer->epoch_rows_left = hr_sources_mixed_row(sources, start.epoch + 1, 0) - row;
        hr_schedule_count(eras, split, row, mixer->counts);
    }
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < sources->count; i++) {
        const struct hr_source *source = &sources->items[i];
        struct hr_ingredient *ingredient = &mixer->ingredients[i];
        ingredient->used = mixer->counts[i];
        if (hr_sources_mix(sources))
            start = hr_source_locate(source, split, ingredient->used);
        status = hr_feed_open(&ingredient->feed, source, lanes,
                              (struct hr_part){start.epoch, split}, start.record, error);
        lanes += source->plan.lanes;
    }
    return status;
}

void hr_mixer_close(struct hr_mixer *mixer)
{
    for (size_t i = 0; mixer->sources && i < mixer->sources->count; i++) {
        hr_slices_destroy(&mixer->ingredients[i].taken);
        hr_feed_close(&mixer->ingredients[i].feed);
    }
    free(mixer->ingredients);
    free(mixer->counts);
    free(mixer->schedule.halvings);
}

/* Take from a source until it has given so many rows in all. Its epochs' ends mean nothing here. */
static enum hr_feed_result take_from(struct hr_ingredient *ingredient, uint64_t count,
                                     enum hr_need need)
{
    for (uint64_t had; (had = ingredient->used + ingredient->taken.rows) < count;) {
        struct hr_slice slice;
        enum hr_feed_result result = hr_feed_take(&ingredient->feed, count - had, need, &slice);
        if (result == HR_FEED_EPOCH_END)
            continue;
        if (result != HR_FEED_ROWS)
            return result;
        hr_window_shuffle(slice.window);
        if (!hr_slices_add(&ingredient->taken, slice))
            return HR_FEED_FAILED;
    }
    return HR_FEED_ROWS;
}

static struct hr_row next_row(struct hr_ingredient *ingredient)
{
    const struct hr_slice *slice = &ingredient->taken.items[ingredient->slice];
    struct hr_row row = hr_window_row(slice->window, slice->first + ingredient->row);
    if (++ingredient->row == slice->count) {
        ingredient->slice++;
        ingredient->row = 0;
    }
    return row;
}

static enum hr_feed_result interleave(struct hr_mixer *mixer, enum hr_need need,
                                      struct hr_slice *slice)
{
    const struct hr_sources *sources = mixer->sources;
    size_t parents = 0;
    for (size_t i = 0; i < sources->count; i++)
        parents += mixer->ingredients[i].taken.count;
    struct hr_window *window;
    if (hr_window_draw(sources->items->scan.memory, mixer->rows, parents, NULL, need, &window))
        return HR_FEED_NO_ROOM;
    for (uint32_t row = 0; row < mixer->rows; row++)
        window->drawn[row] = next_row(&mixer->ingredients[hr_schedule_next(&mixer->schedule)]);
    for (size_t i = 0; i < sources->count; i++) {
        struct hr_ingredient *ingredient = &mixer->ingredients[i];
        ingredient->used = mixer->counts[i];
        ingredient->slice = 0;
        hr_slices_become_parents(&ingredient->taken, window);
    }
    *slice = (struct hr_slice){window, 0, mixer->rows};
    mixer->epoch_rows_left -= mixer->rows;
    mixer->rows = 0;
    return HR_FEED_ROWS;
}

enum hr_feed_result hr_mixer_take(struct hr_mixer *mixer, uint64_t rows_max, enum hr_need need,
                                  struct hr_slice *slice)
{
    const struct hr_sources *sources = mixer->sources;
    if (!hr_sources_mix(sources))
        return hr_feed_take(&mixer->ingredients->feed, rows_max, need, slice);
    if (mixer->epoch_rows_left == 0) {
        mixer->epoch_rows_left = sources->mixed_split_rows;
        return HR_FEED_EPOCH_END;
    }
    if (mixer->rows == 0) {
        const struct hr_schedule *schedule = &mixer->schedule;
        mixer->rows = (uint32_t)hr_min(rows_max, mixer->epoch_rows_left);
        hr_schedule_count(&schedule->eras, schedule->split, schedule->row + mixer->rows,
                          mixer->counts);
    }
    for (size_t i = 0; i < sources->count; i++) {
        mixer->current = i;
        enum hr_feed_result result = take_from(&mixer->ingredients[i], mixer->counts[i], need);
        if (result != HR_FEED_ROWS)
            return result;
    }
    return interleave(mixer, need, slice);
}

enum hr_status hr_mixer_failure(const struct hr_mixer *mixer, struct hr_error *error)
{
    const struct hr_error *failure = mixer->ingredients[mixer->current].feed.failure;
    return failure ? hr_error_copy(error, failure) : hr_fail_no_memory(error);
}

/* A window, and enough beyond it that no thread idles while the window's last parcel is read. */
static uint64_t rows_ahead(const struct hr_sources *sources, size_t index, uint64_t threads,
                           uint64_t rows_at_once)
{
    const struct hr_source *source = &sources->items[index];
    double share = hr_sources_mix(sources) ? (double)sources->weights[index] / HR_WEIGHT_TOTAL : 1;
    if (threads == 0 || share == 0)
        return 0;
    uint64_t window = hr_max(source->plan.window_records, (uint64_t)((double)rows_at_once * share));
    uint64_t overlap = hr_clamp(window / 2, threads * AHEAD_BYTES_MIN / source->record_bytes,
                                threads * OVERLAP_BYTES_MAX / source->record_bytes);
    /* Lanes that seek ask only for what is granted, so the grant must cover a server's latency. */
    if (source->shards.remote && hr_plan_seeks(&source->plan))
        overlap += hr_remote_window_bytes(source->shards.remote) / source->record_bytes /
                   source->splits_at_once;
    return window + (uint64_t)((double)overlap * share);
}

unsigned hr_mixer_grant(struct hr_mixer *mixer, uint64_t threads, uint64_t rows_at_once,
                        bool urgent)
{
    unsigned raised = 0;
    for (size_t i = 0; i < mixer->sources->count; i++)
        raised += hr_feed_grant(&mixer->ingredients[i].feed,
                                rows_ahead(mixer->sources, i, threads, rows_at_once),
                                urgent && i == mixer->current);
    return raised;
}
