#include "engine/source/setup.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "engine/source/find_shards.h"
#include "engine/source/indexer.h"
#include "engine/source/sample.h"
#include "engine/source/shard_sets.h"
#include "engine/source/tar_order.h"
#include "engine/source/totals.h"
#include "engine/source/trees.h"
#include "engine/source/upkeep.h"
#include "engine/source/wanted_keys.h"
#include "engine/source/warnings.h"
#include "io/shard_scan.h"
#include "ops/survey/key_census.h"

#define SAMPLING_CHUNK_BYTES (128 * HR_KIB)

/* ---- The index ---- */

static enum hr_status complete_index(struct hr_source *source, struct hr_index_share share,
                                     struct hr_error *error)
{
    const struct hr_source_settings *settings = source->settings;
    enum hr_status status =
        hr_index_open(&source->index, &source->shards, &source->scan, settings->index_dir, error);
    /* An index that is written to travel vouches for its shard. */
    source->index.needs_proof =
        source->needs_proven_index || (share.is_all_it_does && settings->index_output);
    if (status != HR_OK)
        return status;
    hr_source_lease_index(source);
    status = hr_index_complete(&source->index, settings, source->reading, share, error);
    /* Else one rank would meet the damage hours later, and leave the others waiting. */
    if (status == HR_OK && source->settings->damage_is_fatal)
        status = hr_index_refuse_damage(&source->index, source->reading, error);
    return status;
}

/* The index is complete. */
static enum hr_status count_records(struct hr_source *source, struct hr_error *error)
{
    for (size_t i = 0; i < source->set_count; i++) {
        if (!hr_set_count(&source->sets[i], source))
            return hr_fail_no_memory(error);
    }
    source->shard_starts = hr_source_whole_set(source)->record_starts;
    uint64_t decoded_bytes = hr_source_whole_set(source)->byte_starts[source->shards.count];
    for (size_t i = 0; i < source->shards.count; i++) {
        const struct hr_index_summary *summary = &source->index.summaries[i];
        if (!summary->places)
            hr_warn_of_barren_shard(source, i);
        bool is_fortran = summary->framing.layout & HR_LAYOUT_FORTRAN;
        if (!summary->seekable)
            hr_source_note_unseekable(source, i,
                                      is_fortran ? NULL : hr_index_summary_kind(summary).codec);
    }
    source->decoded_bytes = decoded_bytes;
    uint64_t records = source->shard_starts[source->shards.count];
    /* Only the sample shows what the wanted columns come to. */
    if (records > 0 && !hr_source_has_columns(source))
        source->record_bytes = hr_max(decoded_bytes / records, 1);
    return HR_OK;
}

static enum hr_status use_index(struct hr_source *source, const struct hr_layout *layout,
                                struct hr_error *error)
{
    enum hr_status status = complete_index(
        source, (struct hr_index_share){layout->rank, layout->world_size, false}, error);
    return status == HR_OK ? count_records(source, error) : status;
}

/* An index that only saves time is not worth a pass over the data, and must not change the outcome.
 */
static enum hr_status use_index_if_stored(struct hr_source *source, struct hr_error *error)
{
    bool is_usable = hr_index_open(&source->index, &source->shards, &source->scan,
                                   source->settings->index_dir, NULL) == HR_OK &&
                     hr_index_load_manifest(&source->index);
    for (size_t i = 0; is_usable && i < source->shards.count; i++)
        is_usable = source->index.summaries[i].first_damage == HR_NO_DAMAGE &&
                    !hr_index_summary_is_unverified(&source->index.summaries[i]);
    if (!is_usable)
        return HR_OK;
    hr_source_lease_index(source);
    return count_records(source, error);
}

static enum hr_status refuse_to_seek(const struct hr_source *source, struct hr_error *error)
{
    const struct hr_codec *codec = source->unseekable_codec;
    hr_error_set(error, HR_INVALID, "shuffle=%s needs shards that can seek, and this is %s",
                 hr_shuffle_name(source->settings->order.shuffle),
                 codec ? codec->name : "a NumPy array in Fortran order");
    if (codec && codec->has_frames)
        hr_error_append(error, " in frames of over %s",
                        hr_format_size(HR_FRAME_LEAD_BYTES_MAX).text);
    hr_error_append(error, "; use shuffle=stream or auto, or " HR_CONVERT_ADVICE);
    hr_error_locate(error, source->unseekable->path, -1, -1);
    return HR_INVALID;
}

enum hr_status hr_source_index_share(struct hr_source *source, uint64_t rank, uint64_t ranks,
                                     struct hr_error *error)
{
    enum hr_status status =
        complete_index(source, (struct hr_index_share){rank, ranks, true}, error);
    if (status != HR_OK || ranks > 1)
        return status;
    /* So that the default shuffle finds its blocks listed too. */
    status = count_records(source, error);
    return status == HR_OK && !source->unseekable ? hr_source_list_default_blocks(source, error)
                                                  : status;
}

/* ---- The plan and the portions ---- */

static struct hr_reading_facts gather_facts(const struct hr_source *source,
                                            const struct hr_source_use *use)
{
    struct hr_pace pace = hr_storage_pace(source->shards.storage, 1);
    struct hr_reading_facts facts = {
        .threads = use->threads,
        .limit_bytes = hr_memory_usage(source->scan.memory).limit_bytes,
        .splits = hr_layout_rank_splits(use->layout),
        .share = use->share,
        .records = source->shard_starts ? hr_source_records(source) : UINT64_MAX,
        .record_bytes = source->record_bytes,
        .shard_bytes = source->decoded_bytes / source->shards.count,
        .lane_bytes = source->lane_bytes,
        .frees_chunks = source->preparation && hr_preparation_replaces(source->preparation),
        .read_bytes = source->reading->read_bytes,
        .entry_bytes = source->shard_starts ? 0 : UINT64_MAX,
        .storage_lanes = pace.reads_at_once,
        .storage_bytes = pace.ahead_bytes,
    };
    for (size_t i = 0; source->shard_starts && i < source->shards.count; i++)
        facts.entry_bytes = hr_max(facts.entry_bytes, hr_shard_entry_cost_bytes(&source->index, i));
    /* Lanes that shared a row group would each decode its dictionaries, so they take whole ones. */
    if (source->plan.file_starts) {
        facts.deals_row_groups = true;
        facts.entry_bytes = UINT64_MAX;
        facts.shard_bytes = facts.records / source->plan.shard_count * facts.record_bytes;
    }
    return facts;
}

void hr_source_forecast(const struct hr_source *source, const struct hr_source_use *use,
                        uint64_t limit_bytes, struct hr_plan *plan, struct hr_portions *portions)
{
    /* Pushed records have no shards, and the same portions under any limit. */
    if (source->shards.count == 0) {
        *plan = source->plan;
        *portions = source->portions;
        return;
    }
    struct hr_reading_facts facts = gather_facts(source, use);
    facts.limit_bytes = limit_bytes;
    *plan = hr_source_foresee_plan(source, use);
    if (use->is_mixed || plan->splits > 1 || hr_plan_seeks(plan))
        facts.records = hr_source_records(source);
    *portions = hr_portions_choose(plan, &facts);
}

static enum hr_status choose_portions(struct hr_source *source, const struct hr_source_use *use,
                                      struct hr_error *error)
{
    struct hr_plan *plan = &source->plan;
    struct hr_reading_facts facts = gather_facts(source, use);
    if (!source->shard_starts && !source->unseekable && hr_portions_want_index(plan, &facts)) {
        enum hr_status status = use_index_if_stored(source, error);
        if (status != HR_OK)
            return status;
        plan->shard_starts = source->shard_starts;
        facts = gather_facts(source, use);
    }
    source->portions = hr_portions_choose(plan, &facts);
    source->scan.chunk_bytes = source->portions.chunk_bytes;
    /* Spare lanes are mostly idle, so the lane whose turn it is must cover the latency by itself.
     */
    source->scan.side_by_side =
        source->portions.has_spare_lanes ? plan->strands : hr_source_lanes(source);
    uint64_t parcel_blocks = plan->blocks ? source->portions.segment_size
                                          : hr_divide_up(source->portions.parcel_records,
                                                         hr_max(plan->sizes.block_records, 1)) +
                                                1;
    source->lane_reading = (struct hr_shard_reader_config){
        .shards = &source->shards,
        .index = source->shard_starts ? &source->index : NULL,
        .scan = &source->scan,
        .damage_is_fatal = source->settings->damage_is_fatal,
        .scattered_ranges = hr_plan_seeks(plan) ? parcel_blocks : 0,
        .readers_at_once = source->scan.side_by_side * facts.splits,
    };
    return HR_OK;
}

static enum hr_status make_filter(struct hr_source *source, struct hr_error *error)
{
    const struct hr_source_settings *settings = source->settings;
    if (!source->preparation || (settings->condition_count == 0 && !settings->subset))
        return HR_OK;
    return hr_filter_create(settings->conditions, settings->condition_count, settings->subset,
                            &source->filter, error);
}

enum hr_status hr_source_open(struct hr_source *source, struct hr_memory *memory,
                              const struct hr_reader_config *reading, struct hr_warnings *warnings,
                              struct hr_remote **shared, struct hr_error *error)
{
    source->reading = reading;
    source->warnings = warnings;
    source->scan = source->settings->scan;
    source->scan.memory = memory;
    source->scan.chunk_bytes = SAMPLING_CHUNK_BYTES;
    enum hr_status status = make_filter(source, error);
    if (status != HR_OK)
        return status;
    if (!(source->scan.catalog = hr_source_make_catalog(source)))
        return hr_fail_no_memory(error);
    status = hr_find_shards(source->settings, memory, shared, &source->shards, error);
    for (size_t i = 0; i < source->shards.count; i++)
        source->shard_bytes += source->shards.items[i].size_bytes;
    if (status == HR_OK && warnings)
        status = hr_key_census_create(warnings->schema, &source->census, error);
    if (status == HR_OK)
        status = hr_source_take_first_look(source, error);
    if (status == HR_OK)
        status = hr_source_open_trees(source, error);
    return status != HR_OK || hr_source_open_sets(source) ? status : hr_fail_no_memory(error);
}

enum hr_status hr_source_plan(struct hr_source *source, const struct hr_source_use *use,
                              bool needs_index, struct hr_error *error)
{
    enum hr_shuffle shuffle = source->settings->order.shuffle;
    bool must_seek = shuffle == HR_SHUFFLE_BLOCKS || shuffle == HR_SHUFFLE_FULL;
    /* What the sample has seen can spare a pass over all the data. */
    bool may_seek = (must_seek || shuffle == HR_SHUFFLE_AUTO) && !source->unseekable;
    bool uses_index = may_seek || hr_source_is_table(source) || hr_source_is_folder(source) ||
                      hr_source_needs_totals(source) ||
                      (!must_seek && (needs_index || use->layout->splits > 1 ||
                                      source->set_count > 1 || hr_source_shifts_rows(source)));
    enum hr_status checked =
        uses_index ? use_index(source, use->layout, error) : hr_tar_order_check(source, error);
    if (checked != HR_OK)
        return checked;
    if (must_seek && source->unseekable)
        return refuse_to_seek(source, error);
    enum hr_status status = hr_source_make_plan(source, use, error);
    if (status == HR_OK)
        status = choose_portions(source, use, error);
    return status == HR_OK ? hr_source_start_totals(source, error) : status;
}

struct hr_prepared hr_source_places(const struct hr_source *source, uint64_t shard,
                                    uint64_t first_place, uint64_t epoch_key)
{
    return (struct hr_prepared){.source = source->number,
                                .shard = shard,
                                .path = hr_source_subset_name(source, shard),
                                .first_place = first_place,
                                .filter = source->filter,
                                .random_key =
                                    hr_derive(epoch_key, hr_lasting_shard_number(source, shard))};
}

void hr_source_close(struct hr_source *source)
{
    hr_filter_destroy(source->filter);
    hr_key_census_destroy(source->census);
    hr_source_close_sets(source);
    hr_source_close_trees(source);
    free(source->counted);
    hr_index_lease_end(&source->index_lease);
    hr_index_lease_end(&source->lengths_lease);
    hr_index_close(&source->index);
    hr_catalog_destroy(source->scan.catalog);
    hr_shards_free(&source->shards);
}
