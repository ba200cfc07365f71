/* Describes shards from a sample of their records, on the caller's thread. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "engine/options/launcher.h"
#include "engine/options/source.h"
#include "engine/source/find_shards.h"
#include "engine/source/tar_order.h"
#include "io/csv/probe.h"
#include "io/scan/probe.h"
#include "io/shard_scan.h"
#include "io/table/catalog.h"
#include "ops/survey/survey.h"

enum {
    RUN_RECORDS_MAX = 256,
    ASSUMED_LENGTH_MAX = 2048,
    CHUNK_BYTES = 256 << 10,
    /* Opening a shard costs as much as many records, so a small sample opens only so many. */
    SHARDS_PER_ROUND_MIN = 64,
    RECORDS_PER_VISIT = 64,
    /* On a server each takes some round trips, so a sample ends after so many shards. */
    REMOTE_VISITS_MAX = 16,
    /* Whoever asks for fewer records wants a glance, not a pass over a shard. */
    ORDER_CHECK_RECORDS_MIN = 256
};

struct report {
    struct hr_report public;
    struct hr_source_settings settings; /* The shards borrow them. */
    struct hr_shards shards;
    struct hr_shard_info *infos;
    const struct hr_shard_info **info_pointers;
    struct hr_survey *survey;
};

struct sampler {
    struct report *report;
    const char *token_key;
    struct hr_memory *memory;
    struct hr_scan_config scan;
    bool has_assumed_length;
    struct hr_shard_scan shard;
    uint64_t records_left;
    size_t *unfinished; /* The shards that may have more records. */
    size_t unfinished_count;
    uint64_t *next_places; /* Of each shard. Damage that is skipped takes a place too. */
};

static enum hr_status list_shards(struct sampler *sampler, struct hr_error *error)
{
    struct report *report = sampler->report;
    report->infos = calloc(report->shards.count, sizeof *report->infos);
    report->info_pointers = calloc(report->shards.count, sizeof *report->info_pointers);
    report->survey = hr_survey_create(sampler->token_key);
    sampler->unfinished = calloc(report->shards.count, sizeof *sampler->unfinished);
    sampler->next_places = calloc(report->shards.count, sizeof *sampler->next_places);
    if (!sampler->next_places || !report->infos || !report->info_pointers || !report->survey ||
        !sampler->unfinished)
        return hr_fail_no_memory(error);
    for (size_t i = 0; i < report->shards.count; i++) {
        report->infos[i].path = report->shards.items[i].path;
        report->infos[i].size_bytes = report->shards.items[i].size_bytes;
        report->info_pointers[i] = &report->infos[i];
        sampler->unfinished[sampler->unfinished_count++] = i;
    }
    return HR_OK;
}

/* A usual length, or less if that would leave a small file with no rows. */
static uint64_t length_to_assume(const struct hr_shard *shard)
{
    uint64_t length = ASSUMED_LENGTH_MAX;
    while (length > 1 && length * sizeof(uint64_t) + HR_FORMAT_HEAD_BYTES > shard->size_bytes)
        length /= 2;
    return length;
}

static enum hr_status open_sampler(const struct hr_options *options, struct sampler *sampler,
                                   struct hr_error *error)
{
    struct hr_shards *shards = &sampler->report->shards;
    struct hr_reader_choice choice;
    struct hr_source_settings *settings = &sampler->report->settings;
    *settings = hr_settle_source(options, hr_rank_threads(options));
    enum hr_status status = hr_list_shards(settings, shards, error);
    if (status == HR_OK)
        status = hr_reader_choose(options->io_engine, &choice, error);
    /* One record is held at a time, so record_size_limit is the bound that matters. */
    if (status == HR_OK)
        status = hr_memory_create(INT64_MAX, false, &sampler->memory, error);
    if (status != HR_OK)
        return status;
    struct hr_reader_config reading = {.kind = choice.kind, .depth = 4, .descriptors_max = 1};
    sampler->scan = settings->scan;
    sampler->scan.memory = sampler->memory;
    sampler->scan.chunk_bytes = CHUNK_BYTES;
    sampler->scan.options.assumed_length = length_to_assume(shards->items);
    if (!(sampler->scan.catalog = hr_catalog_create(HR_TABLE_ALL)))
        return hr_fail_no_memory(error);
    sampler->shard.config = (struct hr_shard_reader_config){shards, .scan = &sampler->scan};
    status = hr_probe(shards, settings->shards.patterns, settings->shards.pattern_count, &reading,
                      NULL, &sampler->scan, error);
    if (status == HR_OK)
        status =
            hr_csv_probe(shards, &reading, NULL, sampler->records_left > 0, &sampler->scan, error);
    if (status == HR_OK)
        status = list_shards(sampler, error);
    return status == HR_OK ? hr_reader_open(&reading, NULL, &sampler->shard.storage, error)
                           : status;
}

static void close_sampler(struct sampler *sampler)
{
    hr_shard_scan_stop(&sampler->shard);
    hr_reader_close(sampler->shard.storage);
    hr_catalog_destroy(sampler->scan.catalog);
    if (sampler->memory)
        hr_memory_close(sampler->memory);
    free(sampler->unfinished);
    free(sampler->next_places);
}

/* Add up to quota records. It looks one further, to learn whether they were the last. */
static enum hr_status take_records(struct sampler *sampler, struct hr_shard_info *info,
                                   uint64_t quota, struct hr_error *error)
{
    uint64_t *place = &sampler->next_places[info - sampler->report->infos];
    for (;;) {
        struct hr_record records[RUN_RECORDS_MAX];
        struct hr_run run;
        struct hr_error fault;
        uint32_t capacity = (uint32_t)hr_clamp(quota, 1, RUN_RECORDS_MAX);
        enum hr_scan_result result =
            hr_shard_scan_next(&sampler->shard, records, capacity, &run, &fault);
        info->complete = result == HR_SCAN_END;
        if (result == HR_SCAN_DAMAGE && !sampler->report->settings.damage_is_fatal) {
            ++*place;
            continue;
        }
        if (result != HR_SCAN_RECORDS)
            return info->complete ? HR_OK : hr_error_copy(error, &fault);
        if (run.count > quota)
            return HR_OK;
        for (uint32_t i = 0; i < run.count; i++, info->records++, ++*place) {
            enum hr_status status = hr_survey_add(sampler->report->survey, records[i], error);
            if (status != HR_OK) {
                hr_shard_locate(&sampler->report->shards.items[info - sampler->report->infos],
                                *place, -1, error);
                return status;
            }
        }
        quota -= run.count;
        sampler->records_left -= run.count;
    }
}

static enum hr_status visit(struct sampler *sampler, size_t shard, uint64_t quota,
                            struct hr_error *error)
{
    struct hr_shard_info *info = &sampler->report->infos[shard];
    hr_shard_scan_start(&sampler->shard, (struct hr_range){shard, sampler->next_places[shard],
                                                           .count = HR_TO_THE_END});
    enum hr_status status = take_records(sampler, info, quota, error);
    struct hr_shard_facts facts = hr_shard_scan_facts(&sampler->shard);
    info->format = facts.kind.format ? facts.kind.format->name : NULL;
    info->compression = facts.compression;
    sampler->has_assumed_length |= facts.kind.framing.cut == HR_CUT_ASSUMED_ROWS;
    return status;
}

/* Share what is left among evenly spaced shards. Short ones leave some for another round. */
static enum hr_status run_round(struct sampler *sampler, uint64_t visits_max,
                                struct hr_error *error)
{
    size_t count = sampler->unfinished_count;
    uint64_t visits = hr_max(SHARDS_PER_ROUND_MIN, sampler->records_left / RECORDS_PER_VISIT);
    visits = hr_min(hr_min(visits, visits_max), count);
    for (uint64_t i = 0; i < visits && sampler->records_left; i++) {
        uint64_t quota = hr_divide_up(sampler->records_left, visits - i);
        enum hr_status status =
            visit(sampler, sampler->unfinished[i * count / visits], quota, error);
        if (status != HR_OK)
            return status;
    }
    sampler->unfinished_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!sampler->report->infos[sampler->unfinished[i]].complete)
            sampler->unfinished[sampler->unfinished_count++] = sampler->unfinished[i];
    }
    return HR_OK;
}

/* Samples of one member, or of differing members, may be the halves of an unsorted archive's. */
static enum hr_status check_tar_order(struct sampler *sampler, struct hr_error *error)
{
    const struct report *report = sampler->report;
    const struct hr_report *found = &report->public;
    size_t key_and_one_member = 2;
    bool has_doubt = found->feature_count <= key_and_one_member;
    for (size_t i = 0; i < found->feature_count; i++)
        has_doubt |= found->features[i]->present < found->records;
    if (!sampler->scan.usual || !sampler->scan.usual->holds_samples || !has_doubt ||
        report->infos->complete)
        return HR_OK;
    hr_shard_scan_stop(&sampler->shard);
    struct hr_scanner *scanner;
    enum hr_status status = hr_scanner_create(&sampler->scan, &scanner, error);
    if (status != HR_OK)
        return status;
    hr_scanner_start(scanner, report->shards.items, 0);
    status = hr_tar_order_read_on(scanner, sampler->shard.storage, error);
    hr_scanner_settle(scanner, sampler->shard.storage);
    hr_scanner_destroy(scanner);
    return status;
}

static enum hr_status sample(const struct hr_options *options, uint64_t records_max,
                             struct report *report, struct hr_error *error)
{
    struct sampler sampler = {
        .report = report, .token_key = options->token_feature, .records_left = records_max};
    enum hr_status status = open_sampler(options, &sampler, error);
    bool is_glance = status == HR_OK && report->shards.storage->has_latency &&
                     report->shards.count > REMOTE_VISITS_MAX && records_max != UINT64_MAX;
    if (status == HR_OK && records_max)
        status = run_round(&sampler,
                           hr_min(records_max, is_glance ? REMOTE_VISITS_MAX : UINT64_MAX), error);
    while (status == HR_OK && sampler.records_left && sampler.unfinished_count &&
           !(is_glance && sampler.records_left < records_max))
        status = run_round(&sampler, UINT64_MAX, error);
    if (status == HR_OK)
        status = hr_survey_finish(report->survey, &report->public, error);
    if (status == HR_OK && records_max >= ORDER_CHECK_RECORDS_MIN)
        status = check_tar_order(&sampler, error);
    report->public.format = sampler.scan.usual ? sampler.scan.usual->name : NULL;
    if (sampler.has_assumed_length)
        report->public.sequence_length = sampler.scan.options.assumed_length;
    close_sampler(&sampler);
    return status;
}

/* Append the source's shards to trees, if they are trees of files. Each has its own classes. */
static enum hr_status list_if_trees(const struct hr_options *options, const char *source,
                                    struct hr_shards *trees, struct hr_error *error)
{
    struct hr_options *own;
    struct hr_shards found = {0};
    enum hr_status status = hr_options_copy(options, &own, error);
    if (status == HR_OK)
        status = hr_source_text_apply(source, own, &(double){0}, error);
    if (status == HR_OK) {
        struct hr_source_settings settings = hr_settle_source(own, 1);
        status = hr_list_trees(&settings, &found, error);
    }
    if (status == HR_OK)
        status = hr_shards_move_trees(&found, trees, error);
    hr_shards_free(&found);
    hr_options_destroy(own);
    return status;
}

/* Sources may differ in format and content, so no one description would be true of them. */
static enum hr_status list_sources(const struct hr_options *options, uint64_t records_max,
                                   struct report *report, struct hr_error *error)
{
    if (records_max > 0)
        return hr_fail(error, HR_INVALID, "inspect one source at a time, giving it as files");
    struct hr_options *all;
    enum hr_status status = hr_options_copy(options, &all, error);
    struct hr_shards trees = {0};
    bool has_files = false;
    for (size_t i = 0; status == HR_OK && i < options->sources.count; i++) {
        size_t count_before = trees.count;
        status = list_if_trees(options, options->sources.items[i], &trees, error);
        if (status != HR_OK || trees.count > count_before)
            continue;
        has_files = true;
        status = hr_source_text_apply(options->sources.items[i], all, &(double){0}, error);
    }
    if (status == HR_OK && has_files) {
        report->settings = hr_settle_source(all, hr_rank_threads(all));
        status = hr_list_shards(&report->settings, &report->shards, error);
    }
    if (status == HR_OK)
        status = hr_shards_move_trees(&trees, &report->shards, error);
    hr_shards_free(&trees);
    hr_options_destroy(all);
    struct sampler sampler = {.report = report};
    if (status == HR_OK)
        status = list_shards(&sampler, error);
    close_sampler(&sampler);
    return status == HR_OK ? hr_survey_finish(report->survey, &report->public, error) : status;
}

/* A file may have been passed over twice, or be read after all: by its name, or as a sidecar. */
static enum hr_status list_left_out(struct report *report, struct hr_error *error)
{
    struct hr_listing_notes *notes = &report->shards.notes;
    if (!notes->left_out_count)
        return HR_OK;
    const char **used = calloc(2 * report->shards.count, sizeof *used);
    if (!used)
        return hr_fail_no_memory(error);
    size_t used_count = 0;
    for (size_t i = 0; i < report->shards.count; i++) {
        for (const struct hr_shard *file = &report->shards.items[i]; file; file = file->sidecar)
            used[used_count++] = file->path;
    }
    qsort(used, used_count, sizeof *used, hr_compare_strings);
    char **paths = notes->left_out;
    qsort(paths, notes->left_out_count, sizeof *paths, hr_compare_strings);
    size_t kept = 0;
    for (size_t i = 0; i < notes->left_out_count; i++) {
        if ((kept && strcmp(paths[kept - 1], paths[i]) == 0) ||
            bsearch(&paths[i], used, used_count, sizeof *used, hr_compare_strings))
            free(paths[i]);
        else
            paths[kept++] = paths[i];
    }
    free(used);
    report->public.left_out_count = notes->left_out_count = kept;
    report->public.left_out = (const char *const *)paths;
    return HR_OK;
}

/* Where trees disagree, they are the training data's, or else those of the first that has any. */
static void name_classes(struct report *report)
{
    const char *training = report->shards.notes.training_pattern;
    for (size_t i = 0; i < report->shards.count; i++) {
        const struct hr_shard *shard = &report->shards.items[i];
        bool is_training = training && strcmp(shard->path, training) == 0;
        if (!shard->tree || (report->public.class_count && !is_training))
            continue;
        report->public.class_count = shard->tree->class_count;
        report->public.classes = (const char *const *)shard->tree->classes;
    }
}

enum hr_status hr_inspect(const struct hr_options *options, uint64_t records_max,
                          struct hr_report **report, struct hr_error *error)
{
    if (report)
        *report = NULL;
    if (!options || !report)
        return hr_fail(error, HR_INVALID, "%s is NULL", options ? "report" : "options");
    struct report *made = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    enum hr_status status = options->sources.count > 0
                                ? list_sources(options, records_max, made, error)
                                : sample(options, records_max, made, error);
    /* Whoever wants no records wants the list of shards, and one configuration's is not it. */
    if (status == HR_OK && records_max == 0 && made->shards.notes.is_ambiguous)
        status = hr_fail(error, HR_INVALID, "%s", made->shards.notes.held_out);
    if (status == HR_OK)
        status = list_left_out(made, error);
    if (status != HR_OK) {
        hr_report_destroy(&made->public);
        return status;
    }
    made->public.shard_count = made->shards.count;
    made->public.shards = made->info_pointers;
    made->public.training_files = made->shards.notes.training_pattern;
    name_classes(made);
    made->public.revisions = made->shards.pins;
    made->public.split_count = made->shards.notes.split_count;
    made->public.splits = (const struct hr_split_info *const *)made->shards.notes.splits;
    *report = &made->public;
    return HR_OK;
}

void hr_report_destroy(struct hr_report *report)
{
    struct report *whole = (struct report *)report;
    if (!whole)
        return;
    hr_survey_destroy(whole->survey);
    free(whole->info_pointers);
    free(whole->infos);
    hr_shards_free(&whole->shards);
    free(whole);
}
