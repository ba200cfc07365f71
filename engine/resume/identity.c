#include "engine/resume/identity.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "ops/schema/length_unit.h"
#include "ops/schema/schema.h"

enum { WORDS_BYTES = 896, SOURCE_WORD_BYTES = 32 };

struct words {
    char *text;
    size_t capacity;
};

HR_PRINTF(2, 3) static void add(struct words words, const char *format, ...)
{
    size_t used = strlen(words.text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(words.text + used, words.capacity - used, format, arguments);
    va_end(arguments);
}

uint64_t hr_digest_listing(const struct hr_sources *sources)
{
    uint64_t key = 0;
    for (const struct hr_source *source = sources->items; source < sources->items + sources->count;
         source++) {
        key = hr_derive(key, source->sample_digest);
        for (size_t i = 0; i < source->shards.count; i++) {
            const char *name = hr_shard_lasting_name(&source->shards.items[i]);
            key = hr_derive_bytes(hr_derive(key, source->shards.items[i].size_bytes), name,
                                  strlen(name));
        }
    }
    return key;
}

static uint64_t fold_part(uint64_t so_far, uint64_t part)
{
    return so_far && part ? hr_derive(so_far, part) : 0;
}

struct hr_fingerprint hr_fingerprint_data(const struct hr_sources *sources)
{
    struct hr_fingerprint all = {1, 1};
    for (size_t i = 0; i < sources->count; i++) {
        all.heads = fold_part(all.heads, sources->items[i].fingerprint.heads);
        all.tails = fold_part(all.tails, sources->items[i].fingerprint.tails);
    }
    return all;
}

/* Only what shapes this mode's order is named, so the other options may change. */
static void describe_order(struct words words, const struct hr_source *source)
{
    const struct hr_plan *plan = &source->plan;
    add(words, " shuffle=%s", hr_shuffle_name(plan->shuffle));
    if (hr_plan_shuffles_windows(plan))
        add(words, " shuffle_buffer=%" PRIu64, plan->sizes.window_records);
    if (plan->shuffle == HR_SHUFFLE_BLOCKS)
        add(words, " block_records=%" PRIu64, plan->sizes.block_records);
    if (plan->shuffle == HR_SHUFFLE_STREAM)
        add(words, " file_parallelism=%" PRIu32 " file_shift_ratio=%" PRIu64 "/%" PRIu64,
            plan->strands, plan->shard_shift, plan->shard_count);
    if (source->filter)
        add(words, " filter=%08" PRIx32, (uint32_t)hr_filter_digest(source->filter));
}

uint32_t hr_digest_shuffle(const struct hr_source *source)
{
    const struct hr_order_settings *order = &source->settings->order;
    uint64_t digest = hr_derive(source->plan.shuffle, source->plan.sizes.window_records);
    if (source->plan.shuffle == HR_SHUFFLE_STREAM)
        digest = hr_derive_bytes(hr_derive(digest, order->file_parallelism),
                                 &order->file_shift_ratio, sizeof order->file_shift_ratio);
    return (uint32_t)(source->filter ? hr_derive(digest, hr_filter_digest(source->filter))
                                     : digest);
}

static void describe_sources(struct words words, const struct hr_sources *sources, bool needs_seed)
{
    for (size_t i = 0; i < sources->count; i++) {
        needs_seed |= sources->items[i].plan.shuffle != HR_SHUFFLE_NONE;
        char own[WORDS_BYTES] = "";
        describe_order((struct words){own, sizeof own}, &sources->items[i]);
        if (hr_sources_mix(sources))
            add(words, " source_%zu_order=%08" PRIx32, i + 1,
                (uint32_t)hr_derive_bytes(0, own, strlen(own)));
        else
            add(words, "%s", own);
    }
    if (needs_seed)
        add(words, " seed=%" PRId64, (int64_t)sources->settings.order.seed);
}

/* What a record's length depends on. */
static uint32_t digest_measured(const struct hr_spec *spec, enum hr_grouping_kind kind,
                                enum hr_length_unit unit)
{
    bool pads = kind == HR_GROUPING_BUDGET;
    const uint64_t facts[] = {spec->is_list,
                              spec->is_raw ? spec->stored_type : HR_BYTES,
                              spec->outer,
                              spec->inner,
                              spec->truncate,
                              spec->fallback.count,
                              pads ? spec->pad_to : 0,
                              pads ? spec->multiple : 0};
    uint64_t digest =
        hr_derive_bytes(hr_derive_bytes(0, facts, sizeof facts), spec->key.data, spec->key.size);
    if (spec->tokenizing)
        digest = hr_derive(digest, spec->tokenizing);
    return (uint32_t)hr_length_unit_derive(digest, spec, unit);
}

void hr_identity_keep_length_unit(const char *saved_digest, const struct hr_schema *schema,
                                  struct hr_grouping *grouping)
{
    const struct hr_spec *spec = hr_schema_measured(schema);
    if (grouping->unit == HR_LENGTH_BYTES && hr_spec_varies(spec) &&
        strtoul(saved_digest, NULL, 16) == digest_measured(spec, grouping->kind, HR_LENGTH_COUNT))
        grouping->unit = HR_LENGTH_COUNT;
}

static void describe_grouping(struct words words, const struct hr_sources *sources,
                              const struct hr_layout *layout, const struct hr_schema *schema)
{
    const struct hr_grouping *grouping = &layout->grouping;
    static const char *const kinds[] = {"none",    "split",        "best_fit",
                                        "buckets", "token_budget", "single"};
    add(words, " grouping=%s", kinds[grouping->kind]);
    if (!hr_groups_by_length(grouping))
        return;
    if (hr_sources_mix(sources) && !layout->packs_each_source)
        add(words, " shuffle_buffer=%" PRIu64, hr_sources_group_window(sources, NULL));
    else if (!hr_sources_mix(sources) && !hr_plan_shuffles_windows(&sources->items->plan))
        add(words, " shuffle_buffer=%" PRIu64, hr_source_buffer_records(sources->items));
    if (hr_sources_mix(sources) && layout->weighs_tokens)
        add(words, " weight_unit=tokens");
    add(words, " length_feature=%08" PRIx32,
        digest_measured(hr_schema_measured(schema), grouping->kind, grouping->unit));
    size_t size = grouping->bucket_count * sizeof(uint32_t);
    if (hr_groups_rows(grouping))
        add(words, " pack_length=%" PRIu32 " end_of_document=%s", grouping->capacity,
            hr_schema_packing(schema)->ends_documents ? "set" : "unset");
    else if (grouping->kind == HR_GROUPING_BUDGET)
        add(words, " token_budget=%" PRIu32, grouping->capacity);
    else
        add(words,
            " bucket_boundaries=%08" PRIx32 " bucket_batch_sizes=%08" PRIx32
            " pad_to_bucket_boundary=%s",
            (uint32_t)hr_derive_bytes(0, grouping->boundaries, size),
            (uint32_t)hr_derive_bytes(0, grouping->batch_sizes, size),
            grouping->pads_to_boundary ? "true" : "false");
}

static void describe_stages(struct words words, const struct hr_preparation *preparation)
{
    if (preparation->tokenizer)
        add(words, " tokenizer=%016" PRIx64, hr_preparation_tokenizer_digest(preparation));
    if (preparation->map.function && preparation->map_version)
        add(words, " map=%08" PRIx32, (uint32_t)hr_preparation_map_digest(preparation));
    else if (preparation->map.function)
        add(words, " map=unnamed");
}

enum hr_status hr_identity_make(struct hr_identity *identity, const struct hr_sources *sources,
                                const struct hr_layout *layout, const struct hr_schema *schema,
                                struct hr_error *error)
{
    static const char *const remainders[] = {"short", "drop", "pad"};
    struct words words = {.capacity = WORDS_BYTES + sources->count * SOURCE_WORD_BYTES};
    *identity = (struct hr_identity){
        .words = words.text = calloc(words.capacity, 1),
        .fingerprint = hr_fingerprint_data(sources),
        .world_size = layout->world_size,
        .first_split = hr_layout_first_split(layout),
        .cursor_count = hr_layout_cursors(layout),
        .cursor_words = hr_layout_cursors(layout) ? hr_cursor_words(layout, sources->count) : 0,
        .mark_words = hr_mark_words(layout),
        .source_count = (uint32_t)sources->count,
        .slot_count = sources->slot_count,
    };
    if (!words.text)
        return hr_fail_no_memory(error);
    bool spans = layout->span_epochs;
    enum hr_grouping_kind kind = layout->grouping.kind;
    add(words, " sources=%zu shards=%" PRIu64 " shard_bytes=%" PRIu64 " data=%" PRIu64,
        sources->count, sources->shard_count, sources->shard_bytes, hr_digest_listing(sources));
    add(words, " global_batch_size=%" PRIu64 " splits=%" PRIu64 " span_epochs=%s",
        layout->global_batch_size, layout->splits, spans ? "true" : "false");
    if (!spans || kind == HR_GROUPING_BUCKETS)
        add(words, " remainder=%s", remainders[layout->remainder]);
    describe_sources(words, sources,
                     kind == HR_GROUPING_BEST_FIT || kind == HR_GROUPING_BUDGET || layout->maps);
    describe_grouping(words, sources, layout, schema);
    describe_stages(words, sources->items->preparation);
    return HR_OK;
}

enum hr_status hr_identity_reserve_eras(struct hr_identity *identity,
                                        const struct hr_layout *layout, uint32_t count,
                                        struct hr_error *error)
{
    bool has_points = hr_layout_needs_lengths(layout);
    identity->era_capacity = count;
    identity->era_slots = calloc(count, sizeof *identity->era_slots);
    identity->weights = calloc((size_t)count * identity->slot_count, sizeof *identity->weights);
    identity->era_starts =
        calloc(count * (has_points ? identity->cursor_count : 1), sizeof *identity->era_starts);
    identity->era_points = has_points ? calloc(count, sizeof *identity->era_points) : NULL;
    return identity->era_slots && identity->weights && identity->era_starts &&
                   (identity->era_points || !has_points)
               ? HR_OK
               : hr_fail_no_memory(error);
}

void hr_identity_free(struct hr_identity *identity)
{
    free(identity->words);
    free(identity->history);
    free(identity->era_slots);
    free(identity->weights);
    free(identity->era_starts);
    free(identity->era_points);
}
