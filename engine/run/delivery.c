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

/* For a job that is more than a batch. False if the run stops at it. */
static bool settle(struct hr_pipeline *pipeline, struct hr_job *job)
{
    struct hr_delivery *delivery = &pipeline->delivery;
    hr_counter_add(&delivery->records_filtered, job->assignment.filtered);
    if (job->outcome.status == HR_LIMIT &&
        hr_memory_usage(pipeline->shared->memory).oversized_bytes)
        hr_advise_limit(pipeline, &job->outcome);
    if (job->outcome.status == HR_OK)
        count_skips(pipeline, job);
    if (job->outcome.status == HR_OK) {
        job->batch_id = job->batch ? job->batch->home->id : 0;
        return true;
    }
    delivery->outcome = job->outcome;
    delivery->end = &job->assignment;
    atomic_store(&delivery->finished, true);
    hr_wake_callers(pipeline);
    return false;
}

static bool deliver_next(struct hr_pipeline *pipeline, unsigned *queued)
{
    struct hr_delivery *delivery = &pipeline->delivery;
    uint64_t number = atomic_load(&delivery->jobs_delivered);
    struct hr_job *job = hr_job_numbered(pipeline, number);
    enum hr_job_state state = atomic_load(&job->state);
    if (state == HR_JOB_PENDING ||
        !atomic_compare_exchange_strong(&job->state, &state, HR_JOB_PENDING) ||
        (!job->batch_id && !settle(pipeline, job)))
        return false;
    uint32_t id = job->batch_id;
    job->batch = NULL;
    if (state == HR_JOB_BUILT)
        hr_assignment_clear(&job->assignment);
    atomic_store(&delivery->jobs_delivered, number + 1);
    /* The queue has a slot for every job. */
    if (id)
        *queued += hr_mpmc_push(&delivery->queue, id);
    else
        retire_job(pipeline);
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

void hr_deliver(struct hr_pipeline *pipeline, struct hr_job *job, enum hr_job_state state)
{
    struct hr_delivery *delivery = &pipeline->delivery;
    uint64_t number = job->number;
    bool is_plain = job->batch && job->outcome.status == HR_OK && job->skips.count == 0 &&
                    job->dropped_records == 0 && job->assignment.filtered == 0;
    job->batch_id = is_plain ? job->batch->home->id : 0;
    /* The role raises its count and then loads the next state, so one of the two delivers the job.
     */
    atomic_store(&job->state, state);
    if (atomic_load(&delivery->jobs_delivered) == number)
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
