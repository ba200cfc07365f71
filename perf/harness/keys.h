/* The keys of a job: their names, and what their values mean. */
#ifndef HR_PERF_HARNESS_KEYS_H
#define HR_PERF_HARNESS_KEYS_H

#include "cli/command.h"

/* One key with its value, or with the values of its sweep. */
struct entry {
    const struct hr_option_info *key; /* Never one of fio's names, which are translated. */
    const char *spelling;             /* The name before that. */
    bool is_option;                   /* The pipeline's, not the harness's. */
    bool is_swept;
    const char **values;
    size_t value_count;
    const char *place; /* Such as "job.ini:12". */
    unsigned layer;    /* Each section is one, and so is the command line. */
};

/* The harness's own keys, parsed. One that has no default is 0 or NULL until it is set. */
struct job_keys {
    uint64_t runtime;
    bool time_based;
    uint64_t ramp_time;
    uint64_t loops;
    uint64_t numjobs;
    bool stonewall;
    bool invalidate;
    bool pre_read;
    const char *description;

    const char *generate;
    const char *directory;
    uint64_t records;
    uint64_t shards;
    uint64_t record_size;
    const char *compress;

    uint64_t compute_time;
    uint64_t accelerators;
    uint64_t accelerators_limit;
    double utilization;
};

#define ACCELERATORS_AUTO UINT64_MAX

/* Check a key and its value, which is NULL if the key stands alone. It borrows place. */
int entry_make(const char *place, const char *name, const char *value, struct entry *entry);

/* Its first value as reports show it, with no secret of a URL. */
const char *entry_shown(const struct entry *entry);

struct job_keys job_keys_default(void);

/* The value has passed entry_make(). */
void job_keys_set(struct job_keys *keys, const char *name, const char *value);

/* Seconds, or a number with a unit, as nanoseconds. */
bool read_time(const char *text, uint64_t *ns);

/* From 0 to 100, with or without the sign, as a fraction of 1. */
bool read_percent(const char *text, double *fraction);

/* A copy of the first size bytes, without the spaces around them. */
char *trimmed(const char *text, size_t size);

#endif
