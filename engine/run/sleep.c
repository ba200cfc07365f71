#include "engine/run/sleep.h"

#include <sched.h>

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
