/* The consumers' side of a pipeline. */
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "engine/delivery.h"

/* How long a stall lasts before it is reported: another consumer may be about to release. */
#define HELD_BATCHES_PATIENCE_NS (500 * HR_MILLISECOND_NS)

static void add(_Atomic uint64_t *statistic, uint64_t amount)
{
    atomic_fetch_add_explicit(statistic, amount, memory_order_relaxed);
}

static void note_first_time(_Atomic uint64_t *at_ns)
{
    if (atomic_load_explicit(at_ns, memory_order_relaxed) == 0)
        atomic_store_explicit(at_ns, hr_now_ns(), memory_order_relaxed);
}

/* HR_TIMEOUT if there is nothing yet. */
static enum hr_status try_next(struct hr_pipeline *pipeline, struct hr_batch **batch,
                               struct hr_error *error)
{
    struct hr_consumers *consumers = &pipeline->consumers;
    if (atomic_load(&pipeline->cancelled))
        return hr_fail(error, HR_CANCELLED, "the pipeline was cancelled");
    /* Loaded first, so that a queue found empty afterwards is empty for good. */
    bool finished = atomic_load(&pipeline->delivery.finished);
    *batch = hr_delivery_take(pipeline);
    if (*batch) {
        note_first_time(&consumers->first_batch_at_ns);
        add(&consumers->batches, 1);
        add(&consumers->records, (*batch)->info.valid_rows);
        atomic_store_explicit(&consumers->epoch, (*batch)->info.epoch, memory_order_relaxed);
        return HR_OK;
    }
    if (!finished)
        return HR_TIMEOUT;
    note_first_time(&consumers->ended_at_ns);
    return hr_error_copy(error, &pipeline->delivery.outcome);
}

static bool is_stalled(const struct hr_pipeline *pipeline)
{
    return atomic_load(&pipeline->stalled_at) ==
           (uint64_t)hr_event_read(hr_workers_event(pipeline)) + 1;
}

/* In a stall, the only batches alive are the user's. */
static uint32_t batches_held(const struct hr_pipeline *pipeline)
{
    return atomic_load(&pipeline->estate->references) - 1;
}

/* What the job holds at its fullest: two windows, a step and the lanes' own buffers. */
static uint64_t estimated_need_bytes(const struct hr_pipeline *pipeline)
{
    const struct hr_source *source = &pipeline->source;
    const struct hr_stepper *stepper = &pipeline->dispatch.stepper;
    uint64_t rows = stepper->feed_count *
                    (2 * source->plan.window_records + hr_layout_split_rows(&pipeline->layout));
    uint64_t row_bytes = source->record_bytes + source->record_bytes / 4 + 64;
    uint64_t lane_bytes = source->lane_bytes + 2 * source->scan.chunk_bytes;
    return hr_add_saturating(hr_multiply_saturating(rows, row_bytes),
                             stepper->lane_count * lane_bytes);
}

static enum hr_status explain_stall(const struct hr_pipeline *pipeline, struct hr_error *error)
{
    struct hr_memory_usage usage = hr_memory_usage(pipeline->estate->memory);
    uint32_t held = batches_held(pipeline);
    if (usage.refused_bytes == 0)
        return hr_fail_no_memory(error);
    hr_error_set(error, HR_LIMIT,
                 "memory_limit is %s, and the next batch needs %s beyond the %s in use",
                 hr_format_size(usage.limit_bytes).text, hr_format_size(usage.refused_bytes).text,
                 hr_format_size(usage.used_bytes).text);
    uint64_t enough =
        hr_max(hr_multiply_saturating(2, hr_add_saturating(usage.used_bytes, usage.refused_bytes)),
               hr_add_saturating(estimated_need_bytes(pipeline), usage.refused_bytes));
    if (held > 0 && usage.refused_bytes <= usage.limit_bytes)
        hr_error_append(error,
                        "; the batches that you hold (%" PRIu32
                        ") count against it, so release some or raise the limit",
                        held);
    else
        hr_error_append(error, "; raise it to about %s, or lower shuffle_buffer or batch_size",
                        hr_format_size(enough).text);
    return HR_LIMIT;
}

static enum hr_status wait_for_next(struct hr_pipeline *pipeline, uint64_t deadline_ns,
                                    struct hr_batch **batch, struct hr_error *error)
{
    for (;;) {
        uint32_t seen = hr_event_read(&pipeline->consumers.event);
        enum hr_status status = try_next(pipeline, batch, error);
        if (status != HR_TIMEOUT)
            return status;
        uint64_t now_ns = hr_now_ns();
        uint64_t wake_ns = deadline_ns;
        if (is_stalled(pipeline)) {
            uint64_t report_ns = atomic_load(&pipeline->stalled_since_ns) +
                                 (batches_held(pipeline) ? HELD_BATCHES_PATIENCE_NS : 0);
            /* A release wakes the workers before it lowers the count of batches. */
            if (now_ns >= report_ns && is_stalled(pipeline))
                return explain_stall(pipeline, error);
            wake_ns = hr_min(wake_ns, report_ns);
        }
        if (now_ns >= deadline_ns)
            return hr_fail(error, HR_TIMEOUT, "no batch was ready in time");
        hr_event_wait(&pipeline->consumers.event, seen, wake_ns);
        add(&pipeline->consumers.wait_ns, hr_now_ns() - now_ns);
    }
}

enum hr_status hr_pipeline_next(struct hr_pipeline *pipeline, uint64_t timeout_ns,
                                struct hr_batch **batch, struct hr_error *error)
{
    if (batch)
        *batch = NULL;
    if (!pipeline || !batch)
        return hr_fail(error, HR_INVALID,
                       "hr_pipeline_next() needs a pipeline and a place for the batch");
    atomic_fetch_add(&pipeline->consumers.calls, 1);
    enum hr_status status =
        pipeline->process == getpid()
            ? wait_for_next(pipeline, hr_deadline_ns(timeout_ns), batch, error)
            : hr_fail(error, HR_INVALID,
                      "the pipeline was opened before fork(), and its threads are not in this "
                      "process; open another here");
    atomic_fetch_sub(&pipeline->consumers.calls, 1);
    return status;
}

bool hr_pipeline_take_skipped(struct hr_pipeline *pipeline, struct hr_error *skipped)
{
    return pipeline && pipeline->options->on_error == HR_ON_ERROR_SKIP &&
           pipeline->process == getpid() && hr_skip_log_take(&pipeline->delivery.skips, skipped);
}
