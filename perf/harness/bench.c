#include "perf/harness/bench.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/state.h"
#include "perf/harness/data.h"
#include "perf/harness/facts.h"
#include "perf/harness/keep.h"
#include "perf/harness/page.h"
#include "perf/harness/rank.h"
#include "perf/harness/report.h"
#include "perf/harness/search.h"

struct bench {
    const struct arguments *arguments;
    double tolerance;
    uint64_t meet_timeout_ns;
    struct runs runs;
    struct launch launch;
    json_t *earlier;
    json_t *report;
};

static bool reports(const struct bench *bench)
{
    return !bench->launch.room || bench->launch.process == 0;
}

/* ---- Before anything runs ---- */

static bool is_same_file(const char *path, const struct stat *other)
{
    struct stat facts;
    return stat(path, &facts) == 0 && facts.st_dev == other->st_dev &&
           facts.st_ino == other->st_ino;
}

/* Whether the start of the file has the mark, or it is where a standard stream goes anyway. */
static bool may_replace(const char *path, const struct stat *facts, const char *mark)
{
    if (!S_ISREG(facts->st_mode) || facts->st_size == 0 || is_same_file("/dev/stdout", facts) ||
        is_same_file("/dev/stderr", facts))
        return true;
    char start[1024];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (file)
        (void)fclose(file);
    return memmem(start, size, mark, strlen(mark));
}

static int check_output(const struct arguments *arguments, const char *flag, const char *mark)
{
    const char *path = argument_text(arguments, flag);
    if (!path)
        return EXIT_DONE;
    struct stat facts;
    bool exists = stat(path, &facts) == 0;
    for (size_t i = 0; exists && i < arguments->operand_count; i++)
        if (is_same_file(arguments->operands[i], &facts))
            return fail(EXIT_USAGE, "--%s would replace the input %s", flag, path);
    if (exists && !may_replace(path, &facts, mark))
        return fail(EXIT_USAGE,
                    "--%s would replace %s, which is no earlier report of that kind; choose "
                    "another name, or remove it",
                    flag, path);
    errno = EISDIR;
    if (exists ? !S_ISDIR(facts.st_mode) && access(path, W_OK) == 0
               : access(dirname(keep_text("%s", path)), W_OK) == 0)
        return EXIT_DONE;
    return fail(EXIT_FAILED, "cannot write %s: %s", path, strerror(errno));
}

static int read_flags(struct bench *bench)
{
    const struct arguments *arguments = bench->arguments;
    const char *tolerance = argument_text(arguments, "tolerance");
    if (!read_percent(tolerance, &bench->tolerance))
        return fail(EXIT_USAGE, "--tolerance is a percentage from 0 to 100, not '%s'", tolerance);
    const char *timeout = argument_text(arguments, "meet_timeout");
    if (!read_time(timeout, &bench->meet_timeout_ns))
        return fail(EXIT_USAGE, "--meet-timeout is a time such as 30s or 5m, not '%s'", timeout);
    int status = check_output(arguments, "save", REPORT_FORMAT);
    if (status == EXIT_DONE)
        status = check_output(arguments, "html", PAGE_TITLE);
    const char *earlier_path = argument_text(arguments, "compare");
    return status == EXIT_DONE && earlier_path ? report_load(earlier_path, &bench->earlier)
                                               : status;
}

static int prepare_runs(struct bench *bench)
{
    const struct launch *launch = &bench->launch;
    int status = EXIT_DONE;
    for (size_t i = 0; status == EXIT_DONE && i < bench->runs.count; i++) {
        struct run *run = &bench->runs.items[i];
        status = data_generate(run);
        if (status == EXIT_DONE)
            status = rank_rehearse(run, launch->process * run->ranks,
                                   launch->process_count * run->ranks);
        if (status == EXIT_DONE)
            status = data_locate(run);
    }
    return status;
}

/* Rank 0 goes first, so that shared data and indexes are made once, and faults are told once. */
static int prepare(struct bench *bench)
{
    struct launch *launch = &bench->launch;
    const char *folder = argument_text(bench->arguments, "meet");
    int status = launch_find(launch);
    if (status == EXIT_DONE && strcmp(folder, "none") != 0)
        status = launch_join(launch, folder, bench->meet_timeout_ns);
    if (status == EXIT_DONE && launch->process == 0)
        status = prepare_runs(bench);
    if (status == EXIT_DONE)
        status = launch_meet(launch, NULL);
    if (status == EXIT_DONE && launch->process > 0)
        status = prepare_runs(bench);
    /* No rank may touch the page cache once another has set it up. */
    return status == EXIT_DONE ? launch_meet(launch, NULL) : status;
}

/* ---- Running and reporting ---- */

static void show(const struct bench *bench, const json_t *results)
{
    for (size_t i = 0; reports(bench) && i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (!argument_is_true(bench->arguments, "json"))
            facts_print(result);
        const json_t *warnings = json_object_get(result, "warnings");
        for (size_t at = 0; at < json_array_size(warnings); at++)
            if (json_is_string(json_array_get(warnings, at)))
                say("warning: [%s]: %s", text_in(result, "name"),
                    json_string_value(json_array_get(warnings, at)));
    }
}

static int run_groups(struct bench *bench)
{
    const struct run *run = bench->runs.items;
    const struct run *end = run + bench->runs.count;
    int status = EXIT_DONE;
    while (run < end && status == EXIT_DONE && !interrupted()) {
        size_t count = 1;
        while (run + count < end && !run[count].starts_group)
            count++;
        json_t *results;
        status = run->keys.accelerators == ACCELERATORS_AUTO
                     ? search_run(run, &bench->launch, &results)
                     : group_run(run, count, &bench->launch, &results);
        show(bench, results);
        json_array_extend(report_results(bench->report), results);
        json_decref(results);
        run += count;
    }
    return status;
}

static int run_jobs(struct bench *bench)
{
    catch_interrupts();
    /* If it were ignored, as a parent may leave it, ranks could not be waited for. */
    (void)signal(SIGCHLD, SIG_DFL);
    int status = prepare(bench);
    if (status == EXIT_DONE) {
        bench->report = report_start();
        status = run_groups(bench);
        json_object_set(bench->report, "complete",
                        json_boolean(status == EXIT_DONE && !interrupted()));
    }
    launch_leave(&bench->launch, status != EXIT_DONE || interrupted());
    return status;
}

/* Takes the text. */
static int save(const char *path, char *text)
{
    int status = save_line(path, text)
                     ? EXIT_DONE
                     : fail(EXIT_FAILED, "cannot write %s: %s", path, strerror(errno));
    free(text);
    return status;
}

/* Whatever has finished is reported, even after a failure. */
static int publish(const struct bench *bench, int status)
{
    const struct arguments *arguments = bench->arguments;
    json_t *report = bench->report;
    if (!reports(bench) || json_array_size(report_results(report)) == 0)
        return status;
    if (bench->earlier && status == EXIT_DONE && !interrupted())
        status = report_compare(report, bench->earlier, argument_text(arguments, "compare"),
                                bench->tolerance);
    if (argument_is_true(arguments, "json")) {
        (void)json_dumpf(report, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
    } else {
        facts_print_table(report_results(report));
    }
    if (interrupted())
        say("interrupted; the report ends where the runs did");
    const char *json_path = argument_text(arguments, "save");
    if (json_path &&
        save(json_path, json_dumps(report, JSON_COMPACT | JSON_ENSURE_ASCII)) != EXIT_DONE)
        status = EXIT_FAILED;
    const char *page_path = argument_text(arguments, "html");
    if (page_path && save(page_path, page_make(report)) != EXIT_DONE)
        status = EXIT_FAILED;
    return status;
}

static int merge_or_run(struct bench *bench)
{
    const struct arguments *arguments = bench->arguments;
    if (argument_is_true(arguments, "merge")) {
        int status =
            report_merge_files(arguments->operands, arguments->operand_count, &bench->report);
        if (status != EXIT_DONE)
            return status;
        show(bench, report_results(bench->report));
        return publish(bench, status);
    }
    int status = runs_plan(arguments, &bench->runs);
    if (status != EXIT_DONE)
        return status;
    if (!argument_is_true(arguments, "parse_only"))
        return publish(bench, run_jobs(bench));
    runs_print(&bench->runs);
    return EXIT_DONE;
}

int bench_main(const struct arguments *arguments)
{
    json_set_alloc_funcs(allocate_or_exit, free);
    struct bench bench = {.arguments = arguments};
    int status = read_flags(&bench);
    if (status == EXIT_DONE)
        status = merge_or_run(&bench);
    for (size_t i = 0; i < bench.runs.count; i++)
        json_decref(bench.runs.items[i].mounts);
    json_decref(bench.earlier);
    json_decref(bench.report);
    return status;
}
