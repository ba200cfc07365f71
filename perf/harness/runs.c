#include "perf/harness/runs.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/state.h"
#include "cli/wording.h"
#include "perf/harness/keep.h"

enum { SWEEP_RUNS_MAX = 1000 };

static const char command_line[] = "the command line";

static int read_jobs(const struct arguments *arguments, struct jobs *jobs)
{
    int status = EXIT_DONE;
    for (size_t i = 0; status == EXIT_DONE && i < arguments->operand_count; i++)
        status = job_file_read(arguments->operands[i], jobs);
    if (arguments->operand_count == 0) {
        *jobs = (struct jobs){keep(sizeof *jobs->items), 1};
        *jobs->items = (struct job){.name = "job", .place = command_line};
    }
    for (size_t i = 0; status == EXIT_DONE && i < arguments->setting_count; i++) {
        const struct setting *setting = &arguments->settings[i];
        if (!setting->flag->group)
            continue;
        struct entry entry;
        status = entry_make(command_line, setting->flag->name, setting->value, &entry);
        entry.layer = UINT_MAX;
        for (size_t job = 0; status == EXIT_DONE && job < jobs->count; job++)
            job_add(&jobs->items[job], &entry);
    }
    return status;
}

static int choose_job(const struct jobs *jobs, const char *name, bool *chosen)
{
    struct guess guess = {.typed = name};
    const char *names = "";
    for (size_t i = 0; i < jobs->count; i++) {
        if (strcmp(jobs->items[i].name, name) == 0) {
            chosen[i] = true;
            return EXIT_DONE;
        }
        guess_consider(&guess, jobs->items[i].name);
        names = keep_text("%s [%s]", names, jobs->items[i].name);
    }
    if (guess.best)
        return fail(EXIT_USAGE, "there is no job [%s]; did you mean %s?", name, guess.best);
    return fail(EXIT_USAGE, "there is no job [%s], only%s", name, names);
}

/* Blame the line of a key, or that of the section if the key is not set. */
static int refuse(const struct run *run, const char *key, const char *complaint)
{
    const struct entry *entry = job_find(&run->job, key);
    return fail(EXIT_USAGE, "%s: [%s]: %s", entry ? entry->place : run->job.place, run->name,
                complaint);
}

static bool has_value(const struct run *run, const char *key, const char *value)
{
    const struct entry *entry = job_find(&run->job, key);
    return entry && strcasecmp(entry->values[0], value) == 0;
}

bool run_names_rank(const struct run *run)
{
    return (job_find(&run->job, "rank") && !has_value(run, "rank", "auto")) ||
           (job_find(&run->job, "world_size") && !has_value(run, "world_size", "auto"));
}

bool run_is_direct(const struct run *run)
{
    const struct entry *entry = job_find(&run->job, "direct");
    bool truth;
    return entry && read_truth(entry->values[0], &truth) && truth;
}

static int check_data(const struct run *run)
{
    const struct job_keys *keys = &run->keys;
    bool has_files = job_find(&run->job, "files") || job_find(&run->job, "source");
    if (has_files && keys->generate)
        return refuse(run, "generate", "set files or generate, not both");
    if (!has_files && !keys->generate)
        return refuse(run, "directory",
                      "there is nothing to read; set files to a folder or a pattern, or generate");
    if (keys->generate && keys->record_size && strcmp(keys->generate, "raw") != 0 &&
        strcmp(keys->generate, "blobs") != 0)
        return refuse(run, "record_size", "record_size is only for generate=raw or blobs");
    return EXIT_DONE;
}

static int check(const struct run *run)
{
    const struct job_keys *keys = &run->keys;
    if (keys->time_based && !keys->runtime)
        return refuse(run, "time_based", "time_based needs a runtime");
    bool has_steps = job_find(&run->job, "steps") && !has_value(run, "steps", "0");
    if (has_value(run, "epochs", "0") && !keys->runtime && !has_steps)
        return refuse(run, "epochs", "epochs=0 never ends without runtime or steps");
    if (keys->accelerators && !keys->compute_time)
        return refuse(run, "accelerators", "accelerators needs a compute_time");
    if (keys->accelerators && keys->numjobs > 1)
        return refuse(run, "numjobs", "each accelerator is a rank; leave out numjobs");
    if ((run->ranks > 1 || keys->accelerators == ACCELERATORS_AUTO) && run_names_rank(run))
        return refuse(run, "rank",
                      "numjobs and accelerators number the ranks; leave out rank and world_size");
    return check_data(run);
}

/* As in fio, a filename is looked for in the directory. */
static void place_filenames(struct run *run)
{
    for (size_t i = 0; job_find(&run->job, "directory") && i < run->job.entry_count; i++) {
        struct entry *entry = &run->job.entries[i];
        const char *name = entry->values[0];
        if (strcmp(entry->spelling, "filename") != 0 || *name == '/' || strstr(name, "://"))
            continue;
        entry->values = keep(sizeof *entry->values);
        entry->values[0] = keep_text("%s/%s", run->keys.directory, name);
    }
}

/* The last sweep varies fastest. */
static struct run point_of(const struct job *job, size_t point, size_t points)
{
    struct run run = {.name = job->name, .job = *job, .keys = job_keys_default()};
    run.job.entries = keep(job->entry_count * sizeof *job->entries);
    for (size_t i = 0; i < job->entry_count; i++) {
        struct entry entry = job->entries[i];
        points /= entry.value_count;
        entry.values += point / points % entry.value_count;
        entry.value_count = 1;
        run.job.entries[i] = entry;
        if (entry.is_swept)
            run.name = keep_text("%s %s=%s", run.name, entry.spelling, entry_shown(&entry));
        if (!entry.is_option)
            job_keys_set(&run.keys, entry.key->name, entry.values[0]);
    }
    place_filenames(&run);
    uint64_t accelerators = run.keys.accelerators;
    run.ranks = accelerators && accelerators != ACCELERATORS_AUTO ? accelerators : run.keys.numjobs;
    return run;
}

/* *wall is whether the next run must wait. It is carried past the jobs that were not chosen. */
static int add_runs(const struct job *job, bool is_chosen, bool *wall, struct runs *runs)
{
    size_t points = 1;
    for (size_t i = 0; i < job->entry_count && points <= SWEEP_RUNS_MAX; i++)
        points *= job->entries[i].value_count;
    if (points > SWEEP_RUNS_MAX)
        return fail(EXIT_USAGE, "%s: [%s]: the sweeps make more than %d runs", job->place,
                    job->name, SWEEP_RUNS_MAX);
    int status = EXIT_DONE;
    for (size_t point = 0; status == EXIT_DONE && point < points; point++) {
        struct run run = point_of(job, point, points);
        bool runs_alone = points > 1 || run.keys.accelerators == ACCELERATORS_AUTO;
        *wall |= job->starts_file || run.keys.stonewall || runs_alone;
        if (!is_chosen)
            continue;
        run.starts_group = *wall;
        *wall = runs_alone;
        status = check(&run);
        runs->items = keep_growing(runs->items, runs->count, sizeof *runs->items);
        runs->items[runs->count++] = run;
    }
    return status;
}

int runs_plan(const struct arguments *arguments, struct runs *runs)
{
    struct jobs jobs = {0};
    int status = read_jobs(arguments, &jobs);
    bool *chosen = keep(jobs.count * sizeof *chosen);
    for (size_t i = 0; status == EXIT_DONE && i < arguments->setting_count; i++)
        if (strcmp(arguments->settings[i].flag->name, "section") == 0)
            status = choose_job(&jobs, arguments->settings[i].value, chosen);
    bool takes_all = !argument_text(arguments, "section");
    bool wall = true;
    for (size_t i = 0; status == EXIT_DONE && i < jobs.count; i++)
        status = add_runs(&jobs.items[i], takes_all || chosen[i], &wall, runs);
    return status;
}

void runs_print(const struct runs *runs)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->items[i];
        printf("%s[%s]\n%s", i ? "\n" : "", run->name, i && run->starts_group ? "stonewall\n" : "");
        for (size_t at = 0; at < run->job.entry_count; at++) {
            const struct entry *entry = &run->job.entries[at];
            if (strcmp(entry->key->name, "stonewall") != 0)
                printf("%s=%s\n", entry->key->name, entry_shown(entry));
        }
    }
}

static enum hr_status set_option(struct hr_options *options, const struct entry *entry,
                                 struct hr_error *error)
{
    if (strcmp(entry->key->name, "resume") != 0)
        return hr_options_set(options, entry->key->name, entry->values[0], error);
    char *position;
    enum hr_status status = HR_IO;
    if (state_load(entry->values[0], &position) == EXIT_DONE)
        status = hr_options_set(options, "resume", position, error);
    else
        *error = (struct hr_error){.status = HR_IO, .message = "resume needs a saved position"};
    free(position);
    return status;
}

enum hr_status run_options(const struct run *run, uint64_t rank, uint64_t world_size,
                           struct hr_options **options, struct hr_error *error)
{
    *options = NULL;
    enum hr_status status = hr_options_create(options, error);
    for (size_t i = 0; status == HR_OK && i < run->job.entry_count; i++)
        if (run->job.entries[i].is_option)
            status = set_option(*options, &run->job.entries[i], error);
    if (status == HR_OK && run->generated)
        status = hr_options_set(*options, "files", run->generated, error);
    if (status != HR_OK || run_names_rank(run))
        return status;
    status = hr_options_set(*options, "rank", keep_text("%" PRIu64, rank), error);
    if (status == HR_OK)
        status = hr_options_set(*options, "world_size", keep_text("%" PRIu64, world_size), error);
    if (status == HR_OK && world_size > 1 && !job_find(&run->job, "remainder"))
        status = hr_options_set(*options, "remainder", "drop", error);
    return status;
}

int run_fail(const struct run *run, const struct hr_error *error)
{
    return fail(error->status == HR_INVALID ? EXIT_USAGE : EXIT_FAILED, "%s: [%s]: %s",
                run->job.place, run->name, error->message);
}
