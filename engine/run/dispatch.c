#include "engine/run/dispatch.h"

#include "base/clock.h"
#include "engine/run/delivery.h"
#include "engine/run/worker.h"

void hr_dispatch_request(struct hr_pipeline *pipeline)
{
    atomic_store(&pipeline->dispatch.wanted, true);
}

bool hr_dispatch_is_frugal(const struct hr_pipeline *pipeline)
{
    return hr_jobs_retired(pipeline) < atomic_load(&pipeline->dispatch.frugal_until);
}

void hr_dispatch_note_batch(struct hr_pipeline *pipeline, const struct hr_batch *batch)
{
    uint64_t bytes = batch->home->size;
    for (size_t i = 0; i < HR_BUILT_BUFFERS_MAX; i++)
        bytes += batch->built.buffers[i] ? batch->built.buffers[i]->size : 0;
    if (bytes <= atomic_load(&pipeline->dispatch.batch_bytes_max))
        return;
    atomic_store(&pipeline->dispatch.batch_bytes_max, bytes);
    hr_dispatch_request(pipeline);
}

/*
 * A job's records cannot be shed, so none is made ahead that could take the room of the oldest
 * batch. Until one has been built, that may be most of the limit.
 */
static bool leaves_room(const struct hr_pipeline *pipeline)
{
    struct hr_memory_usage usage = hr_memory_usage(pipeline->shared->memory);
    uint64_t largest = atomic_load(&pipeline->dispatch.batch_bytes_max);
    uint64_t room = largest ? hr_max(largest + largest / 4, usage.limit_bytes / 2)
                            : usage.limit_bytes - usage.limit_bytes / 16;
    return usage.used_bytes + room <= usage.limit_bytes;
}

/* Returns why no more could be made; HR_STEP_ASSIGNED if there are enough. */
static enum hr_step_result make_jobs(struct hr_pipeline *pipeline, uint64_t slots, unsigned *made)
{
    struct hr_dispatch *dispatch = &pipeline->dispatch;
    for (;; ++*made) {
        uint64_t number = atomic_load(&dispatch->jobs);
        if (number - hr_jobs_retired(pipeline) >= slots)
            return HR_STEP_ASSIGNED;
        struct hr_job *job = hr_job_numbered(pipeline, number);
        enum hr_need need = hr_job_need(pipeline, number);
        if (need == HR_NEED_AHEAD && !leaves_room(pipeline))
            return HR_STEP_ASSIGNED;
        uint64_t ticket = hr_hunger_ticket(pipeline->shared->memory, need);
        enum hr_step_result result =
            hr_stepper_next(&dispatch->stepper, need, &job->assignment, &job->outcome);
        hr_hunger_set(&dispatch->hunger, result == HR_STEP_NO_ROOM ? ticket : 0);
        if (result == HR_STEP_WAITING || result == HR_STEP_NO_ROOM)
            return result;

        job->number = number;
        hr_hunger_set(&job->hunger, 0);
        atomic_store_explicit(&job->awaited_shuffle, 0, memory_order_relaxed);
        atomic_store(&job->state, result == HR_STEP_STOPPED ? HR_JOB_DONE : HR_JOB_READY);
        atomic_store(&dispatch->jobs, number + 1);
        if (result == HR_STEP_STOPPED)
            return result;
    }
}

/* Free every batch and parcel that the oldest job does not need. False if some were in use. */
static bool shed(struct hr_pipeline *pipeline, uint64_t oldest)
{
    bool complete = true;
    for (uint64_t number = oldest + 1; number < atomic_load(&pipeline->dispatch.jobs); number++) {
        struct hr_job *job = hr_job_numbered(pipeline, number);
        enum hr_job_state done = HR_JOB_DONE;
        if (!atomic_compare_exchange_strong(&job->state, &done, HR_JOB_CLAIMED))
            continue;
        bool was_built = job->batch != NULL;
        if (was_built)
            hr_job_undo(job);
        atomic_store(&job->state, was_built ? HR_JOB_READY : HR_JOB_DONE);
    }
    struct hr_stepper *stepper = &pipeline->dispatch.stepper;
    /* Pushed records could not be read again. */
    for (size_t i = 0; i < stepper->lane_count && !hr_is_pushed(pipeline); i++) {
        if (hr_lane_claim(&stepper->lanes[i])) {
            hr_lane_shed(&stepper->lanes[i]);
            hr_lane_let_go(&stepper->lanes[i]);
        } else {
            complete = false;
        }
    }
    return complete;
}

static unsigned serve(void *context)
{
    struct hr_pipeline *pipeline = context;
    struct hr_dispatch *dispatch = &pipeline->dispatch;
    bool frugal = hr_dispatch_is_frugal(pipeline);
    unsigned new_work = 0;
    enum hr_step_result result = HR_STEP_STOPPED;
    if (!dispatch->stopped)
        result = make_jobs(pipeline, frugal ? 1 : pipeline->job_count, &new_work);
    dispatch->stopped = result == HR_STEP_STOPPED;

    bool urgent = result == HR_STEP_WAITING &&
                  hr_job_need(pipeline, atomic_load(&dispatch->jobs)) == HR_NEED_NOW;
    new_work += hr_stepper_grant(&dispatch->stepper,
                                 frugal || dispatch->stopped ? 0 : pipeline->busy_count, urgent);

    bool shedding = atomic_exchange(&dispatch->shed_wanted, false);
    if (shedding) {
        uint64_t oldest = hr_jobs_retired(pipeline);
        if (shed(pipeline, oldest))
            atomic_store(&dispatch->shed_for, oldest + 1);
    }
    if (shedding || dispatch->stopped)
        hr_deliver(pipeline);
    /* Used-up windows have been freed. A refused cut frees nothing, and must not wake itself. */
    if (shedding || result != HR_STEP_NO_ROOM)
        hr_memory_announce_room(pipeline->shared->memory);
    if (hr_is_pushed(pipeline))
        hr_event_notify(&pipeline->inlet.event, HR_WAKE_ALL);
    return new_work;
}

static void wake_workers(void *pipeline, unsigned pieces)
{
    hr_workers_wake(pipeline, pieces);
}

void hr_dispatch(struct hr_pipeline *pipeline)
{
    struct hr_dispatch *dispatch = &pipeline->dispatch;
    uint64_t refused = hr_hunger_get(&dispatch->hunger);
    enum hr_need need = hr_job_need(pipeline, atomic_load(&dispatch->jobs));
    bool room_made = refused && refused != hr_hunger_ticket(pipeline->shared->memory, need);
    if (!room_made &&
        !(atomic_load(&dispatch->wanted) && atomic_exchange(&dispatch->wanted, false)))
        return;
    hr_hunger_set(&dispatch->hunger, 0);
    hr_role_serve(&dispatch->role, &dispatch->held_ns, serve, wake_workers, pipeline);
}

/* With no job to run, a pipeline that is refused no memory is only waiting for pushes. */
static bool waits_for_pushes(struct hr_pipeline *pipeline, uint64_t oldest)
{
    if (!hr_is_pushed(pipeline))
        return false;
    /* Announcements of room reach only the workers. */
    hr_event_notify(&pipeline->inlet.event, HR_WAKE_ALL);
    return atomic_load(&pipeline->dispatch.jobs) == oldest &&
           !hr_hunger_get(&pipeline->dispatch.hunger) && !hr_inlet_is_hungry(&pipeline->inlet);
}

bool hr_dispatch_rescue(struct hr_pipeline *pipeline, uint32_t seen)
{
    struct hr_dispatch *dispatch = &pipeline->dispatch;
    uint64_t oldest = hr_jobs_retired(pipeline);
    if (waits_for_pushes(pipeline, oldest) || atomic_load(&pipeline->delivery.jobs) != oldest ||
        atomic_load(&pipeline->delivery.finished) || atomic_load(&dispatch->wanted) ||
        hr_event_read(hr_workers_event(pipeline)) != seen)
        return false;
    if (atomic_load(&dispatch->shed_for) == oldest + 1) {
        atomic_store(&pipeline->stalled_since_ns, hr_now_ns());
        atomic_store(&pipeline->stalled_at, (uint64_t)seen + 1);
        hr_wake_callers(pipeline);
        return false;
    }
    /* Doubling bounds how often a compressed shard is inflated again. */
    atomic_store(&dispatch->frugal_until, 2 * oldest + 1);
    atomic_store(&dispatch->shed_wanted, true);
    hr_dispatch_request(pipeline);
    return true;
}
