#include "engine/options/settings.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "engine/options/changes.h"
#include "engine/options/delimiter.h"
#include "engine/options/launcher.h"
#include "engine/options/source.h"
#include "engine/order/schedule.h"

static struct hr_order_settings settle_order(const struct hr_options *options)
{
    return (struct hr_order_settings){options->shuffle, options->shuffle_buffer, options->seed,
                                      options->file_parallelism, options->file_shift_ratio};
}

static struct hr_csv_options settle_csv(const struct hr_options *options)
{
    return (struct hr_csv_options){.header = options->header,
                                   .quoting = options->quoting,
                                   .decimal = options->decimal,
                                   .delimiter = hr_delimiter_parse(options->delimiter),
                                   .skip_lines = options->skip_lines,
                                   .encoding = options->encoding};
}

/* They are needed to list the shards, which comes before the position is read and checked. */
static const char *find_saved_pins(const struct hr_options *options)
{
    const char *word = options->resume ? strstr(options->resume, HR_PINS_WORD) : NULL;
    return word ? word + strlen(HR_PINS_WORD) : NULL;
}

struct hr_source_settings hr_settle_source(const struct hr_options *options, uint64_t threads)
{
    return (struct hr_source_settings){
        .shards = {.patterns = (const char *const *)options->files.items,
                   .pattern_count = options->files.count,
                   .listing = options->listing,
                   .keys = {.callback = options->credentials,
                            .aws_profile = options->aws_profile,
                            .aws_region = options->aws_region,
                            .requester_pays = options->requester_pays},
                   .saved_pins = find_saved_pins(options),
                   .cache_dir = options->cache_dir,
                   .cache_limit_bytes = options->cache_limit,
                   .given_pins = options->revisions,
                   .includes_held_out = options->include_held_out,
                   .remote_timeout_ns = options->remote_timeout * HR_SECOND_NS},
        .order = settle_order(options),
        .scan = {.format = options->format,
                 .compression = options->compression,
                 .record_size_limit = options->record_size_limit,
                 .options = {.token_type = options->token_type,
                             .sequence_length = options->sequence_length,
                             .overlap = options->overlap,
                             .splits_at_token = options->split_at_token != HR_COORDINATE_UNSET,
                             .split_at_token = options->split_at_token,
                             .keeps_blank_lines = options->keep_blank_lines,
                             .csv = settle_csv(options)}},
        .conditions = (const char *const *)options->conditions.items,
        .condition_count = options->conditions.count,
        .subset = options->subset,
        .damage_is_fatal = options->on_error == HR_ON_ERROR_FAIL,
        .index_dir = options->index_dir,
        .index_limit = options->index_limit,
        .index_output = options->index_output,
        .threads = threads,
        .reporter = {options->progress, options->progress_context},
    };
}

/* ---- Several sources ---- */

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

static enum hr_status make_own_options(const struct hr_options *options, size_t index,
                                       struct hr_options **own, double *weight,
                                       struct hr_error *error)
{
    struct hr_options shared = *options;
    shared.sources = shared.features = (struct hr_text_list){0};
    shared.resume = shared.tokenizer_json = NULL;
    enum hr_status status = hr_options_copy(&shared, own, error);
    if (status != HR_OK)
        return status;
    status = hr_source_text_apply(options->sources.items[index], *own, weight, error);
    prefer_own_cut(*own, &shared);
    return status;
}

static enum hr_status settle_sources(const struct hr_options *options, uint64_t threads,
                                     struct hr_mix_settings *mix, struct hr_error *error)
{
    double weights[HR_SOURCES_MAX];
    long double total = 0;
    for (size_t i = 0; i < mix->count; i++) {
        enum hr_status status =
            make_own_options(options, i, &mix->own_options[i], &weights[i], error);
        if (status != HR_OK)
            return status;
        mix->sources[i] = hr_settle_source(mix->own_options[i], threads);
        mix->sources[i].shards.saved_pins = find_saved_pins(options);
        total += weights[i];
    }
    if (total == 0)
        return hr_fail(error, HR_INVALID, "every source has weight=0");
    for (size_t i = 0; i < mix->count; i++)
        mix->weights[i] = (uint32_t)hr_max(
            (uint64_t)((double)(weights[i] / total) * HR_WEIGHT_TOTAL + 0.5), weights[i] > 0);
    return HR_OK;
}

enum hr_status hr_settle_mix(const struct hr_options *options, struct hr_mix_settings *mix,
                             struct hr_error *error)
{
    *mix = (struct hr_mix_settings){.order = settle_order(options),
                                    .busy_threads = hr_rank_busy_threads(options)};
    size_t count = hr_max(options->sources.count, 1);
    if (options->sources.count > 0 && options->files.count > 0)
        return hr_fail(error, HR_INVALID,
                       "there are both files and sources; make the files a source too");
    if (count > HR_SOURCES_MAX)
        return hr_fail(error, HR_INVALID, "there are %zu sources, but at most %d can be mixed",
                       count, HR_SOURCES_MAX);
    mix->sources = calloc(count, sizeof *mix->sources);
    mix->own_options = calloc(count, sizeof(struct hr_options *));
    mix->weights = calloc(count, sizeof *mix->weights);
    if (!mix->sources || !mix->own_options || !mix->weights)
        return hr_fail_no_memory(error);
    mix->count = count;
    if (options->sources.count > 0)
        return settle_sources(options, hr_rank_threads(options), mix, error);
    mix->sources[0] = hr_settle_source(options, hr_rank_threads(options));
    return HR_OK;
}

bool hr_mix_filters(const struct hr_mix_settings *mix)
{
    for (size_t i = 0; i < mix->count; i++) {
        if (mix->sources[i].condition_count > 0 || mix->sources[i].subset)
            return true;
    }
    return false;
}

void hr_mix_settings_free(struct hr_mix_settings *mix)
{
    for (size_t i = 0; i < mix->count; i++)
        hr_options_destroy(mix->own_options[i]);
    free(mix->sources);
    free((void *)mix->own_options);
    free(mix->weights);
}

/* ---- The start, and pushed records ---- */

struct hr_start_settings hr_settle_start(const struct hr_options *options)
{
    return (struct hr_start_settings){.resume = options->resume,
                                      .allowed_changes = hr_changes_parse(options->allow_changes),
                                      .weight_unit = options->weight_unit,
                                      .takes_fingerprint = options->fingerprint,
                                      .step = options->start_step,
                                      .epoch = options->start_epoch,
                                      .has_splits = options->splits > 0,
                                      .has_global_batch_size = options->global_batch_size > 0};
}

static const char *unsuitable_option(const struct hr_options *options)
{
    if (options->files.count > 0 || options->sources.count > 0)
        return "files";
    if (options->pack || options->bucket_boundaries || options->token_budget)
        return "packing, buckets or a token budget";
    if (options->conditions.count > 0 || options->subset || options->map.function ||
        hr_options_have_tokenizer(options))
        return "where, subset, a map or a tokenizer";
    if (options->on_error == HR_ON_ERROR_REPLACE)
        return "on_error=replace";
    if (options->epochs != 1)
        return "epochs";
    if (options->resume || options->start_step || options->start_epoch != HR_COORDINATE_UNSET)
        return "resume, start_step or start_epoch";
    if (options->rank != HR_COORDINATE_UNSET || options->world_size != HR_COORDINATE_UNSET ||
        options->splits)
        return "rank, world_size or splits";
    if (options->shuffle == HR_SHUFFLE_BLOCKS || options->shuffle == HR_SHUFFLE_FULL)
        return "a shuffle other than stream";
    return options->shuffle_buffer.in_bytes ? "a shuffle_buffer in bytes" : NULL;
}

enum hr_status hr_check_pushable(const struct hr_options *options, struct hr_error *error)
{
    const char *unsuitable = unsuitable_option(options);
    if (!unsuitable)
        return HR_OK;
    return hr_fail(error, HR_INVALID,
                   "pushed records pass once, as they come, so they cannot have %s", unsuitable);
}
