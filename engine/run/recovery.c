#include "engine/run/recovery.h"

#include "engine/run/sleep.h"

/* A waiting task is its kind above its id. */
#define KIND_SHIFT 30

/* Memory is plentiful while work that cannot be evicted holds no more than this part of it. */
#define PLENTY_DIVISOR 8

bool hr_recovery_open(struct hr_pipeline *pipeline)
{
    const struct hr_assigner *assigner = &pipeline->dispatch.assigner;
    return hr_mpmc_init(&pipeline->recovery.jobs_to_retry, pipeline->job_count) &&
           hr_mpmc_init(&pipeline->recovery.waiting, assigner->supply.lane_count +
                                                         assigner->supply.window_tasks_max +
                                                         pipeline->job_count);
}

void hr_recovery_close(struct hr_pipeline *pipeline)
{
    hr_mpmc_destroy(&pipeline->recovery.jobs_to_retry);
    hr_mpmc_destroy(&pipeline->recovery.waiting);
}

/* ---- Waiting and retrying ---- */

uint64_t hr_recovery_generation(const struct hr_pipeline *pipeline)
{
    return hr_memory_announcements(pipeline->shared->memory) + hr_jobs_retired(pipeline) +
           atomic_load(&pipeline->recovery.reconsidered);
}

void hr_recovery_reconsider(struct hr_pipeline *pipeline)
{
    atomic_fetch_add(&pipeline->recovery.reconsidered, 1);
}

static void retry_all(struct hr_pipeline *pipeline)
{
    struct hr_recovery *recovery = &pipeline->recovery;
    struct hr_mpmc *queues[] = {[HR_TASK_LANE] = &pipeline->dispatch.assigner.supply.ready_lanes,
                                [HR_TASK_WINDOW] =
                                    &pipeline->dispatch.assigner.supply.ready_windows,
                                [HR_TASK_JOB] = &recovery->jobs_to_retry};
    atomic_store(&recovery->has_waiting, false);
    unsigned tasks = 0;
    /* The bound ends the loop if other threads have the tasks refused as fast as they are queued.
     */
    for (uint32_t task;
         tasks < recovery->waiting.capacity && hr_mpmc_pop(&recovery->waiting, &task); tasks++)
        hr_mpmc_push(queues[task >> KIND_SHIFT], task % (1U << KIND_SHIFT));
    if (atomic_exchange(&recovery->assigner_waits, false)) {
        hr_dispatch_request(pipeline);
        tasks++;
    }
    if (atomic_exchange(&recovery->pusher_waits, false))
        hr_event_notify(&pipeline->inlet.event, HR_WAKE_ALL);
    if (tasks > 0)
        hr_workers_wake(pipeline, tasks);
}

static void have_joined(struct hr_pipeline *pipeline, uint64_t generation)
{
    atomic_store(&pipeline->recovery.has_waiting, true);
    if (hr_recovery_generation(pipeline) != generation)
        retry_all(pipeline);
}

void hr_recovery_wait(struct hr_pipeline *pipeline, enum hr_task_kind kind, uint32_t id,
                      uint64_t generation)
{
    if (kind == HR_TASK_ASSIGNER)
        atomic_store(&pipeline->recovery.assigner_waits, true);
    else
        hr_mpmc_push(&pipeline->recovery.waiting, (uint32_t)kind << KIND_SHIFT | id);
    have_joined(pipeline, generation);
}

void hr_recovery_note_push(struct hr_pipeline *pipeline, bool was_refused, uint64_t generation)
{
    /* Only a change wakes a worker: it begins or ends a stall, and a repeat must not hide one. */
    bool is_news = atomic_load(&pipeline->recovery.pusher_waits) != was_refused;
    if (is_news)
        atomic_store(&pipeline->recovery.pusher_waits, was_refused);
    if (was_refused)
        have_joined(pipeline, generation);
    if (is_news)
        hr_workers_wake(pipeline, 1);
}

void hr_recovery_retry(struct hr_pipeline *pipeline)
{
    if (!atomic_load(&pipeline->recovery.has_waiting))
        return;
    uint64_t generation = hr_recovery_generation(pipeline);
    if (atomic_exchange(&pipeline->recovery.retried_at, generation) != generation)
        retry_all(pipeline);
}

/* ---- Working ahead ---- */

static bool is_frugal(const struct hr_pipeline *pipeline)
{
    return hr_jobs_retired(pipeline) < atomic_load(&pipeline->recovery.frugal_until);
}

enum hr_headroom hr_recovery_headroom(const struct hr_pipeline *pipeline)
{
    if (is_frugal(pipeline))
        return HR_HEADROOM_FRUGAL;
    struct hr_memory_usage usage = hr_memory_usage(pipeline->shared->memory);
    uint64_t limit = usage.limit_bytes;
    uint64_t batch = atomic_load(&pipeline->recovery.batch_bytes_max);
    /* Until one batch has been built, it may need most of the limit. */
    if (batch == 0)
        return usage.used_bytes <= limit / 16 ? HR_HEADROOM_ASSIGN : HR_HEADROOM_READ;
    if (usage.used_bytes + batch <= limit / PLENTY_DIVISOR)
        return HR_HEADROOM_PLENTY;
    return usage.used_bytes + hr_max(batch + batch / 4, limit / 2) <= limit ? HR_HEADROOM_ASSIGN
                                                                            : HR_HEADROOM_READ;
}

void hr_recovery_note_batch(struct hr_pipeline *pipeline, const struct hr_batch *batch)
{
    uint64_t bytes = batch->home->size;
    for (size_t i = 0; i < HR_BUILT_BUFFERS_MAX; i++)
        bytes += batch->built.buffers[i] ? batch->built.buffers[i]->size : 0;
    uint64_t known = atomic_load(&pipeline->recovery.batch_bytes_max);
    while (known < bytes &&
           !atomic_compare_exchange_weak(&pipeline->recovery.batch_bytes_max, &known, bytes))
        continue;
    if (known == 0)
        hr_dispatch_request(pipeline);
}

/* ---- Taking turns ---- */

void hr_recovery_note_progress(struct hr_pipeline *pipeline)
{
    /* A run that is not frugal has not evicted for this job, and is spared the shared write. */
    if (is_frugal(pipeline))
        atomic_fetch_add(&pipeline->recovery.progress, 1);
}

bool hr_recovery_holds_back(const struct hr_pipeline *pipeline, const struct hr_lane *lane)
{
    const struct hr_lane *favored = atomic_load(&pipeline->recovery.favored_lane);
    return favored && favored != lane && !lane->reader;
}

void hr_recovery_note_lane(struct hr_pipeline *pipeline, const struct hr_lane *lane,
                           enum hr_lane_result result)
{
    bool has_pushed = result == HR_LANE_PUSHED || result == HR_LANE_AWAITED;
    bool ends_turn = (has_pushed || result == HR_LANE_RESTING) &&
                     atomic_load(&pipeline->recovery.favored_lane) == lane;
    if (has_pushed || ends_turn)
        hr_recovery_note_progress(pipeline);
    if (ends_turn) {
        atomic_store(&pipeline->recovery.favored_lane, NULL);
        hr_recovery_reconsider(pipeline);
    }
}

/* ---- Evicting and stalling ---- */

/* With no job to run, a pipeline that is refused no memory is only waiting for pushes. */
static bool waits_for_pushes(const struct hr_pipeline *pipeline, uint64_t oldest)
{
    return hr_is_pushed(pipeline) && atomic_load(&pipeline->dispatch.jobs_assigned) == oldest &&
           !atomic_load(&pipeline->recovery.assigner_waits) &&
           !atomic_load(&pipeline->recovery.pusher_waits);
}

/* Whether there has been an eviction for the oldest job, and no progress since. */
static bool is_stuck(const struct hr_recovery *recovery, uint64_t oldest)
{
    return atomic_load(&recovery->evicted_for) == oldest + 1 &&
           atomic_load(&recovery->progress_at_eviction) == atomic_load(&recovery->progress);
}

bool hr_recovery_on_idle(struct hr_pipeline *pipeline, uint32_t seen)
{
    struct hr_recovery *recovery = &pipeline->recovery;
    uint64_t oldest = hr_jobs_retired(pipeline);
    if (!atomic_load(&recovery->has_waiting))
        return false;
    /* A consumer may have retired a job, and not yet have said so. */
    if (oldest >= atomic_load(&pipeline->dispatch.due_at))
        hr_dispatch_request(pipeline);
    if (atomic_load(&pipeline->dispatch.is_wanted) ||
        atomic_load(&recovery->retried_at) != hr_recovery_generation(pipeline))
        return true;
    if (waits_for_pushes(pipeline, oldest) ||
        atomic_load(&pipeline->delivery.jobs_delivered) != oldest ||
        atomic_load(&pipeline->delivery.finished) ||
        hr_event_read(hr_workers_event(pipeline)) != seen)
        return false;
    if (is_stuck(recovery, oldest) && atomic_load(&recovery->last_resort_for) == oldest + 1) {
        atomic_store(&recovery->stalled_since_ns, hr_now_ns());
        atomic_store(&recovery->stalled_at, (uint64_t)seen + 1);
        hr_wake_callers(pipeline);
        return false;
    }
    /* Doubling bounds how often a compressed shard is inflated again. */
    atomic_store(&recovery->frugal_until, 2 * oldest + 1);
    /* If work has turned up meanwhile, a job may have started that is not frugal. */
    if (hr_event_read(hr_workers_event(pipeline)) == seen)
        atomic_store(&recovery->wants_eviction, true);
    hr_dispatch_request(pipeline);
    return true;
}

static void evict_batches(struct hr_pipeline *pipeline, uint64_t oldest)
{
    for (uint64_t number = oldest + 1; number < atomic_load(&pipeline->dispatch.jobs_assigned);
         number++) {
        struct hr_job *job = hr_job_numbered(pipeline, number);
        enum hr_job_state built = HR_JOB_BUILT;
        if (!atomic_compare_exchange_strong(&job->state, &built, HR_JOB_PENDING))
            continue;
        hr_job_undo(job);
        hr_recovery_wait(pipeline, HR_TASK_JOB, (uint32_t)(job - pipeline->jobs),
                         hr_recovery_generation(pipeline));
    }
}

static void evict_lane(struct hr_recovery *recovery, struct hr_lane *lane, bool is_last_resort)
{
    bool is_needed = hr_lane_is_needed(lane);
    bool is_cheap = hr_lane_restarts_cheaply(lane);
    bool is_favored = is_needed && is_cheap && !atomic_load(&recovery->favored_lane);
    if (is_favored)
        atomic_store(&recovery->favored_lane, lane);
    if (is_cheap ? !is_favored : !is_needed && (is_last_resort || hr_lane_is_ahead(lane)))
        hr_lane_evict(lane);
    else
        hr_lane_forget(lane);
}

/* False if a thread had one of them. */
static bool evict_lanes(struct hr_pipeline *pipeline, bool is_last_resort)
{
    struct hr_assigner *assigner = &pipeline->dispatch.assigner;
    atomic_store(&pipeline->recovery.favored_lane, NULL);
    bool is_complete = true;
    for (struct hr_lane *lane = assigner->supply.lanes;
         lane < assigner->supply.lanes + assigner->supply.lane_count; lane++) {
        if (hr_lane_claim(lane)) {
            evict_lane(&pipeline->recovery, lane, is_last_resort);
            hr_lane_let_go(lane);
            (void)hr_lane_offer(lane);
        } else {
            is_complete = false;
        }
    }
    return is_complete;
}

bool hr_recovery_take_eviction(struct hr_pipeline *pipeline)
{
    return atomic_load(&pipeline->recovery.wants_eviction) &&
           atomic_exchange(&pipeline->recovery.wants_eviction, false);
}

void hr_recovery_evict(struct hr_pipeline *pipeline)
{
    struct hr_recovery *recovery = &pipeline->recovery;
    uint64_t oldest = hr_jobs_retired(pipeline);
    bool is_last_resort = is_stuck(recovery, oldest);
    uint64_t progress = atomic_load(&recovery->progress);
    evict_batches(pipeline, oldest);
    /* Pushed records could not be read again. */
    bool is_complete = hr_is_pushed(pipeline) || evict_lanes(pipeline, is_last_resort);
    hr_recovery_reconsider(pipeline);
    hr_workers_wake(pipeline, 1);
    /* If a job has retired since this was asked for, lanes may be free to read ahead again. */
    is_complete &= oldest < atomic_load(&recovery->frugal_until);
    /* Only once the event has moved, or a worker that is slow to fall asleep would find a stall. */
    if (is_complete) {
        atomic_store(&recovery->progress_at_eviction, progress);
        atomic_store(&recovery->evicted_for, oldest + 1);
        if (is_last_resort)
            atomic_store(&recovery->last_resort_for, oldest + 1);
    }
}

bool hr_recovery_is_stalled(const struct hr_pipeline *pipeline, uint64_t *since_ns)
{
    bool is_stalled = atomic_load(&pipeline->recovery.stalled_at) ==
                      (uint64_t)hr_event_read(hr_workers_event(pipeline)) + 1;
    *since_ns = atomic_load(&pipeline->recovery.stalled_since_ns);
    return is_stalled;
}
