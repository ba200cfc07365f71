/* From the command line and the job files to the runs that they ask for. */
#ifndef HR_PERF_HARNESS_RUNS_H
#define HR_PERF_HARNESS_RUNS_H

#include "cli/arguments.h"
#include "perf/harness/job_file.h"

/* A job, or one point of its sweep: each of its entries has one value. */
struct run {
    const char *name; /* Such as "read threads=2". */
    struct job job;
    struct job_keys keys;
    bool starts_group;     /* It waits for the runs before it. The others of a group run with it. */
    uint64_t ranks;        /* That this process starts. */
    const char *generated; /* The folder of its generated data, once that is there. */
    struct json_t *mounts; /* Where its shards lie, once they have been found. See mounts.h. */
};

struct runs {
    struct run *items;
    size_t count;
};

/* Read and check everything that can be checked without touching the data. */
int runs_plan(const struct arguments *arguments, struct runs *runs);

/* Print the runs as a job file with no [global] and no sweeps. */
void runs_print(const struct runs *runs);

/* Whether the job gives rank or world_size as a number, so that the harness must not. */
bool run_names_rank(const struct run *run);

bool run_is_direct(const struct run *run);

/* The pipeline's options for one of world_size ranks. On failure, destroy them all the same. */
enum hr_status run_options(const struct run *run, uint64_t rank, uint64_t world_size,
                           struct hr_options **options, struct hr_error *error);

/* Explain an error with the run's place and name. */
int run_fail(const struct run *run, const struct hr_error *error);

#endif
