#include "engine/run/delivery.h"

#include <inttypes.h>

#include "base/error.h"
#include "engine/run/advice.h"
#include "engine/run/sleep.h"

static void retire_job(struct hr_pipeline *pipeline)
{
    if (atomic_fetch_add(&pipeline->consumers.jobs_retired, 1) + 1 >=
        atomic_load(&pipeline->dispatch.due_at))
        hr_dispatch_request(pipeline);
    hr_workers_wake(pipeline, 1);
}

/* Counting in step order makes the batch at which skip_limit strikes independent of timing. */
static void count_skips(struct hr_pipeline *pipeline, struct hr_job *job)
{
    struct hr_delivery *delivery = &pipeline->delivery;
    if (delivery->skips_epoch != job->assignment.epoch)
        delivery->skips_in_epoch = 0;
    delivery->skips_epoch = job->assignment.epoch;
    delivery->skips_in_epoch += job->skips.count;
    if (delivery->skips_in_epoch > delivery->skip_limit) {
        hr_skip_expand(job->skips.last, &job->outcome);
        job->outcome.status = HR_LIMIT;
        hr_error_append(&job->outcome,
                        "; stopping, because more than skip_limit=%" PRIu64
                        " records were skipped in one epoch",
                        delivery->skip_limit);
        return;
    }
    hr_counter_add(&delivery->records_skipped, job->skips.count);
    hr_counter_add(&delivery->records_dropped, job->dropped_records);
    hr_skip_log_put(&delivery->skips, &job->skips);
}

static bool deliver_next(struct hr_pipeline *pipeline, unsigned *queued)
{
    struct hr_delivery *delivery = &pipeline->delivery;
    struct hr_job *job = hr_job_numbered(pipeline, atomic_load(&delivery->jobs_delivered));
    enum hr_job_state state = atomic_load(&job->state);
    if (state == HR_JOB_PENDING ||
        !atomic_compare_exchange_strong(&job->state, &state, HR_JOB_PENDING))
        return false;
    if (job->outcome.status == HR_LIMIT &&
        hr_memory_usage(pipeline->shared->memory).oversized_bytes)
        hr_advise_limit(pipeline, &job->outcome);
    if (job->outcome.status == HR_OK)
        count_skips(pipeline, job);
    if (job->outcome.status != HR_OK) {
        delivery->outcome = job->outcome;
        delivery->end = &job->assignment;
        atomic_store(&delivery->finished, true);
        hr_wake_callers(pipeline);
        return false;
    }

    struct hr_batch *batch = job->batch;
    job->batch = NULL;
    if (state == HR_JOB_BUILT)
        hr_slices_clear(&job->assignment.slices);
    atomic_fetch_add(&delivery->jobs_delivered, 1);
    if (batch) {
        /* The queue has a place for every job's slot. */
        hr_mpmc_push(&delivery->queue, batch->home->id);
        ++*queued;
    } else {
        retire_job(pipeline);
    }
    return true;
}

static unsigned serve(void *pipeline)
{
    unsigned queued = 0;
    while (deliver_next(pipeline, &queued))
        continue;
    return queued;
}

static void wake_consumers(void *pipeline, unsigned batches)
{
    hr_event_notify(&((struct hr_pipeline *)pipeline)->consumers.event, (int)batches);
}

void hr_deliver(struct hr_pipeline *pipeline)
{
    struct hr_delivery *delivery = &pipeline->delivery;
    hr_role_serve(&delivery->role, &delivery->held_ns, serve, wake_consumers, pipeline);
}

struct hr_batch *hr_delivery_take(struct hr_pipeline *pipeline)
{
    uint32_t id;
    if (!hr_mpmc_pop(&pipeline->delivery.queue, &id))
        return NULL;
    retire_job(pipeline);
    return (struct hr_batch *)hr_memory_buffer(pipeline->shared->memory, id)->data;
}
