#include "engine/run/worker.h"

#include "base/clock.h"
#include "engine/run/delivery.h"
#include "engine/run/dispatch.h"
#include "engine/run/recovery.h"
#include "engine/run/sleep.h"

static bool is_stopping(const struct hr_pipeline *pipeline)
{
    return atomic_load(&pipeline->cancelled) || atomic_load(&pipeline->delivery.finished);
}

/* ---- Reading ---- */

/* Work on a claimed lane until it completes a parcel or cannot go on. Sets *worked if it did
 * anything. */
static enum hr_lane_result advance_lane(struct hr_worker *worker, struct hr_lane *lane,
                                        bool *worked)
{
    enum hr_lane_result result = HR_LANE_RESTING;
    while (!is_stopping(worker->pipeline)) {
        result = hr_lane_advance(lane, worker->reader, worker->preparer, &worker->scratch);
        /* A read from the page cache is done by the time that it is polled. */
        if (result != HR_LANE_WORKED &&
            (result != HR_LANE_WAITING || hr_reader_poll(worker->reader) == 0))
            break;
        *worked = true;
    }
    return result;
}

/* The same, and then let the lane go, or else list it among the worker's own. */
static bool drive_lane(struct hr_worker *worker, struct hr_lane *lane)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    uint64_t generation = hr_recovery_generation(pipeline);
    bool worked = false;
    long blockings = hr_worker_blockings(worker);
    enum hr_lane_result result = hr_recovery_holds_back(pipeline, lane)
                                     ? HR_LANE_NO_ROOM
                                     : advance_lane(worker, lane, &worked);
    hr_recovery_note_lane(pipeline, lane, result);
    if (hr_worker_blockings(worker) != blockings)
        hr_workers_call_all(pipeline);
    if (result == HR_LANE_AWAITED)
        hr_dispatch_request(pipeline);
    if (result == HR_LANE_AWAITED || result == HR_LANE_PUSHED) {
        hr_memory_announce_room(pipeline->shared->memory);
        worker->has_unreported_push = result == HR_LANE_PUSHED;
        worked = true;
    }
    if (hr_lane_is_reading(lane)) {
        lane->next_owned = worker->owned;
        worker->owned = lane;
        worker->owned_count++;
        return worked;
    }
    bool waits = result == HR_LANE_NO_ROOM && !atomic_exchange(&lane->is_queued, true);
    hr_lane_let_go(lane);
    if (waits)
        hr_recovery_wait(pipeline, HR_TASK_LANE, lane->config.id, generation);
    else
        (void)hr_lane_offer(lane);
    return true;
}

static bool drive_owned_lanes(struct hr_worker *worker)
{
    bool worked = worker->owned && hr_reader_poll(worker->reader) > 0;
    struct hr_lane *lane = worker->owned;
    worker->owned = NULL;
    worker->owned_count = 0;
    for (struct hr_lane *next; lane; lane = next) {
        next = lane->next_owned;
        worked |= drive_lane(worker, lane);
    }
    return worked;
}

/* A thread that took every lane that waits for storage would later have all their decoding to do.
 */
static bool may_take_lane(const struct hr_worker *worker)
{
    const struct hr_pipeline *pipeline = worker->pipeline;
    return worker->owned_count * pipeline->worker_count <
           pipeline->dispatch.assigner.supply.lane_count;
}

static bool start_lane(struct hr_worker *worker)
{
    struct hr_assigner *assigner = &worker->pipeline->dispatch.assigner;
    uint32_t id;
    if (!may_take_lane(worker) || !hr_mpmc_pop(&assigner->supply.ready_lanes, &id))
        return false;
    struct hr_lane *lane = &assigner->supply.lanes[id];
    atomic_store(&lane->is_queued, false);
    if (hr_lane_claim(lane))
        (void)drive_lane(worker, lane);
    return true;
}

/*
 * Batches are waiting for one lane, and this thread has nothing to do. So it reads a later segment,
 * and wakes the next thread to do likewise. A slow consumer never causes this.
 */
static bool start_spare_lane(struct hr_worker *worker)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    const struct hr_source_stream *starved = atomic_load(&pipeline->dispatch.starved);
    if (!starved || !may_take_lane(worker) || hr_recovery_headroom(pipeline) < HR_HEADROOM_ASSIGN)
        return false;
    struct hr_memory_usage usage = hr_memory_usage(pipeline->shared->memory);
    for (size_t i = 0; i < starved->lane_count && usage.used_bytes < usage.limit_bytes / 4; i++) {
        struct hr_lane *lane = &starved->lanes[(worker->number + i) % starved->lane_count];
        if (hr_lane_claim_spare(lane)) {
            if (starved->lane_count > 2)
                hr_workers_wake(pipeline, 1);
            (void)drive_lane(worker, lane);
            return true;
        }
    }
    return false;
}

/* ---- Arranging and building ---- */

static bool arrange_window(struct hr_worker *worker)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    uint32_t id;
    if (!hr_mpmc_pop(&pipeline->dispatch.assigner.supply.ready_windows, &id))
        return false;
    uint64_t generation = hr_recovery_generation(pipeline);
    uint64_t start_ns = hr_now_ns();
    struct hr_window *window =
        (struct hr_window *)hr_memory_buffer(pipeline->shared->memory, id)->data;
    bool was_awaited = false;
    if (hr_stream_arrange(window, &was_awaited))
        hr_memory_announce_room(pipeline->shared->memory);
    else
        hr_recovery_wait(pipeline, HR_TASK_WINDOW, id, generation);
    if (was_awaited)
        hr_dispatch_request(pipeline);
    hr_counter_add(&worker->build_ns, hr_now_ns() - start_ns);
    return true;
}

/* Finished reads would be stranded for as long as a large batch takes. */
static bool between_slices(void *context)
{
    struct hr_worker *worker = context;
    if (worker->owned) {
        uint64_t start_ns = hr_now_ns();
        if (drive_owned_lanes(worker))
            hr_workers_wake(worker->pipeline, 1);
        worker->reading_in_build_ns += hr_now_ns() - start_ns;
    }
    return !is_stopping(worker->pipeline);
}

/* NULL if none may be started. */
static struct hr_job *claim_job(struct hr_pipeline *pipeline)
{
    uint32_t slot;
    if (hr_mpmc_pop(&pipeline->recovery.jobs_to_retry, &slot))
        return &pipeline->jobs[slot];
    struct hr_dispatch *dispatch = &pipeline->dispatch;
    uint64_t end = hr_min(atomic_load(&dispatch->jobs_assigned),
                          hr_jobs_retired(pipeline) + pipeline->jobs_ahead_max);
    for (uint64_t number = atomic_load(&dispatch->jobs_started); number < end;) {
        if (atomic_compare_exchange_weak(&dispatch->jobs_started, &number, number + 1))
            return hr_job_numbered(pipeline, number);
    }
    return NULL;
}

/* A job lets go of its records here, and not in the serial delivery, unless it may be evicted. */
static void finish_job(struct hr_pipeline *pipeline, struct hr_job *job, enum hr_headroom headroom)
{
    bool has_batch = job->batch && !job->batch->is_dropped && job->outcome.status == HR_OK;
    if (has_batch)
        hr_recovery_note_batch(pipeline, job->batch);
    bool is_final = !has_batch || headroom == HR_HEADROOM_PLENTY ||
                    job->number == atomic_load(&pipeline->delivery.jobs_delivered);
    if (is_final)
        hr_assignment_clear(&job->assignment);
    hr_deliver(pipeline, job, is_final ? HR_JOB_FINAL : HR_JOB_BUILT);
    hr_memory_announce_room(pipeline->shared->memory);
}

static bool run_job(struct hr_worker *worker)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    /* After a stalled read the pipeline may have been closed, and the user's stages be gone. */
    struct hr_job *job = is_stopping(pipeline) ? NULL : claim_job(pipeline);
    if (!job)
        return false;
    uint64_t generation = hr_recovery_generation(pipeline);
    enum hr_need need = hr_job_need(pipeline, job->number);
    enum hr_headroom headroom = hr_recovery_headroom(pipeline);
    uint64_t start_ns = hr_now_ns();
    worker->reading_in_build_ns = 0;
    bool is_done = (need == HR_NEED_NOW || headroom > HR_HEADROOM_FRUGAL) &&
                   hr_job_run(job, &worker->tools, need);
    hr_counter_add(&worker->build_ns, hr_now_ns() - start_ns - worker->reading_in_build_ns);
    if (is_done)
        finish_job(pipeline, job, headroom);
    else
        hr_recovery_wait(pipeline, HR_TASK_JOB, (uint32_t)(job - pipeline->jobs), generation);
    return true;
}

/* ---- The loop ---- */

/* Streams count awaited parcels only to save rounds. No worker sleeps on the strength of that
 * count. */
static bool report_pushes(struct hr_worker *worker)
{
    if (!worker->has_unreported_push)
        return false;
    worker->has_unreported_push = false;
    hr_dispatch_request(worker->pipeline);
    return true;
}

static void wait_for_reads(struct hr_worker *worker, uint32_t seen)
{
    uint64_t start_ns = hr_now_ns();
    hr_workers_call_all(worker->pipeline);
    hr_worker_sleep_in_reader(worker, seen);
    hr_counter_add(&worker->storage_wait_ns, hr_now_ns() - start_ns);
}

static void wait_for_work(struct hr_worker *worker, uint32_t seen)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    bool is_last = atomic_fetch_add(&pipeline->sleepers.idle, 1) + 1 == pipeline->worker_count;
    if (!is_last || !hr_recovery_on_idle(pipeline, seen)) {
        bool batches_wait =
            atomic_load(&pipeline->delivery.jobs_delivered) > hr_jobs_retired(pipeline);
        uint64_t start_ns = hr_now_ns();
        hr_event_wait(hr_workers_event(pipeline), seen, HR_WAIT_FOREVER);
        if (batches_wait)
            hr_counter_add(&worker->backpressure_ns, hr_now_ns() - start_ns);
    }
    atomic_fetch_sub(&pipeline->sleepers.idle, 1);
}

void hr_worker_work(struct hr_worker *worker)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    worker->tools.between_slices = between_slices;
    worker->tools.context = worker;
    for (;;) {
        uint32_t seen = hr_event_read(hr_workers_event(pipeline));
        if (is_stopping(pipeline))
            return;
        if (!worker->owned && !worker->has_unreported_push && hr_worker_stand_by(worker))
            continue;
        bool worked = drive_owned_lanes(worker);
        hr_dispatch(pipeline);
        hr_recovery_retry(pipeline);
        /* Building comes before reading, to use records while they are in cache. But once storage
         * makes this thread wait, it starts reads first, so that they run beside the building. */
        if (arrange_window(worker) || (worker->owned && start_lane(worker)) || run_job(worker) ||
            start_lane(worker) || worked || report_pushes(worker) || start_spare_lane(worker))
            continue;
        if (hr_reader_pending(worker->reader) > 0)
            wait_for_reads(worker, seen);
        else if (!worker->owned)
            wait_for_work(worker, seen);
    }
}
