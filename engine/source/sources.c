#include "engine/source/sources.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "engine/options/launcher.h"
#include "engine/options/source.h"
#include "engine/order/schedule.h"
#include "engine/source/key_check.h"
#include "engine/source/listing.h"
#include "engine/source/warnings.h"

#define MIXED_WINDOW_BYTES (2 * HR_MIB)
#define MIXED_WINDOW_ROWS_MAX 8192

/* Mixing or grouping a window takes one thread no longer than so many take to read and build it. */
#define THREADS_PER_ARRANGER 8

/* Tokens are cut into rows or into documents, so a source that asks for one is spared the other. */
static void prefer_own_cut(struct hr_options *own, const struct hr_options *shared)
{
    bool has_rows = own->sequence_length != shared->sequence_length;
    bool has_documents = own->split_at_token != shared->split_at_token;
    if (has_rows && !has_documents)
        own->split_at_token = HR_COORDINATE_UNSET;
    if (has_documents && !has_rows) {
        own->sequence_length = 0;
        own->overlap &= !shared->overlap;
    }
}

static enum hr_status make_own_options(struct hr_sources *sources, size_t index, double *weight,
                                       struct hr_error *error)
{
    struct hr_options shared = *sources->options;
    shared.sources = shared.features = (struct hr_text_list){0};
    shared.resume = NULL;
    if (hr_sources_mix(sources))
        shared.seed = hr_derive(shared.seed, index);
    enum hr_status status = hr_options_copy(&shared, &sources->own_options[index], error);
    if (status != HR_OK)
        return status;
    struct hr_options *own = sources->own_options[index];
    status = hr_source_text_apply(sources->options->sources.items[index], own, weight, error);
    prefer_own_cut(own, &shared);
    return status;
}

static enum hr_status read_source_options(struct hr_sources *sources, struct hr_error *error)
{
    double weights[HR_SOURCES_MAX];
    long double total = 0;
    struct hr_bytes listing = sources->options->listing;
    for (size_t i = 0; i < sources->count; i++) {
        enum hr_status status = make_own_options(sources, i, &weights[i], error);
        if (status != HR_OK)
            return status;
        sources->own_options[i]->listing = hr_listing_take(&listing, i);
        total += weights[i];
    }
    if (total == 0)
        return hr_fail(error, HR_INVALID, "every source has weight=0");
    for (size_t i = 0; i < sources->count; i++)
        sources->weights[i] = (uint32_t)hr_max(
            (uint64_t)((double)(weights[i] / total) * HR_WEIGHT_TOTAL + 0.5), weights[i] > 0);
    return HR_OK;
}

enum hr_status hr_sources_create(struct hr_sources *sources, const struct hr_options *options,
                                 struct hr_error *error)
{
    *sources = (struct hr_sources){.options = options, .threads = hr_rank_busy_threads(options)};
    size_t count = hr_max(options->sources.count, 1);
    if (options->sources.count > 0 && options->files.count > 0)
        return hr_fail(error, HR_INVALID,
                       "there are both files and sources; make the files a source too");
    if (count > HR_SOURCES_MAX)
        return hr_fail(error, HR_INVALID, "there are %zu sources, but at most %d can be mixed",
                       count, HR_SOURCES_MAX);
    sources->items = calloc(count, sizeof *sources->items);
    sources->own_options = calloc(count, sizeof(struct hr_options *));
    sources->weights = calloc(count, sizeof *sources->weights);
    if (!sources->items || !sources->own_options || !sources->weights)
        return hr_fail_no_memory(error);
    sources->count = count;
    return options->sources.count > 0 ? read_source_options(sources, error) : HR_OK;
}

enum hr_status hr_sources_open(struct hr_sources *sources, struct hr_memory *memory,
                               const struct hr_reader_config *reading, struct hr_warnings *warnings,
                               struct hr_error *error)
{
    enum hr_status status = HR_OK;
    struct hr_remote *remote = NULL;
    for (size_t i = 0; status == HR_OK && i < sources->count; i++) {
        struct hr_source *source = &sources->items[i];
        status = hr_source_open(source, hr_sources_options(sources, i), memory, reading, warnings,
                                &remote, error);
        sources->shard_count += source->shards.count;
        sources->shard_bytes += source->shard_bytes;
    }
    if (status == HR_OK)
        status = hr_check_keys(sources, error);
    if (status == HR_OK)
        hr_warn_of_formats(sources);
    return status;
}

uint64_t hr_sources_mixed_window_rows(const struct hr_sources *sources,
                                      const struct hr_layout *layout, uint64_t limit_bytes)
{
    uint64_t bytes = hr_min(MIXED_WINDOW_BYTES, limit_bytes / 16) / hr_layout_rank_splits(layout);
    uint64_t rows = hr_max(bytes / hr_sources_record_bytes(sources), hr_layout_split_rows(layout));
    return hr_min(rows, MIXED_WINDOW_ROWS_MAX);
}

struct hr_source_use hr_sources_use(const struct hr_sources *sources,
                                    const struct hr_layout *layout, size_t index)
{
    bool is_mixed = hr_sources_mix(sources);
    double share = is_mixed ? (double)sources->weights[index] / HR_WEIGHT_TOTAL : 1;
    return (struct hr_source_use){layout, is_mixed, share, sources->threads};
}

enum hr_status hr_sources_plan(struct hr_sources *sources, const struct hr_layout *layout,
                               bool needs_index, struct hr_error *error)
{
    sources->windows_ahead =
        2 + sources->threads / THREADS_PER_ARRANGER / hr_layout_rank_splits(layout);
    uint64_t total = 0;
    for (size_t i = 0; i < sources->count; i++) {
        struct hr_source_use use = hr_sources_use(sources, layout, i);
        enum hr_status status =
            hr_source_plan(&sources->items[i], &use, needs_index || use.is_mixed, error);
        if (status != HR_OK || !use.is_mixed)
            return status;
        uint64_t records = hr_plan_epoch_records(&sources->items[i].plan);
        if (records == 0 && sources->weights[i] > 0)
            return hr_fail(error, HR_MISMATCH,
                           "the source with \"%s\" holds no record; remove it, or give it weight=0",
                           sources->items[i].shards.items->path);
        total += records;
    }
    sources->mixed_split_rows = hr_divide_up(total, layout->splits);
    sources->mixed_window_rows = hr_sources_mixed_window_rows(
        sources, layout, hr_memory_usage(sources->items->scan.memory).limit_bytes);
    return HR_OK;
}

void hr_sources_close(struct hr_sources *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        hr_source_close(&sources->items[i]);
        hr_options_destroy(sources->own_options[i]);
    }
    free(sources->items);
    free(sources->own_options);
    free(sources->weights);
}

uint64_t hr_sources_epoch_records(const struct hr_sources *sources)
{
    const struct hr_plan *plan = &sources->items->plan;
    return hr_sources_mix(sources) ? sources->mixed_split_rows * plan->splits
                                   : hr_plan_epoch_records(plan);
}

uint64_t hr_sources_record_bytes(const struct hr_sources *sources)
{
    if (!hr_sources_mix(sources))
        return hr_max(sources->items->record_bytes, 1);
    double bytes = 0;
    for (size_t i = 0; i < sources->count; i++)
        bytes += (double)sources->items[i].record_bytes * sources->weights[i] / HR_WEIGHT_TOTAL;
    return hr_max((uint64_t)bytes, 1);
}

struct hr_cursor hr_source_locate(const struct hr_source *source, uint64_t split, uint64_t row)
{
    if (row == 0)
        return (struct hr_cursor){0};
    /* Records are dealt to the splits in turn, which gives this row's number among all. */
    const struct hr_plan *plan = &source->plan;
    __uint128_t dealt = (__uint128_t)row * plan->splits + split;
    struct hr_part part = {(uint64_t)(dealt / hr_max(hr_plan_epoch_records(plan), 1)), split};
    return (struct hr_cursor){part.epoch, row - hr_plan_records_before(plan, part), 0};
}

struct hr_cursor hr_sources_locate(const struct hr_sources *sources, uint64_t split, uint64_t row)
{
    uint64_t rows = sources->mixed_split_rows;
    return rows ? (struct hr_cursor){row / rows, row % rows, 0}
                : hr_source_locate(sources->items, split, row);
}

uint64_t hr_sources_group_window(const struct hr_sources *sources)
{
    const struct hr_source *first = sources->items;
    if (!hr_sources_mix(sources))
        return hr_plan_shuffles_windows(&first->plan)
                   ? 0
                   : hr_buffer_records(first->options->shuffle_buffer, first->first_record_bytes);
    /* Not by weight, since weights may change and windows may not. */
    uint64_t record_bytes = 0;
    for (size_t i = 0; i < sources->count; i++)
        record_bytes += sources->items[i].first_record_bytes;
    return hr_buffer_records(sources->options->shuffle_buffer, record_bytes / sources->count);
}
