#include "engine/run/stall.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "engine/run/recovery.h"
#include "engine/source/watch.h"

/* How long a stall lasts before it is reported: another consumer may be about to release. */
#define HELD_BATCHES_PATIENCE_NS (500 * HR_MILLISECOND_NS)

/* A record's framing, its reference and its place in the order. */
#define ROW_OVERHEAD_BYTES 64

/* A stored byte can become an int64. */
#define WIDENING_MAX 8

#define SLOW_READ_NS HR_SECOND_NS

/* What a split holds of a source at its fullest: two windows, a step and the lanes' buffers. */
static uint64_t source_need_bytes(const struct hr_source *source, uint64_t rows_beside)
{
    /* Without a plan, which waits for the index, the options give the most that it could be. */
    const struct hr_options *options = source->options;
    const struct hr_plan *plan = &source->plan;
    uint64_t window = plan->window_records;
    if (!plan->strands && options->shuffle != HR_SHUFFLE_NONE &&
        options->shuffle != HR_SHUFFLE_FULL)
        window = hr_buffer_records(options->shuffle_buffer, source->first_record_bytes);
    uint64_t lanes = hr_max(hr_source_lanes(source), 1);
    if (!plan->strands && (options->shuffle == HR_SHUFFLE_STREAM || source->unseekable))
        lanes = hr_min(source->shards.count, options->file_parallelism);
    if (source->shard_starts)
        window = hr_min(window, source->shard_starts[source->shards.count]);
    uint64_t row_bytes = source->record_bytes + source->record_bytes / 4 + ROW_OVERHEAD_BYTES;
    return hr_add_saturating(hr_multiply_saturating(2 * window + rows_beside, row_bytes),
                             lanes * (source->lane_bytes + 2 * source->scan.chunk_bytes));
}

static uint64_t batch_bytes(const struct hr_pipeline *pipeline, uint64_t record_bytes)
{
    size_t count;
    const struct hr_column *columns = hr_schema_columns(pipeline->shared->schema, &count);
    uint64_t row_bytes = 0;
    for (const struct hr_column *column = columns; column < columns + count; column++) {
        uint64_t bytes = hr_type_size(column->values.type);
        bool varies = column->ragged_rank > 0;
        for (uint32_t axis = 1; axis < column->values.rank; axis++) {
            varies |= column->values.shape[axis] < 0;
            bytes = hr_multiply_saturating(bytes, (uint64_t)llabs(column->values.shape[axis]));
        }
        if (varies)
            bytes = hr_max(bytes, record_bytes * hr_min(bytes, WIDENING_MAX));
        row_bytes = hr_add_saturating(row_bytes, bytes);
    }
    return hr_multiply_saturating(row_bytes, pipeline->layout.batch_size);
}

void hr_advise_limit(const struct hr_pipeline *pipeline, struct hr_error *error)
{
    const struct hr_sources *sources = &pipeline->sources;
    const struct hr_layout *layout = &pipeline->layout;
    uint64_t grouped = hr_layout_cursors(layout) ? hr_sources_group_window(sources) : 0;
    uint64_t rows_beside = 2 * grouped / sources->count + hr_layout_split_rows(layout);
    uint64_t split_bytes = 0;
    uint64_t record_bytes = 0;
    for (const struct hr_source *source = sources->items;
         source < sources->items + sources->count && source->record_bytes; source++) {
        split_bytes = hr_add_saturating(split_bytes, source_need_bytes(source, rows_beside));
        record_bytes = hr_max(record_bytes, source->record_bytes);
    }
    struct hr_memory_usage usage = hr_memory_usage(pipeline->shared->memory);
    uint64_t records = hr_multiply_saturating(hr_layout_rank_splits(layout), split_bytes);
    uint64_t batch = hr_max(batch_bytes(pipeline, record_bytes),
                            hr_max(usage.refused_bytes, usage.oversized_bytes));
    /* Twice, because work ahead of need gets half. */
    uint64_t enough =
        hr_multiply_saturating(2, hr_add_saturating(hr_max(usage.used_bytes, records), batch));
    hr_error_append(error, "; a memory_limit of %s would do", hr_format_size(enough).text);
}

enum hr_status hr_explain_timeout(const struct hr_pipeline *pipeline, struct hr_error *error)
{
    struct hr_slow_read slowest = {.waited_ns = SLOW_READ_NS};
    for (size_t i = 0; i < pipeline->worker_count; i++)
        hr_slow_read_consider(&slowest, &pipeline->workers[i].io);
    return slowest.shard ? hr_slow_read_explain(slowest, error)
                         : hr_fail(error, HR_TIMEOUT, "no batch was ready in time");
}

static enum hr_status explain(const struct hr_pipeline *pipeline, uint32_t held,
                              struct hr_error *error)
{
    struct hr_memory_usage usage = hr_memory_usage(pipeline->shared->memory);
    if (usage.refused_bytes == 0)
        return hr_fail_no_memory(error);
    hr_error_set(error, HR_LIMIT,
                 "memory_limit is %s, and the next batch needs %s beyond the %s in use",
                 hr_format_size(usage.limit_bytes).text, hr_format_size(usage.refused_bytes).text,
                 hr_format_size(usage.used_bytes).text);
    if (held > 0 && usage.refused_bytes <= usage.limit_bytes) {
        hr_error_append(error,
                        "; the batches that you hold (%" PRIu32
                        ") count against it, so release some or raise the limit",
                        held);
        return HR_LIMIT;
    }
    hr_error_append(error, "; raise it, or lower shuffle_buffer or batch_size");
    hr_advise_limit(pipeline, error);
    return HR_LIMIT;
}

enum hr_status hr_check_stall(const struct hr_pipeline *pipeline, uint64_t *wake_ns,
                              struct hr_error *error)
{
    /* In a stall the only batches alive are the user's. A release ends the stall before it
     * lowers this count, so the count is loaded first. */
    uint32_t held = atomic_load(&pipeline->shared->references) - 1;
    uint64_t since_ns;
    if (!hr_recovery_is_stalled(pipeline, &since_ns))
        return HR_OK;
    uint64_t report_ns = since_ns + (held ? HELD_BATCHES_PATIENCE_NS : 0);
    *wake_ns = hr_min(*wake_ns, report_ns);
    return hr_now_ns() < report_ns ? HR_OK : explain(pipeline, held, error);
}
