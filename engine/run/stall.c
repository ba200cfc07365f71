#include "engine/run/stall.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "engine/run/advice.h"
#include "engine/run/recovery.h"
#include "engine/source/watch.h"

/* How long a stall lasts before it is reported: another consumer may be about to release. */
#define HELD_BATCHES_PATIENCE_NS (500 * HR_MILLISECOND_NS)

#define SLOW_READ_NS HR_SECOND_NS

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
    if (held > 0 && usage.refused_bytes <= usage.limit_bytes)
        hr_error_append(error,
                        "; the batches that you hold (%" PRIu32
                        ") count against it, so release some or raise the limit",
                        held);
    else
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
