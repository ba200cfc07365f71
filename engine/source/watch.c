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
    hr_error_set(error, HR_TIMEOUT, "a read has had no answer for %" PRIu64 " s",
                 slowest.waited_ns / HR_SECOND_NS);
    hr_error_locate(error, slowest.shard->path, -1, -1);
    return HR_TIMEOUT;
}

bool hr_watch_report(struct hr_watch *watch, uint64_t done_bytes, uint64_t total_bytes,
                     struct hr_slow_read slowest)
{
    struct hr_progress_info progress = {done_bytes, total_bytes, NULL};
    struct hr_error stall;
    if (slowest.waited_ns < watch->told_ns)
        watch->told_ns = 0;
    if (slowest.waited_ns >= hr_max(2 * watch->told_ns, STALL_NS)) {
        watch->told_ns = slowest.waited_ns;
        (void)hr_slow_read_explain(slowest, &stall);
        progress.stall = &stall;
    }
    const struct hr_options *options = watch->options;
    if (options->progress && (!watch->is_cancelled || progress.stall))
        watch->is_cancelled |= !options->progress(options->progress_context, &progress);
    return !watch->is_cancelled;
}

struct errand {
    hr_watched_function *work;
    void *context;
    struct hr_io_counters counters;
    struct hr_error *error;
    enum hr_status status; /* Joining hands it back. */
    _Atomic bool stop;     /* Relaxed: it guards no data. */

    /* Edge OVER: the thread sets is_over and then notifies; both are seq_cst. */
    _Atomic bool is_over;
    struct hr_event over;
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    pthread_setname_np(pthread_self(), "headrace");
    errand->status = errand->work(errand->context, &errand->counters, &errand->stop, errand->error);
    atomic_store(&errand->is_over, true);
    hr_event_notify(&errand->over, 1);
    return NULL;
}

/* False if the user cancels. */
static bool await_errand(struct errand *errand, const struct hr_options *options,
                         struct hr_remote *remote)
{
    struct hr_watch watch = {.options = options};
    uint64_t report_from_ns = remote ? 0 : hr_deadline_ns(BRIEF_NS);
    for (;;) {
        uint32_t seen = hr_event_read(&errand->over);
        if (!atomic_load(&errand->is_over))
            hr_event_wait(&errand->over, seen, hr_deadline_ns(HR_WATCH_INTERVAL_NS));
        if (atomic_load(&errand->is_over))
            return !watch.is_cancelled;
        struct hr_slow_read slowest = {0};
        hr_slow_read_consider(&slowest, &errand->counters);
        if (hr_now_ns() >= report_from_ns && !hr_watch_report(&watch, 0, 0, slowest)) {
            atomic_store_explicit(&errand->stop, true, memory_order_relaxed);
            hr_remote_cancel(remote);
        }
    }
}

enum hr_status hr_watch_run(const struct hr_options *options, struct hr_remote *remote,
                            hr_watched_function *work, void *context, struct hr_error *error)
{
    struct errand errand = {.work = work, .context = context, .error = error};
    pthread_t thread;
    /* A thread only lets this one talk meanwhile, so the work can do without. */
    if (!options->progress || hr_thread_start(&thread, run_errand, &errand, 0, 1, NULL) != HR_OK)
        return work(context, &errand.counters, &errand.stop, error);
    bool is_wanted = await_errand(&errand, options, remote);
    pthread_join(thread, NULL);
    return is_wanted ? errand.status : hr_fail(error, HR_CANCELLED, "reading was cancelled");
}
