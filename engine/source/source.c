#include "engine/source/source.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "engine/options/launcher.h"
#include "engine/options/scan_config.h"
#include "engine/source/find_shards.h"
#include "engine/source/indexer.h"
#include "engine/source/sample.h"
#include "engine/source/tar_order.h"
#include "engine/source/warnings.h"
#include "io/index/scan.h"
#include "ops/survey/key_census.h"

/* Where the order leaves it open, a parcel is worth about this much. */
#define PARCEL_BYTES HR_MIB
#define CHUNK_BYTES_MIN (128 * HR_KIB)
#define CHUNK_BYTES_MAX (4 * HR_MIB)

/* With so many places in a window, a shuffle is nearly uniform. It fixes the order. */
#define WINDOW_BLOCKS 1024
/* Under blocks and full a lane reads one parcel at a time, so slow storage takes several. */
#define SEEKING_LANES_MIN 16
/* A server takes many more, which its sources and splits share. */
#define REMOTE_LANES 128

/* ---- The index ---- */

static enum hr_status complete_index(struct hr_source *source, bool only_share,
                                     struct hr_error *error)
{
    enum hr_status status = hr_index_open(&source->index, &source->shards, &source->scan,
                                          source->options->index_dir, error);
    /* An index that is written to travel vouches for its shard. */
    source->index.needs_proof =
        source->needs_proven_index || (only_share && source->options->index_output);
    if (status == HR_OK)
        status =
            hr_index_complete(&source->index, source->options, source->reading, only_share, error);
    /* Else one rank would meet the damage hours later, and leave the others waiting. */
    if (status == HR_OK && source->options->on_error == HR_ON_ERROR_FAIL)
        status = hr_index_refuse_damage(&source->index, source->reading, error);
    return status;
}

enum hr_status hr_source_index_share(struct hr_source *source, struct hr_error *error)
{
    return complete_index(source, true, error);
}

static enum hr_status use_index(struct hr_source *source, struct hr_error *error)
{
    enum hr_status status = complete_index(source, false, error);
    if (status != HR_OK)
        return status;
    source->shard_starts = calloc(source->shards.count + 1, sizeof *source->shard_starts);
    if (!source->shard_starts)
        return hr_fail_no_memory(error);
    uint64_t decoded_bytes = 0;
    for (size_t i = 0; i < source->shards.count; i++) {
        const struct hr_index_summary *summary = &source->index.summaries[i];
        source->shard_starts[i + 1] = source->shard_starts[i] + summary->places;
        decoded_bytes = hr_add_saturating(decoded_bytes, summary->decoded_bytes);
        if (!summary->places)
            hr_warn_of_barren_shard(source, i);
        bool is_fortran = summary->framing.layout & HR_LAYOUT_FORTRAN;
        if (!summary->seekable)
            hr_source_note_unseekable(source, i,
                                      is_fortran ? NULL : hr_index_summary_kind(summary).codec);
    }
    uint64_t records = source->shard_starts[source->shards.count];
    if (records > 0)
        source->record_bytes = hr_max(decoded_bytes / records, 1);
    return HR_OK;
}

static enum hr_status refuse_to_seek(const struct hr_source *source, struct hr_error *error)
{
    const struct hr_codec *codec = source->unseekable_codec;
    hr_error_set(error, HR_INVALID, "shuffle=%s needs shards that can seek, and this is %s",
                 hr_shuffle_name(source->options->shuffle),
                 codec ? codec->name : "a NumPy array in Fortran order");
    if (codec && codec->has_frames)
        hr_error_append(error, " in frames of over %s",
                        hr_format_size(HR_FRAME_LEAD_BYTES_MAX).text);
    hr_error_append(error, "; use shuffle=stream or auto, or rewrite the shards with "
                           "`headrace convert`, uncompressed or as zstd");
    hr_error_locate(error, source->unseekable->path, -1, -1);
    return HR_INVALID;
}

/* ---- The plan ---- */

static uint64_t buffer_records(const struct hr_source *source)
{
    return hr_buffer_records(source->options->shuffle_buffer, source->first_record_bytes);
}

static void plan_stream(const struct hr_source *source, struct hr_plan *plan)
{
    const struct hr_options *options = source->options;
    plan->window_records = buffer_records(source);
    plan->shard_shift = (uint64_t)(options->file_shift_ratio * (double)plan->shard_count);
    plan->lanes = (uint32_t)hr_clamp(plan->shard_count, 1, options->file_parallelism);
    /* A window draws equally on every lane, in as few parcels as their greatest size allows. */
    uint64_t lane_share = hr_divide_up(plan->window_records, plan->lanes);
    plan->parcel_records =
        (uint32_t)hr_divide_up(lane_share, hr_divide_up(lane_share, HR_PARCEL_RECORDS_MAX));
}

/* In the other modes lanes and parcels only portion the work, so they may suit the machine. */
static void plan_portions(const struct hr_source *source, struct hr_plan *plan)
{
    uint64_t limit_bytes = hr_memory_usage(source->scan.memory).limit_bytes;
    uint64_t parcel_bytes = hr_min(PARCEL_BYTES, limit_bytes / 16);
    plan->window_records = plan->parcel_records =
        (uint32_t)hr_clamp(parcel_bytes / source->record_bytes, 1, HR_PARCEL_RECORDS_MAX);
    plan->lanes = 1;
    if (!hr_plan_seeks(plan))
        return;
    const struct hr_remote *remote = source->shards.remote;
    uint64_t remote_lanes =
        remote ? REMOTE_LANES / hr_remote_users(remote) / source->splits_at_once : 0;
    uint64_t wanted = hr_clamp(2 * hr_rank_threads(source->options),
                               hr_max(remote_lanes, SEEKING_LANES_MIN), HR_LANES_MAX);
    plan->lanes = (uint32_t)hr_clamp(limit_bytes / 8 / hr_max(source->lane_bytes, 1), 1, wanted);
    plan->block_records = 1;
    if (plan->shuffle == HR_SHUFFLE_FULL)
        return;
    plan->window_records = buffer_records(source);
    uint64_t rows = hr_min(plan->window_records, hr_plan_epoch_records(plan) / plan->splits);
    plan->block_records = hr_max(rows / WINDOW_BLOCKS, 1);
}

/* A chunk lives until the last parcel in it is used up, so it is kept below a parcel's size. */
static size_t chunk_bytes(const struct hr_source *source)
{
    if (hr_plan_seeks(&source->plan))
        return CHUNK_BYTES_MIN;
    uint64_t parcel_bytes = source->plan.parcel_records * source->record_bytes;
    size_t size = CHUNK_BYTES_MIN;
    while (size < CHUNK_BYTES_MAX && 2 * size <= parcel_bytes)
        size *= 2;
    return size;
}

enum hr_status hr_source_open(struct hr_source *source, const struct hr_options *options,
                              struct hr_memory *memory, const struct hr_reader_config *reading,
                              struct hr_warnings *warnings, struct hr_remote *shared,
                              struct hr_error *error)
{
    *source = (struct hr_source){
        .options = options,
        .reading = reading,
        .warnings = warnings,
        .scan = hr_scan_config_of(options, memory, CHUNK_BYTES_MIN),
    };
    enum hr_status status = hr_find_shards(options, memory, shared, &source->shards, error);
    if (status == HR_OK && warnings)
        status = hr_key_census_create(warnings->schema, &source->census, error);
    if (status == HR_OK)
        status = hr_source_take_first_look(source, error);
    if (status != HR_OK)
        return status;
    for (size_t i = 0; i < source->shards.count; i++)
        source->shard_bytes += source->shards.items[i].size_bytes;
    return HR_OK;
}

enum hr_status hr_source_plan(struct hr_source *source, uint64_t splits, bool needs_index,
                              struct hr_error *error)
{
    const struct hr_options *options = source->options;
    enum hr_shuffle shuffle = options->shuffle;
    bool must_seek = shuffle == HR_SHUFFLE_BLOCKS || shuffle == HR_SHUFFLE_FULL;
    /* What the sample has seen can spare a pass over all the data. */
    bool may_seek = (must_seek || shuffle == HR_SHUFFLE_AUTO) && !source->unseekable;
    bool uses_index = may_seek || (!must_seek && (needs_index || splits > 1));
    enum hr_status checked =
        uses_index ? use_index(source, error) : hr_tar_order_check(source, error);
    if (checked != HR_OK)
        return checked;
    if (must_seek && source->unseekable)
        return refuse_to_seek(source, error);
    if (shuffle == HR_SHUFFLE_AUTO)
        shuffle = source->unseekable ? HR_SHUFFLE_STREAM : HR_SHUFFLE_BLOCKS;

    uint64_t rank;
    uint64_t ranks;
    enum hr_status status = hr_find_rank(options, &rank, &ranks, error);
    if (status != HR_OK)
        return status;
    source->splits_at_once = hr_divide_up(splits, ranks);
    source->plan = (struct hr_plan){
        .shuffle = shuffle,
        .seed = options->seed,
        .shard_count = source->shards.count,
        .splits = splits,
        .span_epochs = options->span_epochs,
        .shard_starts = source->shard_starts,
    };
    if (shuffle == HR_SHUFFLE_STREAM)
        plan_stream(source, &source->plan);
    else
        plan_portions(source, &source->plan);
    /* A read ends with its chunk, so a chunk of several lets most reads have their full size. */
    source->scan.chunk_bytes = hr_max(chunk_bytes(source), 4 * source->reading->read_bytes);
    source->scan.side_by_side = source->plan.lanes;
    return HR_OK;
}

void hr_source_close(struct hr_source *source)
{
    hr_key_census_destroy(source->census);
    free(source->shard_starts);
    hr_index_close(&source->index);
    hr_shards_free(&source->shards);
}
