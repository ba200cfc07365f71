/* One job for each way that records can take: every format, codec, order and grouping. */
#ifndef HR_TESTS_JOBS_H
#define HR_TESTS_JOBS_H

#include "tests/support/runs.h"

enum { JOB_SHARDS = 3 };

/* Options for run_pipeline(). Each job's shards are data/FOLDER/part-NNN. */
extern const char *const jobs[];

/* A job is left out of a build that lacks a library which it needs. */
extern const int job_count;

/* The last jobs read data/tree, which has a file for each record and part-NNN as its classes. */
extern const int first_tree_job;

/*
 * Write the shards that a job reads, unless they are there. Parquet and Arrow are copied from
 * tests/faults/samples, and have 60 records a shard whatever sizes are asked for.
 */
void make_job_data(const char *job, size_t shard_records, size_t record_bytes);

/* Remove a folder of files, if it exists. */
void remove_folder(const char *folder);

/* Whether the run's batches are the reference's, from its batch at first on. */
bool follows(const struct run *run, const struct run *reference, size_t first);

/* How many seeds to try: usual, unless $HEADRACE_TEST_SEEDS says otherwise. */
uint64_t seed_count(uint64_t usual);

#endif
