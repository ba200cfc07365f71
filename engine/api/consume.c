/* The consumers' side of a pipeline. */
#include "base/clock.h"
#include "base/error.h"
#include "engine/run/delivery.h"
#include "engine/run/stall.h"

static void add(_Atomic uint64_t *statistic, uint64_t amount)
{
    atomic_fetch_add_explicit(statistic, amount, memory_order_relaxed);
}

static void note_first_time(_Atomic uint64_t *at_ns)
{
    if (atomic_load_explicit(at_ns, memory_order_relaxed) == 0)
        atomic_store_explicit(at_ns, hr_now_ns(), memory_order_relaxed);
}

/* Count in what comes next, up to the first batch that is for the consumer. NULL if there is none.
 */
static struct hr_batch *take_batch(struct hr_pipeline *pipeline)
{
    struct hr_batch *batch;
    while ((batch = hr_delivery_take(pipeline))) {
        hr_ledger_add(&pipeline->consumers.ledger, batch);
        if (!batch->is_dropped)
            break;
        hr_batch_release(batch);
    }
    return batch;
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
    *batch = take_batch(pipeline);
    if (*batch) {
        hr_bookmark_move(&consumers->bookmark, (*batch)->after, (*batch)->cursors);
        note_first_time(&consumers->first_batch_at_ns);
        add(&consumers->batches, 1);
        atomic_store_explicit(&consumers->epoch, (*batch)->info.epoch, memory_order_relaxed);
        return HR_OK;
    }
    if (!finished)
        return HR_TIMEOUT;
    if (pipeline->delivery.outcome.status == HR_END)
        hr_bookmark_move(&consumers->bookmark, pipeline->delivery.end->after,
                         pipeline->delivery.end->cursors);
    note_first_time(&consumers->ended_at_ns);
    return hr_error_copy(error, &pipeline->delivery.outcome);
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
        status = hr_check_stall(pipeline, &wake_ns, error);
        if (status != HR_OK)
            return status;
        if (now_ns >= deadline_ns)
            return hr_explain_timeout(pipeline, error);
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
        hr_is_own_process(pipeline)
            ? wait_for_next(pipeline, hr_deadline_ns(timeout_ns), batch, error)
            : hr_fail(error, HR_INVALID,
                      "the pipeline was opened before fork(), and its threads are not in this "
                      "process; open another here");
    atomic_fetch_sub(&pipeline->consumers.calls, 1);
    return status;
}

size_t hr_pipeline_position(struct hr_pipeline *pipeline, char *text, size_t capacity)
{
    return pipeline ? hr_bookmark_write(&pipeline->consumers.bookmark, &pipeline->shared->identity,
                                        text, capacity)
                    : 0;
}

bool hr_pipeline_take_warning(struct hr_pipeline *pipeline, struct hr_error *warning)
{
    return pipeline && hr_is_own_process(pipeline) &&
           hr_warnings_take(&pipeline->warnings, warning);
}

bool hr_pipeline_take_skipped(struct hr_pipeline *pipeline, struct hr_error *skipped)
{
    return pipeline && pipeline->skips_bad_records && hr_is_own_process(pipeline) &&
           hr_skip_log_take(&pipeline->delivery.skips, skipped);
}
