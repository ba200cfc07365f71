#include "engine/stall.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

/* How long a stall lasts before it is reported: another consumer may be about to release. */
#define HELD_BATCHES_PATIENCE_NS (500 * HR_MILLISECOND_NS)

/* A record's framing, its reference and its place in the order. */
#define ROW_OVERHEAD_BYTES 64

uint64_t hr_estimate_need_bytes(const struct hr_sources *sources, const struct hr_layout *layout)
{
    uint64_t grouped = hr_layout_cursors(layout) ? hr_sources_group_window(sources) : 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < sources->count; i++) {
        const struct hr_source *source = &sources->items[i];
        uint64_t rows = 2 * (source->plan.window_records + grouped / sources->count) +
                        hr_layout_split_rows(layout);
        uint64_t row_bytes = source->record_bytes + source->record_bytes / 4 + ROW_OVERHEAD_BYTES;
        bytes = hr_add_saturating(bytes, hr_multiply_saturating(rows, row_bytes));
        bytes = hr_add_saturating(bytes, source->plan.lanes *
                                             (source->lane_bytes + 2 * source->scan.chunk_bytes));
    }
    return hr_multiply_saturating(hr_layout_rank_splits(layout), bytes);
}

static bool is_stalled(const struct hr_pipeline *pipeline)
{
    return atomic_load(&pipeline->stalled_at) ==
           (uint64_t)hr_event_read(hr_workers_event(pipeline)) + 1;
}

static enum hr_status explain(const struct hr_pipeline *pipeline, uint32_t held,
                              struct hr_error *error)
{
    struct hr_memory_usage usage = hr_memory_usage(pipeline->estate->memory);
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
    uint64_t enough = hr_add_saturating(
        hr_max(usage.used_bytes, hr_estimate_need_bytes(&pipeline->sources, &pipeline->layout)),
        usage.refused_bytes);
    hr_error_append(error, "; raise it to about %s, or lower shuffle_buffer or batch_size",
                    hr_format_size(hr_multiply_saturating(2, enough)).text);
    return HR_LIMIT;
}

enum hr_status hr_check_stall(const struct hr_pipeline *pipeline, uint64_t *wake_ns,
                              struct hr_error *error)
{
    /* In a stall the only batches alive are the user's. A release ends the stall before it
     * lowers this count, so the count is loaded first. */
    uint32_t held = atomic_load(&pipeline->estate->references) - 1;
    if (!is_stalled(pipeline))
        return HR_OK;
    uint64_t report_ns =
        atomic_load(&pipeline->stalled_since_ns) + (held ? HELD_BATCHES_PATIENCE_NS : 0);
    *wake_ns = hr_min(*wake_ns, report_ns);
    return hr_now_ns() < report_ns ? HR_OK : explain(pipeline, held, error);
}
