/*
 * Converting shards, with no pipeline. Threads recompress one input each at a time, or one thread
 * reshards them all, while the calling thread reports.
 */
#include "io/write/convert/convert.h"

#include <stdlib.h>

#include "base/machine.h"
#include "base/numbers.h"
#include "base/sync/event.h"
#include "base/sync/thread.h"
#include "engine/options/launcher.h"
#include "engine/source/find_shards.h"
#include "engine/source/skips.h"
#include "engine/source/watch.h"
#include "io/csv/probe.h"
#include "io/scan/probe.h"
#include "io/write/convert/paths.h"

enum {
    CHUNK_BYTES = 256 << 10,
    DESCRIPTORS_PER_THREAD = 8,
    /* Tokens that nothing cuts into records are copied in rows of this length. */
    ASSUMED_LENGTH = 2048
};

struct converter;

/* One of the tasks that the threads share, by its number. */
typedef enum hr_status task_function(struct converter *converter, struct hr_copier *copier,
                                     size_t task, struct hr_error *error);

struct converter {
    struct hr_conversion *conversion;
    const struct hr_source_settings *settings;
    struct hr_shards inputs;
    struct hr_copy_config config;
    struct hr_skip_log skips;
    struct hr_watch watch;
    uint64_t threads_max;
    uint64_t total_bytes; /* To be read by the current tasks; 0 if that is too little to show. */

    task_function *run_task;
    size_t task_count;
    bool *is_done;        /* For each task. Only its thread sets it, and then is joined. */
    _Atomic size_t taken; /* Relaxed: it only deals out the numbers of tasks. */
    _Atomic bool stop;    /* Relaxed: it guards no data. */

    /* Edge ENDED, seq_cst: a thread counts itself out and then notifies; watch() loads the count.
     */
    _Atomic size_t running;
    struct hr_event ended;
};

/* All but the counters are read only once the thread is joined. */
struct thread {
    pthread_t handle;
    struct converter *converter;
    struct hr_io_counters counters;
    struct hr_copier copier;
    enum hr_status status;
    struct hr_error error;
};

/* ---- The threads ---- */

static enum hr_status check_input(struct converter *converter, struct hr_copier *copier,
                                  size_t input, struct hr_error *error)
{
    return hr_copier_check(copier, &converter->inputs.items[input], error);
}

static enum hr_status recompress(struct converter *converter, struct hr_copier *copier,
                                 size_t input, struct hr_error *error)
{
    return hr_recompress(copier, &converter->inputs.items[input],
                         converter->conversion->paths[input], error);
}

static enum hr_status reshard(struct converter *converter, struct hr_copier *copier, size_t task,
                              struct hr_error *error)
{
    (void)task;
    const struct hr_conversion *conversion = converter->conversion;
    return hr_reshard(copier, &converter->inputs, conversion->paths, conversion->path_count, error);
}

static void log_skipped(void *context, const struct hr_error *skipped)
{
    struct hr_skip_list list = {0};
    (void)hr_skip_list_add(&list, skipped);
    hr_skip_log_put(context, &list);
}

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    struct converter *converter = thread->converter;
    pthread_setname_np(pthread_self(), "headrace");
    enum hr_status status =
        hr_copier_open(&thread->copier, &converter->config, &thread->counters, &thread->error);
    while (status == HR_OK && !atomic_load_explicit(&converter->stop, memory_order_relaxed)) {
        size_t task = atomic_fetch_add_explicit(&converter->taken, 1, memory_order_relaxed);
        if (task >= converter->task_count)
            break;
        if (!converter->is_done[task])
            status = converter->run_task(converter, &thread->copier, task, &thread->error);
        converter->is_done[task] = status == HR_OK;
    }
    hr_copier_close(&thread->copier);
    thread->status = status;
    if (status != HR_OK)
        atomic_store_explicit(&converter->stop, true, memory_order_relaxed);
    atomic_fetch_sub(&converter->running, 1);
    hr_event_notify(&converter->ended, 1);
    return NULL;
}

/* ---- The calling thread ---- */

static void report_skipped(struct converter *converter)
{
    const struct hr_conversion *conversion = converter->conversion;
    for (struct hr_error skipped; hr_skip_log_take(&converter->skips, &skipped);) {
        if (conversion->on_skipped)
            conversion->on_skipped(conversion->context, &skipped);
    }
}

/* Returns once the threads have ended. */
static void watch(struct converter *converter, const struct thread *threads, size_t count)
{
    for (;;) {
        uint32_t seen = hr_event_read(&converter->ended);
        if (atomic_load(&converter->running) == 0)
            return;
        hr_event_wait(&converter->ended, seen, hr_deadline_ns(HR_WATCH_INTERVAL_NS));
        report_skipped(converter);
        struct hr_slow_read slowest = {0};
        uint64_t read_bytes = 0;
        for (size_t i = 0; i < count; i++) {
            read_bytes += hr_counter_read(&threads[i].counters.read_bytes);
            hr_slow_read_consider(&slowest, &threads[i].counters);
        }
        uint64_t total_bytes = converter->total_bytes;
        if (!hr_watch_report(&converter->watch, hr_min(read_bytes, total_bytes), total_bytes,
                             slowest)) {
            atomic_store_explicit(&converter->stop, true, memory_order_relaxed);
            hr_storage_cancel(converter->inputs.storage);
        }
    }
}

static void add_result(struct hr_conversion *sum, const struct hr_conversion *part)
{
    sum->records += part->records;
    sum->has_uncut_tokens |= part->has_uncut_tokens;
    sum->kept_apart |= part->kept_apart;
    sum->made_utf8 |= part->made_utf8;
    sum->made_c_order |= part->made_c_order;
    sum->replaced_links |= part->replaced_links;
    sum->needs_format_lines |= part->needs_format_lines;
}

static enum hr_status run_threads(struct converter *converter, size_t count, struct hr_error *error)
{
    struct thread *threads = calloc(count, sizeof *threads);
    if (!threads)
        return hr_fail_no_memory(error);
    atomic_init(&converter->taken, 0);
    atomic_init(&converter->stop, false);
    atomic_init(&converter->running, count);
    converter->config.scan.side_by_side = count;
    enum hr_status status = HR_OK;
    size_t started = 0;
    while (status == HR_OK && started < count) {
        struct thread *thread = &threads[started];
        thread->converter = converter;
        status = hr_thread_start(&thread->handle, run_thread, thread, started, count, error);
        started += status == HR_OK;
    }
    if (status != HR_OK)
        atomic_store_explicit(&converter->stop, true, memory_order_relaxed);
    atomic_fetch_sub(&converter->running, count - started);
    watch(converter, threads, started);
    if (converter->watch.is_cancelled)
        status = hr_fail(error, HR_CANCELLED, "converting was cancelled");
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i].handle, NULL);
        add_result(converter->conversion, &threads[i].copier.result);
        /* A thread that another's failure has stopped says that it was cancelled. */
        if (status == HR_OK && threads[i].status != HR_OK && threads[i].status != HR_CANCELLED)
            status = hr_error_copy(error, &threads[i].error);
    }
    report_skipped(converter);
    free(threads);
    return status;
}

/* Halve the threads while memory is short. */
static enum hr_status run_tasks(struct converter *converter, task_function *run_task, size_t count,
                                struct hr_error *error)
{
    converter->run_task = run_task;
    converter->task_count = count;
    converter->is_done = calloc(count, sizeof *converter->is_done);
    if (!converter->is_done)
        return hr_fail_no_memory(error);
    size_t threads = hr_min(converter->threads_max, count);
    enum hr_status status;
    while ((status = run_threads(converter, threads, error)) == HR_LIMIT && threads > 1)
        threads /= 2;
    free(converter->is_done);
    return status;
}

static enum hr_status probe(void *context, struct hr_io_counters *counters,
                            const _Atomic bool *stop, struct hr_error *error)
{
    (void)stop;
    struct converter *converter = context;
    struct hr_copy_config *config = &converter->config;
    struct hr_shards *inputs = &converter->inputs;
    enum hr_status status = hr_probe(inputs, converter->settings->shards.patterns,
                                     converter->settings->shards.pattern_count, &config->reading,
                                     counters, &config->scan, error);
    /* Recompressing gives the same bytes whether a file is taken for lines or for CSV. */
    return status == HR_OK ? hr_csv_probe(inputs, &config->reading, counters,
                                          converter->conversion->reshards, &config->scan, error)
                           : status;
}

static enum hr_status convert(struct converter *converter, struct hr_error *error)
{
    const struct hr_shards *inputs = &converter->inputs;
    enum hr_status status =
        hr_watch_run(converter->watch.reporter, inputs->storage, probe, converter, error);
    const struct hr_format *format = converter->config.scan.usual;
    if (status == HR_OK && format == &hr_format_folder)
        return hr_fail(error, HR_UNSUPPORTED,
                       "a folder of files has no shards to rewrite; to make some, use `headrace "
                       "convert` with --output-format tfrecord");
    if (status == HR_OK && format && format->table)
        return hr_fail(error, HR_UNSUPPORTED,
                       "Headrace reads %s as it is, with every shuffle, but does not write it",
                       format->title);
    if (status == HR_OK)
        status = hr_conversion_check_paths(converter->conversion, &converter->config, inputs->count,
                                           error);
    if (status == HR_OK)
        status = run_tasks(converter, check_input, inputs->count, error);
    if (status != HR_OK)
        return status;
    for (size_t i = 0; i < inputs->count; i++)
        converter->total_bytes += inputs->items[i].size_bytes;
    if (!converter->conversion->reshards)
        return run_tasks(converter, recompress, inputs->count, error);
    converter->total_bytes *= 2; /* They are counted first. */
    return run_tasks(converter, reshard, 1, error);
}

enum hr_status hr_convert_shards(const struct hr_options *options, struct hr_conversion *conversion,
                                 struct hr_error *error)
{
    if (!options || !conversion)
        return hr_fail(error, HR_INVALID, "%s is NULL", options ? "conversion" : "options");
    if (conversion->size != sizeof *conversion)
        return hr_fail(error, HR_INVALID, "size must be sizeof(struct hr_conversion)");
    if (!conversion->paths || !conversion->path_count)
        return hr_fail(error, HR_INVALID, "there are no paths to write to");
    if (options->sources.count)
        return hr_fail(error, HR_INVALID, "convert one source at a time, giving it as files");
    if (options->conditions.count || options->subset || hr_options_have_tokenizer(options) ||
        options->map.function)
        return hr_fail(error, HR_INVALID,
                       "converting copies every record as it is, so it takes no where, subset, map "
                       "or tokenizer");
    memset(&conversion->records, 0, sizeof *conversion - offsetof(struct hr_conversion, records));

    struct hr_source_settings settings = hr_settle_source(options, hr_rank_threads(options));
    uint64_t affordable_threads = hr_machine_descriptors() / 2 / DESCRIPTORS_PER_THREAD;
    struct converter converter = {
        .conversion = conversion,
        .settings = &settings,
        .config = {.scan = settings.scan,
                   .reading = {.depth = HR_INPUT_FILE_READS,
                               .descriptors_max = 2,
                               .may_fall_back = strcmp(options->io_engine, "auto") == 0},
                   .compression = conversion->compression,
                   .skips_damage = !settings.damage_is_fatal,
                   .skip_limit = options->skip_limit,
                   .on_skipped = log_skipped,
                   .context = &converter.skips,
                   .stop = &converter.stop},
        .watch = {.reporter = settings.reporter, .activity = "converting"},
        .threads_max = hr_max(hr_min(settings.threads, affordable_threads), 1),
    };
    struct hr_scan_config *scan = &converter.config.scan;
    scan->chunk_bytes = CHUNK_BYTES;
    /* A new shard must end where a record does, so resharding assumes nothing. */
    scan->options.assumed_length = conversion->reshards ? 0 : ASSUMED_LENGTH;

    struct hr_reader_choice choice;
    enum hr_status status = hr_reader_choose(options->io_engine, &choice, error);
    if (status == HR_OK)
        status = hr_memory_create(hr_rank_memory_bytes(options), false, &scan->memory, error);
    if (status != HR_OK)
        return status;
    converter.config.reading.kind = choice.kind;
    hr_skip_log_init(&converter.skips, UINT64_MAX);
    status = hr_find_shards(&settings, scan->memory, NULL, &converter.inputs, error);
    if (status == HR_OK)
        status = convert(&converter, error);
    hr_shards_free(&converter.inputs);
    hr_skip_log_destroy(&converter.skips);
    hr_memory_close(scan->memory);
    return status;
}
