#include "cli/feed.h"

#include <stdlib.h>

#include "cli/console.h"

/* A stalled read is named after this long, and again each time that the wait doubles. */
#define STALL_WARNING_NS (5 * NS_PER_SECOND)

static double argument_or(const struct arguments *arguments, const char *name, double otherwise)
{
    const char *text = argument_text(arguments, name);
    return text ? strtod(text, NULL) : otherwise;
}

int feed_open(struct feed *feed, const struct arguments *arguments)
{
    struct hr_options *options;
    int status = arguments_to_options(arguments, feed->presets, feed->only_shard, &options);
    if (status != EXIT_DONE)
        return status;
    feed->epochs = argument_or(arguments, "epochs", 1);
    feed->steps = argument_or(arguments, "steps", 0);
    struct progress indexing = progress_start("indexing");
    hr_options_set_progress(options, progress_of_index, &indexing);
    feed->status = hr_pipeline_open(options, &feed->pipeline, &feed->error);
    hr_options_destroy(options);
    status_line_clear();
    return EXIT_DONE;
}

struct hr_stats feed_stats(const struct feed *feed)
{
    struct hr_stats stats = {.size = sizeof stats};
    if (feed->pipeline)
        hr_pipeline_stats(feed->pipeline, &stats);
    return stats;
}

/* The bar follows whichever end is nearer: the last step, or the last byte of the last epoch. */
static void draw_progress(struct feed *feed)
{
    struct hr_stats stats = feed_stats(feed);
    double done = (double)stats.read_bytes;
    double total = (double)stats.shard_bytes * feed->epochs / (double)stats.world_size;
    if (feed->steps > 0 && (total == 0 || (double)stats.batches / feed->steps > done / total)) {
        done = (double)stats.batches;
        total = feed->steps;
    }
    progress_draw(&feed->progress, stats.records, done, total);
}

static void pass_on_skipped(struct feed *feed)
{
    struct hr_error skipped;
    while (hr_pipeline_take_skipped(feed->pipeline, &skipped)) {
        if (feed->on_skipped)
            feed->on_skipped(feed->context, &skipped);
        else
            say("skipped: %s", skipped.message);
    }
}

const struct hr_batch_info *feed_next(struct feed *feed)
{
    hr_batch_release(feed->batch);
    feed->batch = NULL;
    if (feed->status != HR_OK)
        return NULL;
    uint64_t warning_ns = STALL_WARNING_NS;
    uint64_t waited_ns = 0;
    do {
        if (waited_ns >= warning_ns && *feed->error.shard) {
            say("still waiting: %s", feed->error.message);
            warning_ns = 2 * waited_ns;
        }
        waited_ns += PROGRESS_INTERVAL_NS;
        if (progress_is_due(&feed->progress))
            draw_progress(feed);
        feed->status = interrupted() ? HR_CANCELLED
                                     : hr_pipeline_next(feed->pipeline, PROGRESS_INTERVAL_NS,
                                                        &feed->batch, &feed->error);
    } while (feed->status == HR_TIMEOUT);

    pass_on_skipped(feed);
    return hr_batch_info(feed->batch);
}

static struct hr_bytes bytes_of_row(const struct hr_column *column, uint64_t row)
{
    if (!column->ragged_rank)
        return ((const struct hr_bytes *)column->values.data)[row];
    const int64_t *offsets = column->offsets[0].data;
    size_t item_size = hr_type_size(column->type);
    return (struct hr_bytes){(const uint8_t *)column->values.data + offsets[row] * item_size,
                             (offsets[row + 1] - offsets[row]) * item_size};
}

const struct hr_bytes *feed_next_record(struct feed *feed)
{
    for (;;) {
        while (feed->row < feed->rows) {
            uint64_t row = feed->row++;
            feed->record = bytes_of_row(feed->column, row);
            if (!feed->valid || feed->valid[row])
                return &feed->record;
        }
        const struct hr_batch_info *info = feed_next(feed);
        if (!info)
            return NULL;
        const struct hr_column *valid = hr_batch_column(feed->batch, "__valid__");
        feed->valid = valid ? valid->values.data : NULL;
        feed->column = info->columns;
        feed->rows = info->rows;
        feed->row = 0;
    }
}

bool feed_has_failed(const struct feed *feed)
{
    return feed->status != HR_OK && feed->status != HR_END && feed->status != HR_CANCELLED;
}

int feed_exit_status(const struct feed *feed)
{
    return feed_has_failed(feed) ? fail_with(&feed->error) : EXIT_DONE;
}

void feed_close(struct feed *feed)
{
    status_line_clear();
    hr_batch_release(feed->batch);
    hr_pipeline_close(feed->pipeline);
    feed->batch = NULL;
    feed->pipeline = NULL;
}
