/* The lengths of a few records from all over a source, for sizes that must be chosen at its open.
 */
#include "engine/source/lengths.h"

#include "base/error.h"
#include "engine/source/measurer.h"
#include "engine/source/sample.h"
#include "engine/source/watch.h"

/* These all fix the order. */
#define SAMPLE_BYTES (4 * HR_MIB)
#define SAMPLE_SHARDS_MAX 16
/* A place with no length counts as at least so much, so that a shard full of them is soon left. */
#define BAD_PLACE_BYTES 256

struct sample {
    const struct hr_source *source;
    struct hr_measure *measures;
    uint32_t capacity;
    uint32_t count;
    uint64_t bytes_left;
};

/* Take the shard's equal part of what is left. The record that passes its bytes is kept. */
static enum hr_status sample_shard(struct sample *sample, struct hr_measurer *measurer,
                                   uint64_t shards_left, const _Atomic bool *stop,
                                   struct hr_error *error)
{
    uint64_t end = sample->count + (sample->capacity - sample->count) / shards_left;
    uint64_t part_bytes = sample->bytes_left / shards_left;
    const struct hr_source *source = sample->source;
    uint64_t bytes = 0;
    enum hr_status status = HR_OK;
    while (status == HR_OK && sample->count < end && bytes < part_bytes) {
        /* Relaxed: it guards no data. */
        if (atomic_load_explicit(stop, memory_order_relaxed))
            return hr_fail(error, HR_CANCELLED, "opening was cancelled");
        struct hr_measure *found = sample->measures + sample->count;
        uint32_t count;
        status = hr_measurer_next(measurer, found, end - sample->count, &count, error);
        for (uint32_t i = 0; i < count && bytes < part_bytes; i++) {
            /* Asking for other columns must not change the order, so a row counts as whole. */
            if (hr_source_has_columns(source))
                found[i].bytes =
                    (uint32_t)hr_min(source->first_record_bytes, HR_MEASURED_BYTES_MAX);
            bool is_good = found[i].length != HR_NO_LENGTH;
            bytes += is_good ? found[i].bytes : hr_max(found[i].bytes, BAD_PLACE_BYTES);
            if (is_good)
                sample->measures[sample->count++] = found[i];
        }
    }
    /* One long record must not take the later shards' parts. */
    sample->bytes_left -= hr_min(bytes, part_bytes);
    return status == HR_END ? HR_OK : status;
}

static enum hr_status sample_shards(struct sample *sample, struct hr_memory *memory,
                                    struct hr_io_counters *counters, const _Atomic bool *stop,
                                    struct hr_error *error)
{
    uint64_t total = sample->source->shards.count;
    uint64_t count = hr_min(hr_min(total, SAMPLE_SHARDS_MAX), sample->capacity);
    struct hr_measurer measurer;
    enum hr_status status =
        hr_measurer_open(&measurer, sample->source, NULL, memory, counters, error);
    for (uint64_t i = 0; status == HR_OK && i < count; i++) {
        /* The middle shard of each of count equal runs. */
        uint64_t shard = (2 * i + 1) * total / (2 * count);
        hr_measurer_start(&measurer, (struct hr_range){shard, 0, .count = HR_TO_THE_END});
        status = sample_shard(sample, &measurer, count - i, stop, error);
    }
    hr_measurer_close(&measurer);
    return status;
}

static enum hr_status take_sample(void *context, struct hr_io_counters *counters,
                                  const _Atomic bool *stop, struct hr_error *error)
{
    struct sample *sample = context;
    const struct hr_source *source = sample->source;
    struct hr_memory *own;
    enum hr_status status = hr_sampling_memory_create(source, &own, error);
    if (status == HR_OK)
        status = sample_shards(sample, own ? own : source->scan.memory, counters, stop, error);
    /* The advice on memory_limit goes by what the run's own budget has refused. */
    if (own && status == HR_LIMIT) {
        struct hr_memory_usage usage = hr_memory_usage(own);
        (void)hr_memory_could_hold(source->scan.memory,
                                   hr_max(usage.refused_bytes, usage.oversized_bytes));
    }
    hr_memory_close(own);
    return status;
}

enum hr_status hr_lengths_sample(const struct hr_source *source, struct hr_measure *measures,
                                 uint32_t capacity, uint32_t *count, struct hr_error *error)
{
    struct sample sample = {
        .source = source, .measures = measures, .capacity = capacity, .bytes_left = SAMPLE_BYTES};
    enum hr_status status = hr_watch_run(source->settings->reporter, source->shards.storage,
                                         take_sample, &sample, error);
    *count = status == HR_OK ? sample.count : 0;
    return status;
}
