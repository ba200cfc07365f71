/* Opening and closing a pipeline. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/sync/thread.h"
#include "engine/options/grouping.h"
#include "engine/options/launcher.h"
#include "engine/options/layout.h"
#include "engine/options/preparation.h"
#include "engine/run/advice.h"
#include "engine/run/delivery.h"
#include "engine/run/dispatch.h"
#include "engine/run/recovery.h"
#include "engine/run/sleep.h"
#include "engine/run/threads.h"
#include "engine/source/filter_check.h"
#include "engine/source/key_check.h"
#include "engine/source/trees.h"
#include "engine/source/upkeep.h"
#include "engine/start/jump.h"
#include "engine/start/start.h"

#define ASSIGNED_BYTES_PER_THREAD HR_MIB
#define ASSIGNED_JOBS_PER_THREAD_MAX 8

static enum hr_status open_shared_state(struct hr_pipeline *pipeline, struct hr_error *error)
{
    const struct hr_options *options = pipeline->options;
    struct hr_shared_state *shared = pipeline->shared = calloc(1, sizeof *shared);
    if (!shared)
        return hr_fail_no_memory(error);
    atomic_init(&shared->references, 1);

    enum hr_remainder remainder = pipeline->layout.remainder;
    const struct hr_grouping *grouping = &pipeline->layout.grouping;
    bool always_full = !hr_groups_batches(grouping) && (remainder != HR_REMAINDER_SHORT ||
                                                        hr_never_has_remainder(&pipeline->layout));
    struct hr_schema_config schema = {
        .features = (const char *const *)options->features.items,
        .feature_count = options->features.count,
        .token_feature = options->token_feature,
        .rows = always_full ? (int64_t)pipeline->layout.batch_size : -1,
        .valid_column = remainder == HR_REMAINDER_PAD || pipeline->skips_bad_records,
        .measures = hr_groups_by_length(grouping),
        .length_feature = options->length_feature,
        .packing = hr_packing_make(options),
    };
    enum hr_status status = hr_schema_create(&schema, &shared->schema, error);
    if (status == HR_OK)
        status = hr_grouping_set_unit(&pipeline->layout.grouping, shared->schema, error);
    if (status != HR_OK)
        return status;
    status =
        hr_memory_create(hr_rank_memory_bytes(options), options->direct, &shared->memory, error);
    if (status == HR_OK)
        hr_memory_use_allocator(shared->memory, options->allocator);
    return status;
}

static enum hr_status settle_preparation(struct hr_pipeline *pipeline, struct hr_error *error)
{
    struct hr_sources *sources = &pipeline->sources;
    for (struct hr_source *source = sources->items; source < sources->items + sources->count;
         source++) {
        if (source->settings->condition_count > 0 && pipeline->options->decoder.function)
            return hr_fail(error, HR_INVALID,
                           "where reads stored keys, before any record is decoded, so it cannot "
                           "have a decoder; let a map decode the records and leave some out");
        source->preparation = &pipeline->preparation;
    }
    enum hr_status status =
        hr_options_have_tokenizer(pipeline->options)
            ? hr_tokenizer_create(pipeline->options, &pipeline->tokenizer, error)
            : HR_OK;
    pipeline->preparation = (struct hr_preparation){.schema = pipeline->shared->schema,
                                                    .grouping = &pipeline->layout.grouping,
                                                    .source_count = sources->count,
                                                    .filters = hr_mix_filters(&sources->settings),
                                                    .tokenizer = pipeline->tokenizer};
    return status == HR_OK ? hr_settle_preparation(pipeline->options, &pipeline->preparation, error)
                           : status;
}

static enum hr_status choose_reader(struct hr_pipeline *pipeline, struct hr_error *error)
{
    const struct hr_options *options = pipeline->options;
    struct hr_reader_choice *choice = &pipeline->reader_choice;
    enum hr_status status = hr_reader_choose(options->io_engine, choice, error);
    if (status != HR_OK)
        return status;
    pipeline->reading = (struct hr_reader_config){
        .kind = choice->kind,
        .may_fall_back = strcmp(options->io_engine, "auto") == 0,
        .direct = options->direct,
        .depth = (unsigned)options->io_depth,
        .read_bytes = hr_round_up(options->read_size, HR_READ_ALIGNMENT),
    };
    /* Half of the descriptors are left to the host. */
    return hr_shared_files_create(&pipeline->reading, pipeline->worker_count,
                                  hr_machine_descriptors() / 2, choice, error);
}

static size_t count_job_slots(struct hr_pipeline *pipeline)
{
    /* The program's own code may wait for anything, so then every thread counts. */
    const struct hr_options *options = pipeline->options;
    bool stage_may_block =
        options->decoder.function || options->map.function || options->transform_count > 0;
    size_t threads =
        stage_may_block ? pipeline->worker_count : pipeline->sources.settings.busy_threads;
    pipeline->busy_count = threads;
    /* Enough that a late consumer or one slow batch idles no thread; few, to stay in cache. */
    pipeline->jobs_ahead_max = 2 * threads + 2;
    /* Small batches are assigned further ahead, many at once, to spread the cost of a round. */
    const struct hr_layout *layout = &pipeline->layout;
    uint64_t row_bytes =
        layout->grouping.kind == HR_GROUPING_NONE
            ? hr_sources_record_bytes(&pipeline->sources)
            : hr_max(hr_sources_record_bytes(&pipeline->sources), layout->grouping.capacity);
    uint64_t further =
        ASSIGNED_BYTES_PER_THREAD / hr_multiply_saturating(row_bytes, layout->batch_size);
    return pipeline->jobs_ahead_max + threads * hr_min(further, ASSIGNED_JOBS_PER_THREAD_MAX);
}

static enum hr_status open_jobs(struct hr_pipeline *pipeline, struct hr_error *error)
{
    size_t count = count_job_slots(pipeline);
    pipeline->jobs = aligned_alloc(_Alignof(struct hr_job), count * sizeof *pipeline->jobs);
    if (!pipeline->jobs || !hr_mpmc_init(&pipeline->delivery.queue, count) ||
        !hr_ledger_open(&pipeline->consumers.ledger, pipeline->sources.count))
        return hr_fail_no_memory(error);
    memset(pipeline->jobs, 0, count * sizeof *pipeline->jobs);
    pipeline->job_count = count;
    for (size_t i = 0; i < count; i++) {
        const struct hr_identity *identity = &pipeline->shared->identity;
        uint64_t **cursors = &pipeline->jobs[i].assignment.cursors;
        *cursors = calloc(identity->cursor_count * identity->cursor_words + 1, sizeof **cursors);
        if (!*cursors)
            return hr_fail_no_memory(error);
    }
    return hr_recovery_open(pipeline) ? HR_OK : hr_fail_no_memory(error);
}

/* Everything that reads no data. Close the pipeline whether or not it succeeds. */
static enum hr_status create(const struct hr_options *options, struct hr_pipeline **created,
                             struct hr_error *error)
{
    *created = NULL;
    if (!options)
        return hr_fail(error, HR_INVALID, "the options are NULL");
    struct hr_pipeline *pipeline = aligned_alloc(_Alignof(struct hr_pipeline), sizeof *pipeline);
    if (!pipeline)
        return hr_fail_no_memory(error);
    *created = pipeline;
    *pipeline = (struct hr_pipeline){.process = hr_process_id(), .opened_at_ns = hr_now_ns()};
    pipeline->worker_count = hr_rank_threads(options);
    pipeline->skips_bad_records = options->on_error != HR_ON_ERROR_FAIL;
    enum hr_status status = hr_options_copy(options, &pipeline->options, error);
    if (status == HR_OK)
        status = hr_sources_create(&pipeline->sources, pipeline->options, error);
    if (status == HR_OK)
        status = hr_layout_make(pipeline->options, hr_mix_filters(&pipeline->sources.settings),
                                &pipeline->layout, error);
    if (status == HR_OK)
        status = open_shared_state(pipeline, error);
    if (status == HR_OK)
        status = settle_preparation(pipeline, error);
    return status == HR_OK ? choose_reader(pipeline, error) : status;
}

static enum hr_status open_sources(struct hr_pipeline *pipeline, struct hr_error *error)
{
    /* The keys of a decoder or a map are its own. */
    bool has_own_keys = pipeline->options->decoder.function || pipeline->options->map.function;
    hr_warnings_init(&pipeline->warnings, has_own_keys ? NULL : pipeline->shared->schema);
    enum hr_status status = hr_sources_open(&pipeline->sources, pipeline->shared->memory,
                                            &pipeline->reading, &pipeline->warnings, error);
    if (status == HR_OK)
        status = hr_check_keys(&pipeline->sources, error);
    for (size_t i = 0; status == HR_OK && i < pipeline->sources.count; i++)
        status = hr_source_check_filter(&pipeline->sources.items[i], error);
    if (status == HR_OK)
        status = hr_check_mixed_classes(pipeline->sources.items, pipeline->sources.count, error);
    if (status == HR_OK)
        hr_warn_of_formats(pipeline->sources.items, pipeline->sources.count);
    return status;
}

static enum hr_status open_assigner(struct hr_pipeline *pipeline, const struct hr_start *start,
                                    struct hr_error *error)
{
    struct hr_start first =
        hr_spares_open(&pipeline->dispatch.spares, &pipeline->sources, &pipeline->layout, start);
    return hr_assigner_open(&pipeline->dispatch.assigner, &pipeline->sources, &pipeline->layout,
                            &pipeline->shared->identity, &first, error);
}

static enum hr_status connect_files(struct hr_pipeline *pipeline, struct hr_error *error)
{
    struct hr_start start = {0};
    struct hr_start_settings settings = hr_settle_start(pipeline->options);
    enum hr_status status = open_sources(pipeline, error);
    if (status == HR_OK)
        status =
            hr_find_start(&settings, &pipeline->sources, &pipeline->layout,
                          pipeline->shared->schema, &pipeline->shared->identity, &start, error);
    pipeline->counted_steps = start.counts.steps;
    if (status == HR_OK)
        hr_sources_bound_index_folder(pipeline->sources.items, pipeline->sources.count);
    if (status == HR_OK)
        status = open_assigner(pipeline, &start, error);
    free(start.earlier_cursors);
    struct hr_memory_usage usage = hr_memory_usage(pipeline->shared->memory);
    if (status == HR_LIMIT && (usage.refused_bytes || usage.oversized_bytes))
        hr_advise_limit(pipeline, error);
    if (status == HR_OK)
        hr_bookmark_init(&pipeline->consumers.bookmark, &pipeline->layout,
                         &pipeline->shared->identity, start);
    else
        free(start.cursors);
    return status;
}

static enum hr_status connect_inlet(struct hr_pipeline *pipeline, struct hr_error *error)
{
    enum hr_status status = hr_check_pushable(pipeline->options, error);
    if (status != HR_OK)
        return status;
    hr_inlet_plan(pipeline->sources.items, pipeline->layout.batch_size, pipeline->shared->memory);
    hr_bookmark_init(&pipeline->consumers.bookmark, &pipeline->layout, &pipeline->shared->identity,
                     (struct hr_start){0});
    status = open_assigner(pipeline, &(struct hr_start){0}, error);
    if (status == HR_OK)
        status = hr_inlet_open(&pipeline->inlet, pipeline->dispatch.assigner.supply.lanes,
                               pipeline->layout.batch_size, error);
    return status;
}

static enum hr_status start_running(struct hr_pipeline *pipeline, struct hr_error *error)
{
    enum hr_status status = open_jobs(pipeline, error);
    if (status != HR_OK)
        return status;
    const struct hr_options *options = pipeline->options;
    pipeline->delivery.skip_limit = options->skip_limit;
    hr_skip_log_init(&pipeline->delivery.skips, options->skip_limit);
    /* Lanes get their first grant here, so that a push with no timeout finds room at once. */
    hr_dispatch_request(pipeline);
    hr_dispatch(pipeline);
    return hr_workers_start(
        pipeline,
        (struct hr_stages){options->decoder, {options->transforms, options->transform_count}},
        error);
}

/* A run that is under way keeps its options, and one that skips can do without its long records. */
static bool must_fit_every_record(const struct hr_pipeline *pipeline)
{
    struct hr_start_settings start = hr_settle_start(pipeline->options);
    return !pipeline->skips_bad_records && !start.resume && !hr_jumps(&start);
}

static enum hr_status open_with(const struct hr_options *options,
                                enum hr_status (*connect)(struct hr_pipeline *, struct hr_error *),
                                struct hr_pipeline **pipeline, struct hr_error *error)
{
    if (!pipeline)
        return hr_fail(error, HR_INVALID, "there is no place for the pipeline");
    enum hr_status status = create(options, pipeline, error);
    if (status == HR_OK && must_fit_every_record(*pipeline))
        status = hr_grouping_check_room(&(*pipeline)->layout.grouping, (*pipeline)->shared->schema,
                                        error);
    if (status == HR_OK)
        status = connect(*pipeline, error);
    if (status == HR_OK)
        status = start_running(*pipeline, error);
    if (status != HR_OK) {
        hr_pipeline_close(*pipeline);
        *pipeline = NULL;
    }
    return status;
}

enum hr_status hr_pipeline_open(const struct hr_options *options, struct hr_pipeline **pipeline,
                                struct hr_error *error)
{
    return open_with(options, connect_files, pipeline, error);
}

enum hr_status hr_pipeline_open_pushed(const struct hr_options *options,
                                       struct hr_pipeline **pipeline, struct hr_error *error)
{
    return open_with(options, connect_inlet, pipeline, error);
}

enum hr_status hr_epoch_length(const struct hr_options *options, uint64_t *records,
                               uint64_t *batches, struct hr_error *error)
{
    struct hr_pipeline *pipeline;
    uint64_t found = 0;
    if (batches)
        *batches = 0;
    enum hr_status status = create(options, &pipeline, error);
    if (status == HR_OK)
        status = open_sources(pipeline, error);
    if (status == HR_OK) {
        struct hr_start_settings settings = hr_settle_start(options);
        status = hr_find_epoch_length(&settings, &pipeline->sources, &pipeline->layout,
                                      pipeline->shared->schema, &pipeline->shared->identity, &found,
                                      batches, error);
    }
    if (status == HR_OK)
        hr_sources_bound_index_folder(pipeline->sources.items, pipeline->sources.count);
    if (records)
        *records = found;
    hr_pipeline_close(pipeline);
    return status;
}

const struct hr_column *hr_pipeline_columns(const struct hr_pipeline *pipeline, size_t *count)
{
    size_t found = 0;
    const struct hr_column *columns =
        pipeline ? hr_schema_columns(pipeline->shared->schema, &found) : NULL;
    if (count)
        *count = found;
    return columns;
}

void hr_pipeline_cancel(struct hr_pipeline *pipeline)
{
    if (!pipeline || !hr_is_own_process(pipeline))
        return;
    atomic_store(&pipeline->cancelled, true);
    hr_wake_callers(pipeline);
    if (pipeline->workers)
        hr_workers_wake_all(pipeline);
}

static void close_jobs(struct hr_pipeline *pipeline)
{
    struct hr_batch *batch;
    while (pipeline->workers && (batch = hr_delivery_take(pipeline)))
        hr_batch_discard(batch);
    for (size_t i = 0; i < pipeline->job_count; i++) {
        hr_job_undo(&pipeline->jobs[i]);
        hr_slices_destroy(&pipeline->jobs[i].assignment.slices);
        hr_slices_destroy(&pipeline->jobs[i].assignment.spares);
        free(pipeline->jobs[i].assignment.cursors);
    }
    free(pipeline->jobs);
    hr_recovery_close(pipeline);
    hr_ledger_close(&pipeline->consumers.ledger);
    hr_mpmc_destroy(&pipeline->delivery.queue);
    hr_skip_log_destroy(&pipeline->delivery.skips);
}

static void *dismantle(void *argument)
{
    struct hr_pipeline *pipeline = argument;
    hr_workers_stop(pipeline);
    close_jobs(pipeline);
    hr_inlet_close(&pipeline->inlet);
    hr_spares_close(&pipeline->dispatch.spares);
    hr_assigner_close(&pipeline->dispatch.assigner);
    hr_sources_close(&pipeline->sources);
    hr_tokenizer_release(pipeline->tokenizer);
    hr_shared_files_destroy(pipeline->reading.shared_files);
    hr_warnings_destroy(&pipeline->warnings);
    free(pipeline->consumers.bookmark.cursors);
    free(pipeline->counted_steps);
    if (pipeline->shared)
        hr_memory_stop_pooling(pipeline->shared->memory);
    hr_shared_state_release(pipeline->shared);
    hr_options_destroy(pipeline->options);
    free(pipeline->workers);
    free(pipeline);
    return NULL;
}

void hr_pipeline_close(struct hr_pipeline *pipeline)
{
    if (!pipeline || !hr_is_own_process(pipeline))
        return;
    hr_pipeline_cancel(pipeline);
    bool joined = hr_workers_join(pipeline);
    while (atomic_load(&pipeline->consumers.calls) > 0)
        sched_yield();
    /* A read cannot be called off, and its buffer must last: a thread stays behind to free it. */
    pthread_t keeper;
    if (!joined && hr_thread_start(&keeper, dismantle, pipeline, 0, 1, NULL) == HR_OK) {
        pthread_setname_np(keeper, "headrace");
        pthread_detach(keeper);
    } else {
        dismantle(pipeline);
    }
}
