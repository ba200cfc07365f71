/* Taking a pipeline's batches, with a progress bar, skipped records and interrupts. */
#ifndef HR_CLI_CONSUMER_H
#define HR_CLI_CONSUMER_H

#include "cli/arguments.h"
#include "cli/progress.h"

struct consumer {
    /* Set any of these, and leave the rest zero, before consumer_open(). */
    const char *const *presets; /* As arguments_to_options() takes them. */
    const char *only_shard;     /* Likewise. */
    struct progress progress;
    void (*on_skipped)(void *context, const struct hr_error *skipped); /* By default, say it. */
    void *context;

    struct hr_pipeline *pipeline;
    enum hr_status status; /* Why it stopped: HR_END, HR_CANCELLED or a failure. */
    struct hr_error error;
    struct hr_batch *batch;
    const bool *valid; /* These four serve consumer_next_row(). */
    uint64_t rows;
    uint64_t rows_taken;
    uint64_t row;
    double epochs; /* These two serve the progress bar; 0 is no end. */
    double steps;
};

/*
 * Returns an exit status, for the options alone. A pipeline that fails to open is a consumer that
 * has stopped, as is one that fails later. Call consumer_close() in every case.
 */
int consumer_open(struct consumer *consumer, const struct arguments *arguments);

/* The next batch, borrowed until the next call; NULL once the consumer has stopped. */
const struct hr_batch_info *consumer_next(struct consumer *consumer);

/* Move batch and row on to the next row that is no filler. False once the consumer has stopped. */
bool consumer_next_row(struct consumer *consumer);

/* That row's part of the first column: a record, or the items of a ragged row. */
struct hr_bytes consumer_record(const struct consumer *consumer);

/* Whether it stopped for another reason than its end or an interrupt. */
bool consumer_has_failed(const struct consumer *consumer);

/* Explain a failure, if there was one, and return the exit status. */
int consumer_exit_status(const struct consumer *consumer);

struct hr_stats consumer_stats(const struct consumer *consumer);

void consumer_close(struct consumer *consumer);

#endif
