#include "engine/run/dispatch.h"

#include "engine/run/recovery.h"
#include "engine/run/sleep.h"

/* Returns why no more could be assigned; HR_STREAM_ROWS if there are enough. */
static enum hr_stream_result assign_jobs(struct hr_pipeline *pipeline, uint64_t retired,
                                         uint64_t end, struct hr_round *round)
{
    struct hr_dispatch *dispatch = &pipeline->dispatch;
    uint64_t first = atomic_load(&dispatch->jobs_assigned);
    uint64_t number = first;
    enum hr_stream_result result = HR_STREAM_ROWS;
    while (result == HR_STREAM_ROWS && number < end) {
        struct hr_job *job = hr_job_numbered(pipeline, number);
        round->need = number == retired ? HR_NEED_NOW : HR_NEED_AHEAD;
        round->error = &job->outcome;
        result = hr_spares_next(&dispatch->spares, &dispatch->assigner, round, &job->assignment);
        /* The end, or a failure, takes its turn among the jobs. */
        if (result == HR_STREAM_ROWS || result == HR_STREAM_FAILED)
            job->number = number++;
    }
    if (number > first)
        atomic_store(&dispatch->jobs_assigned, number);
    uint64_t startable = hr_min(number, retired + pipeline->jobs_ahead_max);
    round->new_tasks += (unsigned)(startable - hr_min(startable, first));
    return result;
}

/* The count of retired jobs at which another round is of use, if no lane or window asks for one. */
static uint64_t next_due(const struct hr_pipeline *pipeline, enum hr_stream_result result,
                         uint64_t retired)
{
    uint64_t assigned = atomic_load(&pipeline->dispatch.jobs_assigned);
    if (pipeline->dispatch.has_stopped)
        return UINT64_MAX;
    /* The rows that it waits for become urgent; or a thread would soon find no job to start. */
    uint64_t due = result == HR_STREAM_WAITING
                       ? assigned
                       : assigned + 1 - hr_min(assigned, pipeline->jobs_ahead_max);
    return hr_max(due, retired + 1);
}

static unsigned serve(void *context)
{
    struct hr_pipeline *pipeline = context;
    struct hr_dispatch *dispatch = &pipeline->dispatch;
    bool evicts = hr_recovery_take_eviction(pipeline);
    uint64_t generation = hr_recovery_generation(pipeline);
    uint64_t retired = hr_jobs_retired(pipeline);
    enum hr_headroom headroom = hr_recovery_headroom(pipeline);
    const size_t slots[] = {1, 1, pipeline->jobs_ahead_max, pipeline->job_count};

    struct hr_round round = {.ready_windows = &dispatch->assigner.supply.ready_windows};
    enum hr_stream_result result = HR_STREAM_FAILED;
    if (!dispatch->has_stopped)
        result = assign_jobs(pipeline, retired, retired + slots[headroom], &round);
    dispatch->has_stopped = result == HR_STREAM_FAILED;
    struct hr_source_stream *starved = result == HR_STREAM_WAITING ? round.starved : NULL;

    round.may_read_ahead = headroom > HR_HEADROOM_FRUGAL && !dispatch->has_stopped;
    round.may_cut_ahead = headroom == HR_HEADROOM_PLENTY && !dispatch->has_stopped;
    hr_assigner_look_ahead(&dispatch->assigner, round.may_read_ahead != dispatch->reads_ahead,
                           &round);
    dispatch->reads_ahead = round.may_read_ahead;
    if (starved != atomic_load(&dispatch->starved))
        atomic_store(&dispatch->starved, starved);

    if (evicts)
        hr_recovery_evict(pipeline);
    if (round.urgency_rose) {
        hr_recovery_note_progress(pipeline);
        hr_recovery_reconsider(pipeline);
    }
    /* Used-up windows have been freed. A refused cut frees nothing, and must not wake itself. */
    if (result == HR_STREAM_NO_ROOM)
        hr_recovery_wait(pipeline, HR_TASK_ASSIGNER, 0, generation);
    else
        hr_memory_announce_room(pipeline->shared->memory);

    /* A consumer retires a job and then loads due_at, so one of the two sees that it is due. */
    uint64_t due = next_due(pipeline, result, retired);
    if (due != atomic_load(&dispatch->due_at))
        atomic_store(&dispatch->due_at, due);
    if (round.needs_another || hr_jobs_retired(pipeline) >= due)
        hr_dispatch_request(pipeline);
    if (hr_is_pushed(pipeline))
        hr_event_notify(&pipeline->inlet.event, HR_WAKE_ALL);
    return round.new_tasks + (starved != NULL);
}

static void wake_workers(void *pipeline, unsigned tasks)
{
    hr_workers_wake(pipeline, tasks);
}

void hr_dispatch(struct hr_pipeline *pipeline)
{
    struct hr_dispatch *dispatch = &pipeline->dispatch;
    while (atomic_load(&dispatch->is_wanted) && atomic_exchange(&dispatch->is_wanted, false))
        hr_role_serve(&dispatch->role, &dispatch->held_ns, serve, wake_workers, pipeline);
}
