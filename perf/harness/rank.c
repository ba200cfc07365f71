#include "perf/harness/rank.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "cli/console.h"
#include "cli/progress.h"
#include "perf/harness/cores.h"
#include "perf/harness/data.h"
#include "perf/harness/host.h"
#include "perf/harness/mounts.h"
#include "perf/harness/series.h"

#define GLANCE_NS (50 * NS_PER_MILLISECOND)
#define NEVER UINT64_MAX

enum { DEVICE_BLOCK_BYTES = 512 };

struct meter {
    const struct run *run;
    struct live *live;
    json_t *result;
    struct hr_pipeline *pipeline;

    bool is_ramping;
    uint64_t began_ns;    /* The ramp, if any, starts here. */
    uint64_t boundary_ns; /* The end of the ramp, and later that of the runtime. */
    uint64_t window_ns;   /* What is measured starts here. */
    uint64_t stepping_ns; /* And steps here: a training loop's start-up is no idle time. */
    uint64_t stepped_ns;  /* The end of the last step. */
    uint64_t ended_ns;
    uint64_t overslept_ns;
    uint64_t published_ns;
    struct rusage usage_before;
    struct core_times cores_before;

    uint64_t batches; /* These four include the ramp. */
    uint64_t records;
    uint64_t earlier_loops_bytes;
    uint64_t first_batch_ns;

    uint64_t steps;
    uint64_t wait_ns_max;
    struct histogram waits;
    struct histogram reads;
    struct histogram reads_at_best;
    struct timeline timeline;
};

static struct hr_stats stats_of(const struct meter *meter)
{
    struct hr_stats stats = {.size = sizeof stats};
    hr_pipeline_stats(meter->pipeline, &stats);
    return stats;
}

/* Add the pipeline's running totals, or with a sign of -1 take them away. */
static void add_totals(struct meter *meter, const struct hr_stats *stats, int sign)
{
    struct hr_latency_bucket buckets[HISTOGRAM_BUCKETS];
    size_t count = hr_pipeline_read_latency(meter->pipeline, buckets, COUNT_OF(buckets));
    for (size_t i = 0; i < count && i < COUNT_OF(buckets); i++) {
        histogram_add(&meter->reads, buckets[i].ns, (uint64_t)sign * buckets[i].reads);
        histogram_add(&meter->reads_at_best, buckets[i].ns,
                      (uint64_t)sign * buckets[i].reads_at_best);
    }
    result_add_stats(meter->result, stats, sign);
}

static void start_window(struct meter *meter, uint64_t at_ns)
{
    uint64_t runtime_ns = meter->run->keys.runtime;
    meter->is_ramping = false;
    meter->overslept_ns = 0;
    meter->window_ns = meter->stepping_ns = meter->stepped_ns = at_ns;
    meter->boundary_ns = runtime_ns ? at_ns + runtime_ns : NEVER;
    (void)getrusage(RUSAGE_SELF, &meter->usage_before);
    struct hr_stats stats = stats_of(meter);
    add_totals(meter, &stats, -1);
    meter->cores_before = cores_read();
    mounts_add_activity(json_object_get(meter->result, "storage"), -1);
}

static bool must_stop(const struct meter *meter)
{
    return interrupted() || atomic_load_explicit(&meter->live->must_stop, memory_order_relaxed);
}

/* Called between steps. Returns whether to take another. */
static bool keep_time(struct meter *meter, uint64_t at_ns)
{
    if (at_ns - meter->published_ns >= GLANCE_NS) {
        uint64_t bytes = meter->earlier_loops_bytes + stats_of(meter).read_bytes;
        atomic_store_explicit(&meter->live->records, meter->records, memory_order_relaxed);
        atomic_store_explicit(&meter->live->read_bytes, bytes, memory_order_relaxed);
        meter->published_ns = at_ns;
    }
    if (meter->is_ramping && at_ns >= meter->boundary_ns)
        start_window(meter, at_ns);
    return at_ns < meter->boundary_ns && !must_stop(meter);
}

static uint64_t within_glance(uint64_t ns)
{
    return ns < GLANCE_NS ? ns : GLANCE_NS;
}

/* A sleep ends late, which is no fault of the data's, so the next is that much shorter. */
static bool compute(struct meter *meter, uint64_t at_ns)
{
    uint64_t step_ns = meter->run->keys.compute_time;
    uint64_t due_ns = at_ns + step_ns - meter->overslept_ns;
    for (; at_ns < due_ns; at_ns = now_ns()) {
        if (must_stop(meter))
            return false;
        sleep_ns(within_glance(due_ns - at_ns));
    }
    meter->overslept_ns = at_ns - due_ns < step_ns ? at_ns - due_ns : step_ns;
    return true;
}

/* Hold the batch for one step, and return the time after it. */
static uint64_t step(struct meter *meter, struct hr_batch *batch, uint64_t asked_ns)
{
    uint64_t taken_ns = now_ns();
    uint64_t rows = hr_batch_info(batch)->valid_rows;
    bool is_whole = compute(meter, taken_ns);
    hr_batch_release(batch);
    uint64_t done_ns = now_ns();

    meter->records += rows;
    bool is_first = meter->batches++ == 0;
    if (is_first)
        meter->first_batch_ns = taken_ns - meter->began_ns;
    if (meter->is_ramping)
        return done_ns;
    if (is_first && !meter->run->keys.ramp_time) {
        meter->stepping_ns = taken_ns;
    } else {
        histogram_add(&meter->waits, taken_ns - asked_ns, 1);
        if (taken_ns - asked_ns > meter->wait_ns_max)
            meter->wait_ns_max = taken_ns - asked_ns;
    }
    timeline_add(&meter->timeline, meter->stepped_ns - meter->window_ns, done_ns - meter->window_ns,
                 (double)rows);
    meter->stepped_ns = done_ns;
    meter->steps += is_whole;
    return done_ns;
}

static void note_pipeline(struct meter *meter)
{
    struct hr_stats stats = stats_of(meter);
    json_t *result = meter->result;
    meter->earlier_loops_bytes += stats.read_bytes;
    if (!meter->is_ramping)
        add_totals(meter, &stats, 1);
    if (stats.memory_bytes_peak > count_in(result, "memory_bytes_peak"))
        set_count(result, "memory_bytes_peak", stats.memory_bytes_peak);
    /* A last loop that the runtime cut short says less than the whole one before it. */
    if (stats.batches < meter->batches / (count_in(result, "loops") + 1))
        return;
    set_count(result, "threads", stats.threads);
    set_text(result, "io_engine", stats.io_engine);
    set_text(result, "instruction_set", stats.instruction_set);
    set_text(result, "shuffle", stats.shuffle);
    set_text(result, "bottleneck", stats.bottleneck);
}

/* HR_END if the pipeline ended, and HR_CANCELLED if the run did first. */
static enum hr_status run_loop(struct meter *meter, const struct hr_options *options,
                               struct hr_error *error)
{
    uint64_t asked_ns = meter->batches ? meter->ended_ns : now_ns();
    enum hr_status status = hr_pipeline_open(options, &meter->pipeline, error);
    if (status != HR_OK)
        return status;
    uint64_t at_ns = now_ns();
    while (status == HR_OK || status == HR_TIMEOUT) {
        struct hr_batch *batch;
        status = keep_time(meter, at_ns)
                     ? hr_pipeline_next(meter->pipeline, within_glance(meter->boundary_ns - at_ns),
                                        &batch, error)
                     : HR_CANCELLED;
        if (status == HR_OK)
            at_ns = asked_ns = step(meter, batch, asked_ns);
        else
            at_ns = now_ns();
    }
    meter->ended_ns = at_ns;
    note_pipeline(meter);
    hr_pipeline_close(meter->pipeline);
    meter->pipeline = NULL;
    return status;
}

static enum hr_status run_loops(struct meter *meter, const struct hr_options *options,
                                struct hr_error *error)
{
    const struct job_keys *keys = &meter->run->keys;
    for (uint64_t loops = 1;; loops++) {
        enum hr_status status = run_loop(meter, options, error);
        set_count(meter->result, "loops", loops);
        if (status != HR_END)
            return status == HR_CANCELLED ? HR_OK : status;
        if ((!keys->time_based && loops == keys->loops) || meter->batches == 0)
            return HR_OK;
        status = keys->pre_read ? HR_OK : data_condition_cache(meter->run, error);
        if (status != HR_OK)
            return status;
    }
}

static uint64_t ns_between(struct timeval from, struct timeval to)
{
    return (uint64_t)((to.tv_sec - from.tv_sec) * 1000000 + to.tv_usec - from.tv_usec) * 1000;
}

static void note_totals(const struct meter *meter)
{
    json_t *result = meter->result;
    const struct rusage *before = &meter->usage_before;
    struct rusage usage;
    (void)getrusage(RUSAGE_SELF, &usage);
    set_count(result, "rank_count", 1);
    set_count(result, "elapsed_ns", meter->ended_ns - meter->window_ns);
    set_count(result, "cpu_user_ns", ns_between(before->ru_utime, usage.ru_utime));
    set_count(result, "cpu_system_ns", ns_between(before->ru_stime, usage.ru_stime));
    set_count(result, "resident_bytes_peak", (uint64_t)usage.ru_maxrss * 1024);
    mounts_add_activity(json_object_get(result, "storage"), 1);
    if (mounts_are_accounted(meter->run->mounts))
        set_count(result, "device_bytes",
                  (uint64_t)(usage.ru_inblock - before->ru_inblock) * DEVICE_BLOCK_BYTES);
    if (meter->run->keys.compute_time) {
        set_count(result, "compute_ns", meter->steps * meter->run->keys.compute_time);
        set_count(result, "stepping_ns", meter->ended_ns - meter->stepping_ns);
    }
    set_count(result, "first_batch_ns", meter->first_batch_ns);
    set_count(result, "batch_wait_ns_max", meter->wait_ns_max);
    json_object_set_new(result, "batch_wait_histogram", histogram_to_json(&meter->waits));
    json_object_set_new(result, "read_latency_histogram", histogram_to_json(&meter->reads));
    json_object_set_new(result, "read_latency_at_best_histogram",
                        histogram_to_json(&meter->reads_at_best));
    json_object_set_new(result, "timeline", timeline_to_json(&meter->timeline));
    result_derive(result);
}

/* What a merged result still tells of this rank. */
static void note_rank(const struct meter *meter, uint64_t rank, struct timespec started_at)
{
    static const char *const names[] = {"records", "seconds", "records_per_s", "cpu_seconds",
                                        "utilization"};
    json_t *result = meter->result;
    json_t *row = json_object();
    set_count(row, "rank", rank);
    set_text(row, "host", host_name());
    set_count(row, "started_at_ns",
              (uint64_t)started_at.tv_sec * NS_PER_SECOND + (uint64_t)started_at.tv_nsec);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (json_object_get(result, names[i]))
            json_object_set(row, names[i], json_object_get(result, names[i]));
    cores_note(row, meter->cores_before);
    json_object_set_new(result, "ranks", json_pack("[o]", row));
}

json_t *rank_measure(const struct run *run, const struct hr_options *options, uint64_t rank,
                     struct live *live, struct hr_error *error)
{
    /* By default a sleep may be 50 us late, which a short step would show as idle time. */
    (void)prctl(PR_SET_TIMERSLACK, 1L);
    struct meter meter = {
        .run = run, .live = live, .result = result_start(run), .is_ramping = true};
    struct timespec started_at;
    (void)clock_gettime(CLOCK_REALTIME, &started_at);
    meter.began_ns = now_ns();
    meter.boundary_ns = meter.began_ns + run->keys.ramp_time;
    (void)keep_time(&meter, meter.began_ns);

    enum hr_status status = run_loops(&meter, options, error);
    if (status == HR_OK && meter.is_ramping && !must_stop(&meter)) {
        status = HR_INVALID;
        *error = (struct hr_error){.status = status,
                                   .message =
                                       "the data ended within ramp_time; add time_based or loops"};
    }
    if (status != HR_OK) {
        json_decref(meter.result);
        return NULL;
    }
    if (meter.is_ramping)
        start_window(&meter, meter.ended_ns);
    note_totals(&meter);
    note_rank(&meter, rank, started_at);
    return meter.result;
}

static bool goes_on(void *context, const struct hr_progress_info *progress)
{
    (void)context;
    if (progress->stall)
        say_stall(progress->stall);
    return !interrupted();
}

int rank_rehearse(const struct run *run, uint64_t rank, uint64_t world_size)
{
    struct hr_options *options;
    struct hr_pipeline *pipeline = NULL;
    struct hr_batch *batch = NULL;
    struct hr_error error;
    enum hr_status status = run_options(run, rank, world_size, &options, &error);
    hr_options_set_progress(options, goes_on, NULL);
    if (status == HR_OK)
        status = hr_pipeline_open(options, &pipeline, &error);
    while (pipeline && !batch && (status == HR_OK || status == HR_TIMEOUT) && !interrupted())
        status = hr_pipeline_next(pipeline, GLANCE_NS, &batch, &error);
    hr_batch_release(batch);
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);
    if (interrupted())
        return fail(EXIT_FAILED, "interrupted");
    return status == HR_OK || status == HR_END ? EXIT_DONE : run_fail(run, &error);
}
