#include "engine/source/watch.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/sync/thread.h"

#define STALL_NS (5 * HR_SECOND_NS)
/* Work on local files that ends sooner than this is not reported, and cannot be cancelled. */
#define BRIEF_NS (2 * HR_SECOND_NS)

void hr_slow_read_consider(struct hr_slow_read *slowest, const struct hr_io_counters *counters)
{
    struct hr_slow_read read;
    read.shard = hr_awaited_shard(counters, &read.waited_ns);
    if (read.waited_ns > slowest->waited_ns)
        *slowest = read;
}

enum hr_status hr_slow_read_explain(struct hr_slow_read slowest, struct hr_error *error)
{
    const struct hr_storage *storage = slowest.shard->storage;
    if (storage->explain_wait && storage->explain_wait(slowest.shard, error))
        return HR_TIMEOUT;
    hr_error_set(error, HR_TIMEOUT, "a read has had no answer for %" PRIu64 " s",
                 slowest.waited_ns / HR_SECOND_NS);
    hr_error_locate(error, slowest.shard->path, -1, -1);
    return HR_TIMEOUT;
}

bool hr_watch_report(struct hr_watch *watch, uint64_t done_bytes, uint64_t total_bytes,
                     struct hr_slow_read slowest)
{
    struct hr_progress_info progress = {.done_bytes = done_bytes,
                                        .total_bytes = total_bytes,
                                        .activity = watch->activity ? watch->activity : "opening"};
    struct hr_error stall;
    if (slowest.waited_ns < watch->told_ns)
        watch->told_ns = 0;
    if (slowest.waited_ns >= hr_max(2 * watch->told_ns, STALL_NS)) {
        watch->told_ns = slowest.waited_ns;
        (void)hr_slow_read_explain(slowest, &stall);
        progress.stall = &stall;
    }
    struct hr_reporter reporter = watch->reporter;
    if (reporter.function && (!watch->is_cancelled || progress.stall))
        watch->is_cancelled |= !reporter.function(reporter.context, &progress);
    return !watch->is_cancelled;
}

struct task {
    hr_watched_function *work;
    void *context;
    struct hr_io_counters counters;
    struct hr_error *error;
    enum hr_status status; /* Read once the thread is joined. */
    _Atomic bool stop;     /* Relaxed: it guards no data. */

    /* Edge DONE, seq_cst: run_task() sets is_done and then notifies; await_task() loads it. */
    _Atomic bool is_done;
    struct hr_event done;
};

static void *run_task(void *argument)
{
    struct task *task = argument;
    pthread_setname_np(pthread_self(), "headrace");
    task->status = task->work(task->context, &task->counters, &task->stop, task->error);
    atomic_store(&task->is_done, true);
    hr_event_notify(&task->done, 1);
    return NULL;
}

/* False if the user cancels. */
static bool await_task(struct task *task, struct hr_reporter reporter,
                       const struct hr_storage *storage)
{
    struct hr_watch watch = {.reporter = reporter};
    uint64_t report_from_ns = storage->has_latency ? 0 : hr_deadline_ns(BRIEF_NS);
    for (;;) {
        uint32_t seen = hr_event_read(&task->done);
        if (!atomic_load(&task->is_done))
            hr_event_wait(&task->done, seen, hr_deadline_ns(HR_WATCH_INTERVAL_NS));
        if (atomic_load(&task->is_done))
            return !watch.is_cancelled;
        struct hr_slow_read slowest = {0};
        hr_slow_read_consider(&slowest, &task->counters);
        if (hr_now_ns() >= report_from_ns && !hr_watch_report(&watch, 0, 0, slowest)) {
            atomic_store_explicit(&task->stop, true, memory_order_relaxed);
            hr_storage_cancel(storage);
        }
    }
}

enum hr_status hr_watch_run(struct hr_reporter reporter, const struct hr_storage *storage,
                            hr_watched_function *work, void *context, struct hr_error *error)
{
    struct task task = {.work = work, .context = context, .error = error};
    pthread_t thread;
    /* The second thread only frees this one to report, so without it the work runs here. */
    if (!reporter.function || hr_thread_start(&thread, run_task, &task, 0, 1, NULL) != HR_OK)
        return work(context, &task.counters, &task.stop, error);
    bool is_wanted = await_task(&task, reporter, storage);
    pthread_join(thread, NULL);
    return is_wanted ? task.status : hr_fail(error, HR_CANCELLED, "reading was cancelled");
}
