#include "engine/run/sleep.h"

#include <sched.h>
#include <sys/resource.h>

#define CALLED_NS (20 * HR_MILLISECOND_NS)

static bool has_surplus(const struct hr_pipeline *pipeline)
{
    return pipeline->worker_count > pipeline->busy_count;
}

bool hr_worker_stand_by(struct hr_worker *worker)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    struct hr_sleepers *sleepers = &pipeline->sleepers;
    if (worker->number < pipeline->busy_count)
        return false;
    uint32_t seen = hr_event_read(&sleepers->standby);
    if (hr_now_ns() < atomic_load(&sleepers->all_needed_until_ns) ||
        atomic_load(&pipeline->cancelled))
        return false;
    /* It may have been woken for a task, or be the last to fall idle. Another takes that over. */
    atomic_fetch_add(&sleepers->idle, 1);
    hr_workers_wake(pipeline, 1);
    hr_event_wait(&sleepers->standby, seen, HR_WAIT_FOREVER);
    atomic_fetch_sub(&sleepers->idle, 1);
    return true;
}

long hr_worker_blockings(const struct hr_worker *worker)
{
    struct rusage usage;
    return has_surplus(worker->pipeline) && getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw
                                                                                  : 0;
}

void hr_workers_call_all(struct hr_pipeline *pipeline)
{
    if (!has_surplus(pipeline))
        return;
    atomic_store(&pipeline->sleepers.all_needed_until_ns, hr_deadline_ns(CALLED_NS));
    hr_event_notify(&pipeline->sleepers.standby, HR_WAKE_ALL);
}

void hr_workers_wake_all(struct hr_pipeline *pipeline)
{
    hr_event_notify(&pipeline->sleepers.standby, HR_WAKE_ALL);
    hr_workers_wake(pipeline, HR_WAKE_ALL);
}

void hr_worker_sleep_in_reader(struct hr_worker *worker, uint32_t seen)
{
    struct hr_pipeline *pipeline = worker->pipeline;
    _Atomic uint64_t *word = &pipeline->sleepers.in_reader[worker->number / 64];
    uint64_t bit = (uint64_t)1 << worker->number % 64;
    atomic_fetch_or(word, bit);
    if (hr_event_read(hr_workers_event(pipeline)) == seen)
        hr_reader_wait(worker->reader);
    atomic_fetch_and(word, ~bit);
}

void hr_worker_await_wakers(const struct hr_worker *worker)
{
    while (atomic_load(&worker->pipeline->sleepers.wakers) > 0)
        sched_yield();
}

/* Returns how many it woke among the 64 workers of one word. */
static unsigned wake_readers(struct hr_pipeline *pipeline, size_t word, unsigned count)
{
    struct hr_sleepers *sleepers = &pipeline->sleepers;
    unsigned woken = 0;
    atomic_fetch_add(&sleepers->wakers, 1);
    for (uint64_t bits = atomic_load(&sleepers->in_reader[word]); bits && woken < count;
         bits &= bits - 1) {
        uint64_t lowest = bits & -bits;
        if (atomic_fetch_and(&sleepers->in_reader[word], ~lowest) & lowest) {
            hr_reader_wake(pipeline->workers[word * 64 + (size_t)__builtin_ctzll(bits)].reader);
            woken++;
        }
    }
    atomic_fetch_sub(&sleepers->wakers, 1);
    return woken;
}

void hr_workers_wake(struct hr_pipeline *pipeline, unsigned tasks)
{
    hr_event_notify(hr_workers_event(pipeline), (int)hr_min(tasks, HR_WAKE_ALL));
    for (size_t word = 0; tasks > 0 && word * 64 < pipeline->worker_count; word++) {
        if (atomic_load(&pipeline->sleepers.in_reader[word]))
            tasks -= wake_readers(pipeline, word, tasks);
    }
}
