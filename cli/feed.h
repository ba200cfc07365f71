/* The consumer's side of a pipeline, with its progress bar, skipped records and interrupts. */
#ifndef HR_CLI_FEED_H
#define HR_CLI_FEED_H

#include "cli/arguments.h"
#include "cli/progress.h"

struct feed {
    /* Set any of these, and leave the rest zero, before feed_open(). */
    const char *const *presets; /* As arguments_to_options() takes them. */
    const char *only_shard;     /* Likewise. */
    struct progress progress;
    void (*on_skipped)(void *context, const struct hr_error *skipped); /* By default, say it. */
    void *context;

    struct hr_pipeline *pipeline;
    enum hr_status status; /* Why it stopped: HR_END, HR_CANCELLED or a failure. */
    struct hr_error error;
    struct hr_batch *batch;
    const struct hr_column *column; /* These five serve feed_next_record(). */
    struct hr_bytes record;
    const bool *valid;
    uint64_t rows;
    uint64_t row;
    double epochs; /* These two serve the progress bar; 0 is no end. */
    double steps;
};

/*
 * Returns an exit status, for the options alone. A pipeline that fails to open is a feed that
 * has stopped, as is one that fails later. Call feed_close() in every case.
 */
int feed_open(struct feed *feed, const struct arguments *arguments);

/* The next batch, borrowed until the next call; NULL once the feed has stopped. */
const struct hr_batch_info *feed_next(struct feed *feed);

/*
 * The same for the next row of the first column: a record, or the items of a ragged row. Filler
 * rows are left out.
 */
const struct hr_bytes *feed_next_record(struct feed *feed);

/* Whether it stopped for another reason than its end or an interrupt. */
bool feed_has_failed(const struct feed *feed);

/* Explain a failure, if there was one, and return the exit status. */
int feed_exit_status(const struct feed *feed);

struct hr_stats feed_stats(const struct feed *feed);

void feed_close(struct feed *feed);

#endif
