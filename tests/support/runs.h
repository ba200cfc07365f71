/* Datasets whose records carry their own numbers, and whole runs of a pipeline over them. */
#ifndef HR_TESTS_RUNS_H
#define HR_TESTS_RUNS_H

#include "base/error.h"
#include "tests/support/suite.h"

/* Reads every column of the datasets made here. */
#define ALL_FEATURES "feature=id:int64 feature=values:int32[-1] feature=text:bytes"

#define FILLER_ID (-1)

/*
 * Write FOLDER/part-NNN with so many records each. Record n, counted over all shards, has id n,
 * up to 20 values and text_bytes of text. Returns the total.
 */
size_t make_shards(const char *folder, const size_t *counts, size_t shard_count,
                   const char *compression, size_t text_bytes);

enum { VALUES_MAX = 20 };

/* Give the values of the record with that id, and return how many it has. */
size_t record_values(int64_t id, int64_t values[VALUES_MAX]);

size_t make_even_shards(const char *folder, size_t shard_count, size_t count,
                        const char *compression, size_t text_bytes);

/* The offset of a record in an uncompressed shard. */
uint64_t record_offset(const char *path, size_t record);

void flip_bit(const char *path, uint64_t offset);

/* Set NAME=VALUE, which is cut in place. The word "map" sets one that drops and doubles records. */
enum hr_status set_option_word(struct hr_options *options, char *word);

/* Options from "name=value name=value ...". */
HR_PRINTF(1, 2) struct hr_options *make_options(const char *format, ...);
HR_PRINTF(1, 2) struct hr_pipeline *open_pipeline(const char *format, ...);

struct seen_batch {
    size_t first_row;
    size_t rows;
    uint64_t epoch;
    uint64_t step;
    uint64_t digest; /* Of every shape and item. */
};

struct run {
    enum hr_status status; /* What ended it; the message is in error. */
    int64_t *ids;
    size_t rows;
    struct seen_batch *batches;
    size_t batch_count;
    struct hr_stats stats;
};

void note_batch(struct run *run, const struct hr_batch *batch);

/* Take every batch, and leave the pipeline open. */
struct run drain(struct hr_pipeline *pipeline);

/* Open, drain and close. A failure to open is the run's status. */
HR_PRINTF(1, 2) struct run run_pipeline(const char *format, ...);

/* The same, and destroy the options. */
struct run run_options(struct hr_options *options);

void free_run(struct run *run);

void assert_same_batches(const struct run *run, const struct run *expected);

/* No id twice among these rows, all are below total, and fillers aside there are that many. */
void assert_distinct(const int64_t *ids, size_t rows, size_t total, size_t expected);

#endif
