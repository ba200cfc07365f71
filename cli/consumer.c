#include "cli/consumer.h"

#include <stdlib.h>

#include "cli/console.h"

/* A stalled read is named after this long, and again each time that the wait doubles. */
#define STALL_WARNING_NS (5 * NS_PER_SECOND)

static double argument_or(const struct arguments *arguments, const char *name, double otherwise)
{
    const char *text = argument_text(arguments, name);
    return text ? strtod(text, NULL) : otherwise;
}

int consumer_open(struct consumer *consumer, const struct arguments *arguments)
{
    struct hr_options *options;
    int status = arguments_to_options(arguments, consumer->presets, consumer->only_shard, &options);
    if (status != EXIT_DONE)
        return status;
    consumer->epochs = argument_or(arguments, "epochs", 1);
    consumer->steps = argument_or(arguments, "steps", 0);
    struct progress indexing = progress_start("indexing");
    hr_options_set_progress(options, progress_of_opening, &indexing);
    /* Only positions need it, and it may take a read of every shard. */
    bool has_position =
        argument_text(arguments, "resume") || argument_text(arguments, "save_state");
    consumer->status =
        has_position ? HR_OK : hr_options_set(options, "fingerprint", "false", &consumer->error);
    if (consumer->status == HR_OK)
        consumer->status = hr_pipeline_open(options, &consumer->pipeline, &consumer->error);
    hr_options_destroy(options);
    status_line_clear();
    return EXIT_DONE;
}

struct hr_stats consumer_stats(const struct consumer *consumer)
{
    struct hr_stats stats = {.size = sizeof stats};
    if (consumer->pipeline)
        hr_pipeline_stats(consumer->pipeline, &stats);
    return stats;
}

/* The bar follows whichever end is nearer: the last step, or the last byte of the last epoch. */
static void draw_progress(struct consumer *consumer)
{
    struct hr_stats stats = consumer_stats(consumer);
    double done = (double)stats.read_bytes;
    double total = (double)stats.shard_bytes * consumer->epochs / (double)stats.world_size;
    if (consumer->steps > 0 &&
        (total == 0 || (double)stats.batches / consumer->steps > done / total)) {
        done = (double)stats.batches;
        total = consumer->steps;
    }
    progress_draw(&consumer->progress, stats.records, done, total);
}

static void pass_on_reports(struct consumer *consumer)
{
    for (struct hr_error warning; hr_pipeline_take_warning(consumer->pipeline, &warning);)
        say("warning: %s", warning.message);
    struct hr_error skipped;
    while (hr_pipeline_take_skipped(consumer->pipeline, &skipped)) {
        if (consumer->on_skipped)
            consumer->on_skipped(consumer->context, &skipped);
        else
            say("skipped: %s", skipped.message);
    }
}

const struct hr_batch_info *consumer_next(struct consumer *consumer)
{
    hr_batch_release(consumer->batch);
    consumer->batch = NULL;
    if (consumer->status != HR_OK)
        return NULL;
    uint64_t warning_ns = STALL_WARNING_NS;
    uint64_t waited_ns = 0;
    do {
        if (waited_ns >= warning_ns && *consumer->error.shard) {
            say_stall(&consumer->error);
            warning_ns = 2 * waited_ns;
        }
        waited_ns += PROGRESS_INTERVAL_NS;
        if (progress_is_due(&consumer->progress))
            draw_progress(consumer);
        consumer->status = interrupted()
                               ? HR_CANCELLED
                               : hr_pipeline_next(consumer->pipeline, PROGRESS_INTERVAL_NS,
                                                  &consumer->batch, &consumer->error);
    } while (consumer->status == HR_TIMEOUT);

    pass_on_reports(consumer);
    return hr_batch_info(consumer->batch);
}

struct hr_bytes consumer_record(const struct consumer *consumer)
{
    const struct hr_column *column = hr_batch_info(consumer->batch)->columns;
    uint64_t row = consumer->row;
    if (!column->ragged_rank)
        return ((const struct hr_bytes *)column->values.data)[row];
    const int64_t *offsets = column->offsets[0].data;
    size_t item_size = hr_type_size(column->type);
    return (struct hr_bytes){(const uint8_t *)column->values.data + offsets[row] * item_size,
                             (offsets[row + 1] - offsets[row]) * item_size};
}

bool consumer_next_row(struct consumer *consumer)
{
    for (;;) {
        while (consumer->rows_taken < consumer->rows) {
            consumer->row = consumer->rows_taken++;
            if (!consumer->valid || consumer->valid[consumer->row])
                return true;
        }
        const struct hr_batch_info *info = consumer_next(consumer);
        if (!info)
            return false;
        const struct hr_column *valid = hr_batch_column(consumer->batch, "__valid__");
        consumer->valid = valid ? valid->values.data : NULL;
        consumer->rows = info->rows;
        consumer->rows_taken = 0;
    }
}

bool consumer_has_failed(const struct consumer *consumer)
{
    return consumer->status != HR_OK && consumer->status != HR_END &&
           consumer->status != HR_CANCELLED;
}

int consumer_exit_status(const struct consumer *consumer)
{
    return consumer_has_failed(consumer) ? fail_with(&consumer->error) : EXIT_DONE;
}

void consumer_close(struct consumer *consumer)
{
    status_line_clear();
    hr_batch_release(consumer->batch);
    hr_pipeline_close(consumer->pipeline);
    consumer->batch = NULL;
    consumer->pipeline = NULL;
}
