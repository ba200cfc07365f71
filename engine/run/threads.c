#include "engine/run/threads.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sync/thread.h"
#include "engine/run/sleep.h"
#include "engine/run/worker.h"

#define STALLED_READ_PATIENCE_NS (2 * HR_SECOND_NS)
#define JOIN_SLICE_NS (20 * HR_MILLISECOND_NS)

static void *run_thread(void *argument)
{
    struct hr_worker *worker = argument;
    struct hr_pipeline *pipeline = worker->pipeline;
    pthread_setname_np(pthread_self(), "headrace");
    /* A ring must be made by the thread that drives it. */
    enum hr_status status =
        hr_reader_open(&pipeline->reading, &worker->io, &worker->reader, &worker->error);
    worker->error.status = status;
    atomic_store(&worker->started, true);
    hr_event_notify(&pipeline->consumers.event, HR_WAKE_ALL);
    if (status != HR_OK)
        return NULL;

    hr_worker_work(worker);
    hr_worker_await_wakers(worker);
    hr_reader_close(worker->reader);
    return NULL;
}

static enum hr_status await_thread(struct hr_worker *worker, struct hr_error *error)
{
    struct hr_event *event = &worker->pipeline->consumers.event;
    for (;;) {
        uint32_t seen = hr_event_read(event);
        if (atomic_load(&worker->started))
            return worker->error.status == HR_OK ? HR_OK : hr_error_copy(error, &worker->error);
        hr_event_wait(event, seen, HR_WAIT_FOREVER);
    }
}

/* Returns the size of each worker's. A tokenizer also works with none. */
static uint64_t charge_word_caches(struct hr_pipeline *pipeline)
{
    struct hr_memory *memory = pipeline->shared->memory;
    uint64_t each =
        hr_word_cache_bytes(hr_memory_usage(memory).limit_bytes, pipeline->worker_count);
    if (!pipeline->tokenizer ||
        !hr_memory_charge(memory, each * pipeline->worker_count, HR_NEED_NOW))
        return 0;
    pipeline->word_cache_bytes = each * pipeline->worker_count;
    return each;
}

enum hr_status hr_workers_start(struct hr_pipeline *pipeline, struct hr_stages stages,
                                struct hr_error *error)
{
    size_t size = pipeline->worker_count * sizeof *pipeline->workers;
    pipeline->workers = aligned_alloc(_Alignof(struct hr_worker), size);
    if (!pipeline->workers)
        return hr_fail_no_memory(error);
    memset(pipeline->workers, 0, size);

    uint64_t cache_bytes = charge_word_caches(pipeline);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < pipeline->worker_count; i++) {
        struct hr_worker *worker = &pipeline->workers[i];
        worker->pipeline = pipeline;
        worker->number = i;
        worker->tools = (struct hr_job_tools){.shared = pipeline->shared,
                                              .layout = &pipeline->layout,
                                              .transforms = stages.transforms,
                                              .skips_bad_records = pipeline->skips_bad_records,
                                              .may_meet_faults =
                                                  pipeline->layout.selects || pipeline->tokenizer};
        status = hr_builder_create(pipeline->shared->schema, pipeline->shared->memory,
                                   &worker->tools.builder, error);
        if (status == HR_OK)
            status = hr_builder_use_decoder(worker->tools.builder, stages.decoder, error);
        const struct hr_preparation *preparation = &pipeline->preparation;
        if (status == HR_OK && preparation->checked_image_count > 0) {
            worker->tools.image_checker =
                hr_image_checker_create(preparation->checked_images,
                                        preparation->checked_image_count, pipeline->shared->memory);
            status = worker->tools.image_checker ? HR_OK : hr_fail_no_memory(error);
        }
        if (status == HR_OK && hr_preparation_is_needed(preparation)) {
            worker->preparer = hr_preparer_create(preparation, cache_bytes);
            status = worker->preparer ? HR_OK : hr_fail_no_memory(error);
        }
        if (status == HR_OK)
            status = hr_thread_start(&worker->thread, run_thread, worker, i, pipeline->worker_count,
                                     error);
        worker->running = status == HR_OK;
    }
    for (size_t i = 0; status == HR_OK && i < pipeline->worker_count; i++)
        status = await_thread(&pipeline->workers[i], error);
    return status;
}

static bool join_unless_stalled(struct hr_worker *worker)
{
    for (uint64_t waited_ns = 0; waited_ns < STALLED_READ_PATIENCE_NS;) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        struct timespec deadline = hr_timespec(hr_timespec_ns(now) + JOIN_SLICE_NS);
        if (pthread_timedjoin_np(worker->thread, NULL, &deadline) == 0)
            return true;
        (void)hr_awaited_shard(&worker->io, &waited_ns);
    }
    return false;
}

bool hr_workers_join(struct hr_pipeline *pipeline)
{
    bool all = true;
    for (size_t i = 0; pipeline->workers && i < pipeline->worker_count; i++) {
        struct hr_worker *worker = &pipeline->workers[i];
        worker->running = worker->running && !join_unless_stalled(worker);
        all &= !worker->running;
    }
    return all;
}

void hr_workers_stop(struct hr_pipeline *pipeline)
{
    for (size_t i = 0; pipeline->workers && i < pipeline->worker_count; i++) {
        if (pipeline->workers[i].running)
            pthread_join(pipeline->workers[i].thread, NULL);
        hr_builder_destroy(pipeline->workers[i].tools.builder);
        hr_image_checker_destroy(pipeline->workers[i].tools.image_checker);
        hr_preparer_destroy(pipeline->workers[i].preparer);
    }
    if (pipeline->word_cache_bytes)
        hr_memory_refund(pipeline->shared->memory, pipeline->word_cache_bytes);
}
