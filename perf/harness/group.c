#include "perf/harness/group.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/progress.h"
#include "cli/wording.h"
#include "perf/harness/data.h"
#include "perf/harness/keep.h"
#include "perf/harness/rank.h"

#define POLL_NS (10 * NS_PER_MILLISECOND)

/* Room for a result with all the keys that a job file can hold. Untouched pages cost nothing. */
enum { RESULT_BYTES_MAX = 8 << 20 };

/* In memory that the rank's process shares. Past live, it is read only once that has ended. */
struct worker {
    const struct run *run;
    uint64_t rank;
    pid_t process; /* 0 once it has been waited for. */
    struct live live;
    struct hr_error error;
    char result[RESULT_BYTES_MAX];
};

struct group {
    const struct run *runs;
    size_t run_count;
    struct launch *launch;
    struct worker *workers;
    size_t worker_count;
    int gate[2]; /* Ranks start when this pipe is closed. */

    struct progress progress;
    uint64_t shown_records;
    uint64_t shown_bytes;
};

static _Noreturn void be_rank(const struct group *group, struct worker *worker)
{
    const struct run *run = worker->run;
    (void)prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    launch_share_node(group->launch, worker->rank, run->ranks);
    struct hr_options *options;
    enum hr_status status = run_options(
        run, worker->rank, run->ranks * group->launch->process_count, &options, &worker->error);
    char byte;
    (void)close(group->gate[1]);
    if (status != HR_OK || read(group->gate[0], &byte, 1) < 0)
        _exit(EXIT_FAILED);
    json_t *result = rank_measure(run, options, worker->rank, &worker->live, &worker->error);
    if (!result)
        _exit(EXIT_FAILED);
    set_count(result, "jobs_beside", group->run_count - 1);
    result_derive(result);
    worker->error.status = HR_OK;
    (void)json_dumpb(result, worker->result, sizeof worker->result - 1, JSON_COMPACT);
    _exit(EXIT_DONE);
}

static int start_workers(struct group *group)
{
    struct worker *worker = group->workers;
    (void)fflush(stdout);
    for (const struct run *run = group->runs; run < group->runs + group->run_count; run++) {
        for (uint64_t i = 0; i < run->ranks; i++, worker++) {
            worker->run = run;
            worker->rank = group->launch->process * run->ranks + i;
            pid_t process = fork();
            if (process == 0)
                be_rank(group, worker);
            if (process < 0)
                return fail(EXIT_FAILED, "cannot start a rank's process: %s", strerror(errno));
            worker->process = process;
        }
    }
    return EXIT_DONE;
}

static void show_status(struct group *group)
{
    uint64_t records = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < group->worker_count; i++) {
        records += atomic_load_explicit(&group->workers[i].live.records, memory_order_relaxed);
        bytes += atomic_load_explicit(&group->workers[i].live.read_bytes, memory_order_relaxed);
    }
    uint64_t at_ns = now_ns();
    double per_second = 1e9 / (double)(at_ns - group->progress.drawn_ns);
    const struct run *run = group->runs;
    uint64_t elapsed_ns = at_ns - group->progress.start_ns;
    char end[32] = "";
    if (run->keys.runtime)
        (void)snprintf(end, sizeof end, " of %.1f",
                       (double)(run->keys.ramp_time + run->keys.runtime) / 1e9);
    char line[512];
    (void)snprintf(
        line, sizeof line, "[%.200s%s] %s, %s %.1f%s s: %s records/s, %s/s", run->name,
        group->run_count > 1 ? " and others" : "", format_count(group->worker_count, "rank").text,
        elapsed_ns < run->keys.ramp_time ? "ramping" : "running", (double)elapsed_ns / 1e9, end,
        format_number((uint64_t)((double)(records - group->shown_records) * per_second)).text,
        format_size((uint64_t)((double)(bytes - group->shown_bytes) * per_second)).text);
    status_line_show(line);
    group->progress.drawn_ns = at_ns;
    group->shown_records = records;
    group->shown_bytes = bytes;
}

static int explain_end(const struct worker *worker, int how)
{
    if (WIFEXITED(how) && WEXITSTATUS(how) == EXIT_DONE)
        return EXIT_DONE;
    if (WIFEXITED(how) && worker->error.status != HR_OK)
        return run_fail(worker->run, &worker->error);
    return fail(EXIT_FAILED, "[%s]: rank %s ended abnormally%s%s", worker->run->name,
                format_number(worker->rank).text, WIFSIGNALED(how) ? ": " : "",
                WIFSIGNALED(how) ? strsignal(WTERMSIG(how)) : "");
}

/* The first failure is explained, and stops the other ranks. */
static int await_workers(struct group *group, int status)
{
    group->progress =
        group->launch->process == 0 ? progress_start("running") : (struct progress){0};
    for (bool any_runs = true; any_runs;) {
        sleep_ns(POLL_NS);
        any_runs = false;
        for (struct worker *at = group->workers; at < group->workers + group->worker_count; at++) {
            int how = 0;
            if (at->process && waitpid(at->process, &how, WNOHANG) != 0) {
                at->process = 0;
                status = status == EXIT_DONE ? explain_end(at, how) : status;
            }
            if (status != EXIT_DONE || interrupted())
                atomic_store_explicit(&at->live.must_stop, true, memory_order_relaxed);
            any_runs |= at->process != 0;
        }
        if (progress_is_due(&group->progress))
            show_status(group);
    }
    status_line_clear();
    return status;
}

static int collect(const struct group *group, json_t *results)
{
    for (size_t i = 0; i < group->worker_count; i++) {
        const struct worker *worker = &group->workers[i];
        json_t *result = json_loads(worker->result, 0, NULL);
        if (!result)
            return fail(EXIT_FAILED, "[%s]: a rank left no result", worker->run->name);
        json_t *earlier = json_array_get(results, (size_t)(worker->run - group->runs));
        if (earlier)
            result_merge(earlier, result);
        else
            json_array_append(results, result);
        json_decref(result);
    }
    return EXIT_DONE;
}

static int condition_caches(const struct group *group)
{
    struct hr_error error;
    for (size_t i = 0; i < group->run_count; i++)
        if (data_condition_cache(&group->runs[i], &error) != HR_OK)
            return run_fail(&group->runs[i], &error);
    return EXIT_DONE;
}

static int run_workers(struct group *group)
{
    if (pipe(group->gate) != 0)
        return fail(EXIT_FAILED, "cannot make a pipe: %s", strerror(errno));
    int status = condition_caches(group);
    if (status == EXIT_DONE)
        status = start_workers(group);
    if (status == EXIT_DONE)
        status = launch_meet(group->launch, NULL);
    (void)close(group->gate[0]);
    (void)close(group->gate[1]);
    return await_workers(group, status);
}

int group_run(const struct run *runs, size_t count, struct launch *launch, json_t **results)
{
    *results = NULL;
    struct group group = {.runs = runs, .run_count = count, .launch = launch};
    for (size_t i = 0; i < count; i++)
        group.worker_count += runs[i].ranks;
    size_t size = group.worker_count * sizeof *group.workers;
    group.workers =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (group.workers == MAP_FAILED)
        return fail_out_of_memory();
    *results = json_array();
    int status = run_workers(&group);
    if (status == EXIT_DONE)
        status = collect(&group, *results);
    (void)munmap(group.workers, size);
    if (status == EXIT_DONE)
        status = launch_meet(launch, results);
    if (status != EXIT_DONE) {
        json_decref(*results);
        *results = NULL;
    }
    return status;
}
