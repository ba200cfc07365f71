#include "engine/source/sources.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "engine/source/listing.h"

#define MIXED_WINDOW_BYTES (2 * HR_MIB)
#define MIXED_WINDOW_ROWS_MAX 8192

/* Mixing or grouping a window takes one thread no longer than so many take to read and build it. */
#define THREADS_PER_ARRANGER 8

enum hr_status hr_sources_create(struct hr_sources *sources, const struct hr_options *options,
                                 struct hr_error *error)
{
    *sources = (struct hr_sources){0};
    struct hr_mix_settings *settings = &sources->settings;
    enum hr_status status = hr_settle_mix(options, settings, error);
    if (status != HR_OK)
        return status;
    sources->items = calloc(settings->count, sizeof *sources->items);
    if (!sources->items)
        return hr_fail_no_memory(error);
    sources->count = settings->count;
    /* One listing has the shards of all sources, one after another. */
    struct hr_bytes listing = settings->sources->shards.listing;
    for (size_t i = 0; i < sources->count; i++) {
        if (settings->own_options[i])
            settings->sources[i].shards.listing = hr_listing_take(&listing, i);
        sources->items[i].settings = &settings->sources[i];
        sources->items[i].number = sources->slots[i] = (uint32_t)i;
    }
    sources->slot_count = (uint32_t)sources->count;
    sources->began_alone = sources->count == 1;
    hr_sources_seat(sources, &(struct hr_layout){0});
    return HR_OK;
}

void hr_sources_seat(struct hr_sources *sources, const struct hr_layout *layout)
{
    uint64_t seed = sources->settings.order.seed;
    sources->keys.seed = sources->began_alone ? seed : hr_derive(seed, 0);
    for (uint32_t slot = 0; slot < sources->slot_count; slot++) {
        if (sources->slots[slot] == HR_NO_SOURCE)
            continue;
        struct hr_source *source = &sources->items[sources->slots[slot]];
        source->slot = slot;
        source->seed = slot ? hr_derive(seed, slot) : sources->keys.seed;
        source->has_own_epochs = slot == 0 && sources->began_alone && !layout->span_epochs;
    }
}

enum hr_status hr_sources_open(struct hr_sources *sources, struct hr_memory *memory,
                               const struct hr_reader_config *reading, struct hr_warnings *warnings,
                               struct hr_error *error)
{
    enum hr_status status = HR_OK;
    struct hr_remote *remote = NULL;
    for (size_t i = 0; status == HR_OK && i < sources->count; i++) {
        struct hr_source *source = &sources->items[i];
        status = hr_source_open(source, memory, reading, warnings, &remote, error);
        sources->shard_count += source->shards.count;
        sources->shard_bytes += source->shard_bytes;
    }
    return status;
}

uint64_t hr_sources_mixed_window_rows(const struct hr_sources *sources,
                                      const struct hr_layout *layout, uint64_t limit_bytes)
{
    uint64_t bytes = hr_min(MIXED_WINDOW_BYTES, limit_bytes / 16) / hr_layout_rank_splits(layout);
    /* Each epoch of a source takes pages of its own, which is most of what a tiny source's rows
     * cost. */
    double row_bytes = (double)hr_sources_record_bytes(sources);
    for (size_t i = 0; i < sources->count && sources->items[i].record_bytes; i++) {
        const struct hr_source *source = &sources->items[i];
        double epochs = hr_sources_use(sources, layout, i).share * (double)layout->splits /
                        (double)hr_max(hr_source_records(source), 1);
        row_bytes +=
            epochs * 2 * HR_PAGE_BYTES *
            (double)(hr_min(source->shards.count, source->settings->order.file_parallelism));
    }
    uint64_t rows = hr_max((uint64_t)((double)bytes / row_bytes), hr_layout_split_rows(layout));
    return hr_min(rows, MIXED_WINDOW_ROWS_MAX);
}

struct hr_source_use hr_sources_use(const struct hr_sources *sources,
                                    const struct hr_layout *layout, size_t index)
{
    bool is_mixed = hr_sources_mix(sources);
    double share = is_mixed ? (double)sources->settings.weights[index] / HR_WEIGHT_TOTAL : 1;
    return (struct hr_source_use){layout, is_mixed, share, sources->settings.busy_threads};
}

enum hr_status hr_sources_plan(struct hr_sources *sources, const struct hr_layout *layout,
                               bool needs_index, struct hr_error *error)
{
    sources->windows_ahead =
        2 + sources->settings.busy_threads / THREADS_PER_ARRANGER / hr_layout_rank_splits(layout);
    uint64_t total = 0;
    for (size_t i = 0; i < sources->count; i++) {
        struct hr_source_use use = hr_sources_use(sources, layout, i);
        enum hr_status status =
            hr_source_plan(&sources->items[i], &use, needs_index || use.is_mixed, error);
        if (status != HR_OK || !use.is_mixed)
            return status;
        uint64_t records = hr_plan_epoch_records(&sources->items[i].plan);
        if (records == 0 && sources->settings.weights[i] > 0)
            return hr_fail(error, HR_MISMATCH,
                           "the source with \"%s\" holds no record; remove it, or give it weight=0",
                           sources->items[i].shards.items->path);
        total += records;
    }
    if (sources->mixed_split_rows == 0 && !layout->packs_each_source)
        sources->mixed_split_rows = hr_divide_up(total, layout->splits);
    sources->mixed_window_rows = hr_sources_mixed_window_rows(
        sources, layout, hr_memory_usage(sources->items->scan.memory).limit_bytes);
    return HR_OK;
}

void hr_sources_close(struct hr_sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        hr_source_close(&sources->items[i]);
    free(sources->items);
    hr_mix_settings_free(&sources->settings);
}

uint64_t hr_sources_epoch_rows(const struct hr_sources *sources, uint64_t epoch)
{
    const struct hr_plan *plan = &sources->items->plan;
    return hr_sources_mix(sources) ? sources->mixed_split_rows * plan->splits
                                   : hr_plan_epoch_records(hr_plan_of(plan, epoch));
}

uint64_t hr_sources_run_rows(const struct hr_sources *sources, uint64_t epochs)
{
    if (epochs == 0 || hr_sources_mix(sources))
        return hr_multiply_saturating(hr_sources_epoch_rows(sources, UINT64_MAX),
                                      epochs ? epochs : UINT64_MAX);
    __uint128_t rows = hr_plan_records_before(&sources->items->plan, epochs);
    return rows > UINT64_MAX ? UINT64_MAX : (uint64_t)rows;
}

uint64_t hr_sources_record_bytes(const struct hr_sources *sources)
{
    if (!hr_sources_mix(sources))
        return hr_max(sources->items->record_bytes, 1);
    double bytes = 0;
    for (size_t i = 0; i < sources->count; i++)
        bytes +=
            (double)sources->items[i].record_bytes * sources->settings.weights[i] / HR_WEIGHT_TOTAL;
    return hr_max((uint64_t)bytes, 1);
}

struct hr_cursor hr_sources_locate_in(const struct hr_sources *sources,
                                      const struct hr_source *source, uint64_t split,
                                      uint64_t records)
{
    struct hr_part first = {source->has_own_epochs ? sources->first_epoch : 0, split};
    return hr_plan_locate(&source->plan, first, records);
}

struct hr_cursor hr_sources_locate(const struct hr_sources *sources, const struct hr_layout *layout,
                                   uint64_t split, struct hr_point point)
{
    uint64_t rows = sources->mixed_split_rows;
    if (!layout->span_epochs)
        return (struct hr_cursor){point.epoch, point.row};
    return rows ? (struct hr_cursor){point.row / rows, point.row % rows}
                : hr_sources_locate_in(sources, sources->items, split, point.row);
}

uint64_t hr_sources_group_window(const struct hr_sources *sources, const struct hr_source *source)
{
    if (source)
        return hr_plan_shuffles_windows(&source->plan) ? 0 : hr_source_group_window(source);
    if (sources->mixed_group_rows)
        return sources->mixed_group_rows;
    /* Not by weight, since weights may change and windows may not. */
    uint64_t record_bytes = 0;
    for (size_t i = 0; i < sources->count; i++)
        record_bytes += sources->items[i].first_record_bytes;
    return hr_buffer_records(sources->settings.order.buffer,
                             hr_max(record_bytes / hr_max(sources->count, 1), 1));
}
