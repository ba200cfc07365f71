/* Job files: their sections, and the entries that each job ends up with. */
#ifndef HR_PERF_HARNESS_JOB_FILE_H
#define HR_PERF_HARNESS_JOB_FILE_H

#include "perf/harness/keys.h"

struct job {
    const char *name;
    const char *place; /* Of its section. */
    bool starts_file;
    struct entry *entries;
    size_t entry_count;
};

struct jobs {
    struct job *items;
    size_t count;
};

/* Add the file's jobs, each with the [global] entries above it. "-" is standard input. */
int job_file_read(const char *path, struct jobs *jobs);

/* An entry displaces those of its key, except that a repeatable key adds up within a layer. */
void job_add(struct job *job, const struct entry *entry);

/* The last entry of that key; NULL if there is none. */
const struct entry *job_find(const struct job *job, const char *key);

#endif
