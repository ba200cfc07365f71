#include "engine/source/warnings.h"

#include <inttypes.h>

#include "base/error.h"

enum { WAITING_MAX = 64, TELLING_RECORDS_MIN = 16 /* Fewer may be alike by chance. */ };

void hr_warnings_init(struct hr_warnings *warnings, const struct hr_schema *schema)
{
    warnings->schema = schema;
    hr_skip_log_init(&warnings->log, WAITING_MAX);
}

void hr_warnings_destroy(struct hr_warnings *warnings)
{
    hr_skip_log_destroy(&warnings->log);
}

bool hr_warnings_take(struct hr_warnings *warnings, struct hr_error *warning)
{
    if (!atomic_load_explicit(&warnings->waiting, memory_order_relaxed))
        return false;
    bool is_taken = hr_skip_log_take(&warnings->log, warning);
    atomic_fetch_sub_explicit(&warnings->waiting, is_taken, memory_order_relaxed);
    return is_taken;
}

void hr_warn(struct hr_warnings *warnings, const struct hr_shard *shard, struct hr_error *warning)
{
    struct hr_skip_list list = {0};
    if (shard)
        hr_error_locate(warning, shard->path, -1, -1);
    if (!hr_skip_list_add(&list, warning))
        return;
    atomic_fetch_add_explicit(&warnings->waiting, 1, memory_order_relaxed);
    hr_skip_log_put(&warnings->log, &list);
}

static bool is_first(_Atomic bool *named)
{
    return !atomic_load_explicit(named, memory_order_relaxed) &&
           !atomic_exchange_explicit(named, true, memory_order_relaxed);
}

/* ---- Formats ---- */

static const char *token_option(const struct hr_format_options *options)
{
    if (options->sequence_length)
        return "sequence_length";
    if (options->splits_at_token)
        return "split_at_token";
    return options->token_type != HR_BOOL ? "token_type" : NULL;
}

void hr_warn_of_formats(const struct hr_source *sources, size_t count)
{
    struct hr_warnings *warnings = sources->warnings;
    const char *option = NULL;
    for (size_t i = 0; warnings && i < count; i++) {
        const struct hr_source *source = &sources[i];
        option = option ? option : token_option(&source->settings->scan.options);
        if (!source->scan.usual || source->scan.usual->holds_tokens)
            return;
    }
    if (!option)
        return;
    struct hr_error warning;
    hr_error_set(&warning, HR_INVALID,
                 "%s has no effect, since it is for token files and these are %s files; to cut "
                 "other rows, use truncate or pack_length",
                 option, sources->scan.usual->title);
    hr_warn(warnings, NULL, &warning);
}

/* ---- Records that never come ---- */

/* In the other formats such a shard is plainly empty, as many writers leave some. */
void hr_warn_of_barren_shard(const struct hr_source *source, size_t shard)
{
    const struct hr_format *format = source->scan.usual;
    if (!format)
        return;
    bool has_rows = format->holds_tokens && source->settings->scan.options.sequence_length;
    if (!source->warnings || !(has_rows || format->holds_samples) ||
        !source->shards.items[shard].size_bytes || !is_first(&source->warnings->named_shard))
        return;
    struct hr_error warning;
    hr_error_set(&warning, HR_MISMATCH, "it gives no record, since %s; there may be more like it",
                 has_rows ? "its tokens do not fill one row of sequence_length"
                          : "none of its members is a file with an extension");
    hr_warn(source->warnings, &source->shards.items[shard], &warning);
}

void hr_warn_of_tokens_left_over(const struct hr_source *source, double share)
{
    if (!source->warnings || !is_first(&source->warnings->named_left_over))
        return;
    struct hr_error warning;
    hr_error_set(
        &warning, HR_MISMATCH,
        "about %.0f%% of the tokens in the source with %s fill no row of "
        "sequence_length=%" PRIu64 ", so each epoch leaves %s out; write the tokens into "
        "fewer and larger shards, or lower sequence_length, or in its place read documents "
        "and pack them, with split_at_token and pack=split",
        100 * share, source->shards.items->path, source->scan.options.sequence_length,
        source->plan.sizes.shifts_rows ? "that many" : "the same ones");
    hr_warn(source->warnings, NULL, &warning);
}

void hr_warn_of_starved_bucket(const struct hr_source *source, const struct hr_grouping *grouping,
                               uint32_t bucket, uint32_t records)
{
    if (!source->warnings || !is_first(&source->warnings->named_bucket))
        return;
    struct hr_error warning;
    hr_error_set(&warning, HR_MISMATCH,
                 "the bucket for lengths from %" PRIu32 " got only %" PRIu32 " of its %" PRIu32
                 " rows, and remainder=drop drops them, so such records may never "
                 "come; lower that bucket's batch size, or use span_epochs or remainder=pad",
                 bucket ? grouping->boundaries[bucket - 1] : 0, records,
                 grouping->batch_sizes[bucket]);
    hr_warn(source->warnings, NULL, &warning);
}

void hr_warn_of_nothing_kept(const struct hr_source *source, uint64_t records)
{
    if (!source->warnings || !is_first(&source->warnings->named_filter))
        return;
    struct hr_error warning;
    hr_error_set(&warning, HR_MISMATCH,
                 "where, subset or the map left out all %" PRIu64 " records %s", records,
                 source->plan.splits > 1 ? "that a split had in an epoch" : "of an epoch");
    hr_warn(source->warnings, NULL, &warning);
}

void hr_warn_of_unequal_splits(const struct hr_source *source, double share)
{
    if (!source->warnings || !is_first(&source->warnings->named_splits))
        return;
    struct hr_error warning;
    hr_error_set(&warning, HR_MISMATCH,
                 "the splits keep such different numbers of records that remainder=drop drops "
                 "%.0f%% of an epoch; use remainder=pad, or epochs=0 with steps",
                 100 * share);
    hr_warn(source->warnings, NULL, &warning);
}

void hr_warn_of_formatted_text(const struct hr_source *source, const struct hr_shard *shard)
{
    if (!source->warnings || !is_first(&source->warnings->named_formatting))
        return;
    struct hr_error warning;
    hr_error_set(&warning, HR_MISMATCH,
                 "the first texts all spell out special tokens, which are tokenized as plain text; "
                 "if you put them there, as a chat template does, set special_tokens=match, and "
                 "otherwise special_tokens=text");
    hr_warn(source->warnings, shard, &warning);
}

/* ---- Lengths that tell nothing ---- */

void hr_warn_of_lone_values(const struct hr_source *source, const struct hr_grouping *grouping,
                            const uint32_t *lengths, uint32_t count)
{
    if (!source->warnings || !hr_groups_batches(grouping) || grouping->unit != HR_LENGTH_COUNT ||
        count < TELLING_RECORDS_MIN || !is_first(&source->warnings->saw_window))
        return;
    for (uint32_t i = 0; i < count; i++) {
        if (lengths[i] != 1)
            return;
    }
    struct hr_error warning;
    hr_error_set(
        &warning, HR_MISMATCH,
        "'%s' has one value in each of the first window's %" PRIu32
        " records, so every length is 1; to go by the value itself, or by a string's size, "
        "drop the feature's shape and name it as length_feature",
        hr_schema_measured(source->preparation->schema)->text, count);
    hr_warn(source->warnings, NULL, &warning);
}
