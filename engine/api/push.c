/* The producers' side of a pipeline that takes pushed records. */
#include "base/clock.h"
#include "base/error.h"
#include "engine/run/recovery.h"
#include "engine/run/sleep.h"
#include "engine/run/stall.h"

static void call_workers(struct hr_pipeline *pipeline)
{
    hr_dispatch_request(pipeline);
    hr_workers_wake(pipeline, 1);
}

static enum hr_status try_push(struct hr_pipeline *pipeline, struct hr_bytes record,
                               struct hr_error *error)
{
    if (atomic_load(&pipeline->cancelled))
        return hr_fail(error, HR_CANCELLED, "the pipeline was cancelled");
    if (atomic_load(&pipeline->delivery.finished) && pipeline->delivery.outcome.status != HR_END)
        return hr_error_copy(error, &pipeline->delivery.outcome);
    if (atomic_load(&pipeline->delivery.finished))
        return hr_fail(error, HR_END, "the pipeline has ended, and takes no more records");
    uint64_t generation = hr_recovery_generation(pipeline);
    struct hr_error failure;
    enum hr_push_result result = hr_inlet_push(&pipeline->inlet, record, &failure);
    if (result == HR_PUSH_FAILED)
        return hr_error_copy(error, &failure);
    hr_recovery_note_push(pipeline, result == HR_PUSH_NO_ROOM, generation);
    if (result == HR_PUSH_COMPLETED)
        call_workers(pipeline);
    return result == HR_PUSH_FULL || result == HR_PUSH_NO_ROOM ? HR_TIMEOUT : HR_OK;
}

static enum hr_status push(struct hr_pipeline *pipeline, struct hr_bytes record,
                           uint64_t timeout_ns, struct hr_error *error)
{
    for (uint64_t deadline_ns = 0;;) {
        uint32_t seen = hr_event_read(&pipeline->inlet.event);
        enum hr_status status = try_push(pipeline, record, error);
        if (status != HR_TIMEOUT)
            return status;
        deadline_ns = deadline_ns ? deadline_ns : hr_deadline_ns(timeout_ns);
        uint64_t wake_ns = deadline_ns;
        status = hr_check_stall(pipeline, &wake_ns, error);
        if (status != HR_OK)
            return status;
        if (hr_now_ns() >= deadline_ns)
            return hr_fail(error, HR_TIMEOUT, "the pipeline is full; take batches to make room");
        hr_event_wait(&pipeline->inlet.event, seen, wake_ns);
    }
}

static bool takes_pushes(const struct hr_pipeline *pipeline)
{
    return pipeline && hr_is_pushed(pipeline) && hr_is_own_process(pipeline);
}

enum hr_status hr_pipeline_push(struct hr_pipeline *pipeline, const void *record, size_t size,
                                uint64_t timeout_ns, struct hr_error *error)
{
    if (!takes_pushes(pipeline))
        return hr_fail(error, HR_INVALID,
                       "pushing needs a pipeline from hr_pipeline_open_pushed() in this process");
    if (!record && size > 0)
        return hr_fail(error, HR_INVALID, "the pushed record is NULL");
    atomic_fetch_add(&pipeline->consumers.calls, 1);
    enum hr_status status = push(pipeline, (struct hr_bytes){record, size}, timeout_ns, error);
    atomic_fetch_sub(&pipeline->consumers.calls, 1);
    return status;
}

void hr_pipeline_finish(struct hr_pipeline *pipeline)
{
    if (!takes_pushes(pipeline))
        return;
    /* A consumer may close the pipeline as soon as it sees the end. */
    atomic_fetch_add(&pipeline->consumers.calls, 1);
    hr_inlet_finish(&pipeline->inlet);
    hr_recovery_note_push(pipeline, false, 0);
    call_workers(pipeline);
    hr_event_notify(&pipeline->inlet.event, HR_WAKE_ALL);
    atomic_fetch_sub(&pipeline->consumers.calls, 1);
}
