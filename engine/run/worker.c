#include "engine/run/worker.h"

#include "base/clock.h"
#include "engine/run/delivery.h"
#include "engine/run/dispatch.h"

static bool is_stopping(const struct hr_pipeline *pipeline)
{
    return atomic_load(&pipeline->cancelled) || atomic_load(&pipeline->delivery.finished);
}

/* Work on a lane until it completes a parcel or cannot go on. Returns whether it did anything. */
static bool drive_lane(struct hr_worker *worker, struct hr_lane *lane)
{
    bool worked = false;
    while (!is_stopping(worker->pipeline)) {
        enum hr_lane_result result = hr_lane_advance(lane, worker->reader, worker->gauge);
        if (result == HR_LANE_PUSHED) {
            hr_dispatch_request(worker->pipeline);
            return true;
        }
        /* A read from the page cache is done by the time that it is polled. */
        if (result == HR_LANE_RESTING ||
            (result == HR_LANE_WAITING && hr_reader_poll(worker->reader) == 0))
            break;
        worked = true;
    }
    return worked;
}

static bool drive_owned_lanes(struct hr_worker *worker)
{
    bool worked = worker->owned && hr_reader_poll(worker->reader) > 0;
    for (struct hr_lane **link = &worker->owned; *link;) {
        struct hr_lane *lane = *link;
        struct hr_lane *next = lane->next_owned;
        worked |= drive_lane(worker, lane);
        if (hr_lane_let_go(lane)) {
            *link = next;
            worker->owned_count--;
            worked = true;
        } else {
            link = &lane->next_owned;
        }
    }
    return worked;
}

/* The lane with work whose ring is emptiest. Threads start apart, to keep to lanes of their own. */
static struct hr_lane *find_lane_among(const struct hr_worker *worker, struct hr_lane *lanes,
                                       size_t count)
{
    size_t at = worker->number * count / worker->pipeline->worker_count;
    struct hr_lane *best = NULL;
    uint64_t fewest = UINT64_MAX;
    for (size_t left = count; left > 0 && fewest > 0; left--) {
        struct hr_lane *lane = &lanes[at];
        at = at + 1 == count ? 0 : at + 1;
        if (!hr_lane_has_work(lane))
            continue;
        uint64_t popped = hr_ring_popped(&lane->ring);
        uint64_t waiting = hr_ring_pushed(&lane->ring) - popped;
        if (!best || waiting < fewest) {
            best = lane;
            fewest = waiting;
        }
    }
    return best;
}

/* It takes the splits in turn, since a rank may have thousands. */
static struct hr_lane *find_lane(struct hr_worker *worker)
{
    const struct hr_stepper *stepper = &worker->pipeline->dispatch.stepper;
    size_t count = stepper->lane_count / stepper->flow_count;
    struct hr_lane *lane = NULL;
    for (size_t left = stepper->flow_count; left > 0 && !lane; left--) {
        lane = find_lane_among(worker, stepper->lanes + worker->next_flow * count, count);
        worker->next_flow =
            worker->next_flow + 1 == stepper->flow_count ? 0 : worker->next_flow + 1;
    }
    return lane;
}

static bool start_lane(struct hr_worker *worker)
{
    const struct hr_pipeline *pipeline = worker->pipeline;
    /* A thread that took every waiting lane would later have all their decoding to do. */
    if (worker->owned_count * pipeline->worker_count >= pipeline->dispatch.stepper.lane_count)
        return false;
    struct hr_lane *lane = find_lane(worker);
    if (!lane || !hr_lane_claim(lane))
        return lane != NULL;
    drive_lane(worker, lane);
    if (!hr_lane_let_go(lane)) {
        lane->next_owned = worker->owned;
        worker->owned = lane;
        worker->owned_count++;
    }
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

/* The first job to need a window shuffles it. False if another thread is at one of them. */
static bool shuffle_windows(struct hr_pipeline *pipeline, struct hr_job *job)
{
    const struct hr_slices *slices = &job->assignment.slices;
    bool all = true;
    for (size_t i = 0; i < slices->count; i++) {
        uint64_t seen = atomic_load(&pipeline->awaited_shuffles);
        enum hr_window_state state = hr_window_shuffle(slices->items[i].window);
        if (state == HR_WINDOW_SHUFFLING && all)
            atomic_store_explicit(&job->awaited_shuffle, seen + 1, memory_order_relaxed);
        all &= state != HR_WINDOW_SHUFFLING;
        if (state == HR_WINDOW_AWAITED) {
            atomic_fetch_add(&pipeline->awaited_shuffles, 1);
            hr_workers_wake(pipeline, HR_WAKE_ALL);
        }
    }
    return all;
}

static bool may_be_tried(struct hr_pipeline *pipeline, struct hr_job *job, enum hr_need need)
{
    return hr_hunger_get(&job->hunger) != hr_hunger_ticket(pipeline->shared->memory, need) &&
           atomic_load_explicit(&job->awaited_shuffle, memory_order_relaxed) !=
               atomic_load(&pipeline->awaited_shuffles) + 1;
}

static void run_job(struct hr_worker *worker, struct hr_job *job)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    enum hr_need need = hr_job_need(pipeline, job->number);
    uint64_t ticket = hr_hunger_ticket(pipeline->shared->memory, need);
    uint64_t start_ns = hr_now_ns();
    worker->reading_in_build_ns = 0;
    bool shuffled = shuffle_windows(pipeline, job);
    bool done = shuffled && hr_job_run(job, &worker->tools, need);
    hr_counter_add(&worker->build_ns, hr_now_ns() - start_ns - worker->reading_in_build_ns);
    hr_hunger_set(&job->hunger, done || !shuffled ? 0 : ticket);
    atomic_store(&job->state, done ? HR_JOB_DONE : HR_JOB_READY);
    if (done)
        hr_deliver(pipeline);
}

static bool run_oldest_job(struct hr_worker *worker)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    /* After a stalled read the pipeline may have been closed, and the user's stages be gone. */
    uint64_t end = is_stopping(pipeline) ? 0 : atomic_load(&pipeline->dispatch.jobs);
    for (uint64_t number = atomic_load(&pipeline->delivery.jobs); number < end; number++) {
        struct hr_job *job = hr_job_numbered(pipeline, number);
        enum hr_job_state state = atomic_load(&job->state);
        if (state != HR_JOB_READY)
            continue;
        enum hr_need need = hr_job_need(pipeline, number);
        if (need == HR_NEED_AHEAD && hr_dispatch_is_frugal(pipeline))
            return false;
        if (may_be_tried(pipeline, job, need) &&
            atomic_compare_exchange_strong(&job->state, &state, HR_JOB_CLAIMED)) {
            run_job(worker, job);
            return true;
        }
    }
    return false;
}

static void wait_for_reads(struct hr_worker *worker, uint32_t seen)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    uint64_t start_ns = hr_now_ns();
    atomic_fetch_add(&pipeline->workers_in_reader, 1);
    atomic_store(&worker->in_reader, true);
    if (hr_event_read(hr_workers_event(pipeline)) == seen)
        hr_reader_wait(worker->reader);
    atomic_store(&worker->in_reader, false);
    atomic_fetch_sub(&pipeline->workers_in_reader, 1);
    hr_counter_add(&worker->storage_wait_ns, hr_now_ns() - start_ns);
}

static void wait_for_work(struct hr_worker *worker, uint32_t seen)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    bool last = atomic_fetch_add(&pipeline->workers_idle, 1) + 1 == pipeline->worker_count;
    if (!last || !hr_dispatch_rescue(pipeline, seen)) {
        bool batches_wait = atomic_load(&pipeline->delivery.jobs) > hr_jobs_retired(pipeline);
        uint64_t start_ns = hr_now_ns();
        hr_event_wait(hr_workers_event(pipeline), seen, HR_WAIT_FOREVER);
        if (batches_wait)
            hr_counter_add(&worker->backpressure_ns, hr_now_ns() - start_ns);
    }
    atomic_fetch_sub(&pipeline->workers_idle, 1);
}

void hr_worker_work(struct hr_worker *worker)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    worker->tools.shared = pipeline->shared;
    worker->tools.grouping = &pipeline->layout.grouping;
    worker->tools.on_error = pipeline->options->on_error;
    worker->tools.between_slices = between_slices;
    worker->tools.context = worker;
    for (;;) {
        uint32_t seen = hr_event_read(hr_workers_event(pipeline));
        if (is_stopping(pipeline))
            return;
        bool worked = drive_owned_lanes(worker);
        hr_dispatch(pipeline);
        /* Building comes first, to use records while they are in cache; but once storage makes
         * this thread wait, it starts reads first, so that they run beside the building. */
        if ((worker->owned && start_lane(worker)) || run_oldest_job(worker) || start_lane(worker) ||
            worked)
            continue;
        if (hr_reader_pending(worker->reader) > 0)
            wait_for_reads(worker, seen);
        else if (!worker->owned)
            wait_for_work(worker, seen);
    }
}
