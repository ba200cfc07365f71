/* The lengths of a few records from all over a source, for sizes that must be chosen at its open.
 */
#include "engine/source/lengths.h"

#include <stdlib.h>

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

/* The start of one shard. From a server, all are measured side by side, ahead of their turn. */
struct head {
    struct hr_measurer measurer; /* A copy, which owns only its scan. */
    struct hr_measure *measures;
    uint32_t capacity;
    uint32_t count;
    uint32_t taken;
    uint64_t bytes;
    enum hr_status status; /* What follows its measures. */
    struct hr_error error;
};

/* Asking for other columns must not change the order, so a row counts as whole. */
static uint64_t weigh(const struct hr_source *source, struct hr_measure *measure)
{
    if (hr_source_has_columns(source))
        measure->bytes = (uint32_t)hr_min(source->first_record_bytes, HR_MEASURED_BYTES_MAX);
    return measure->length != HR_NO_LENGTH ? measure->bytes
                                           : hr_max(measure->bytes, BAD_PLACE_BYTES);
}

/* Measure until it has so many bytes, or must wait for a read. True in that case. */
static bool advance(struct head *head, uint64_t bytes)
{
    while (head->status == HR_OK && head->count < head->capacity && head->bytes < bytes) {
        uint32_t count;
        head->status = hr_measurer_next(&head->measurer, head->measures + head->count,
                                        head->capacity - head->count, &count, &head->error);
        if (head->measurer.is_waiting)
            return true;
        for (uint32_t i = 0; head->status == HR_OK && i < count; i++)
            head->bytes += weigh(head->measurer.source, &head->measures[head->count++]);
    }
    return false;
}

/* No shard's part is smaller than an equal one, so nothing is read that its turn would not read. */
static void measure_ahead(struct head *heads, uint64_t count, const _Atomic bool *stop)
{
    for (uint64_t i = 0; i < count; i++)
        heads[i].measurer.shard.never_sleeps = true;
    /* Relaxed: it guards no data. */
    for (bool waits = true; waits && !atomic_load_explicit(stop, memory_order_relaxed);) {
        waits = false;
        for (uint64_t i = 0; i < count; i++)
            waits |= advance(&heads[i], SAMPLE_BYTES / count);
        if (waits)
            hr_reader_wait(heads->measurer.shard.storage);
    }
    for (uint64_t i = 0; i < count; i++)
        heads[i].measurer.shard.never_sleeps = false;
}

static enum hr_status next_measures(struct head *head, struct hr_measure *measures,
                                    uint64_t capacity, uint32_t *count, struct hr_error *error)
{
    *count = (uint32_t)hr_min(head->count - head->taken, capacity);
    if (*count) {
        memcpy(measures, head->measures + head->taken, *count * sizeof *measures);
        head->taken += *count;
        return HR_OK;
    }
    if (head->status == HR_OK)
        return hr_measurer_next(&head->measurer, measures, capacity, count, error);
    return head->status == HR_END ? HR_END : hr_error_copy(error, &head->error);
}

/* Take the shard's equal part of what is left. The record that passes its bytes is kept. */
static enum hr_status sample_shard(struct sample *sample, struct head *head, uint64_t shards_left,
                                   const _Atomic bool *stop, struct hr_error *error)
{
    uint64_t end = sample->count + (sample->capacity - sample->count) / shards_left;
    uint64_t part_bytes = sample->bytes_left / shards_left;
    uint64_t bytes = 0;
    enum hr_status status = HR_OK;
    while (status == HR_OK && sample->count < end && bytes < part_bytes) {
        /* Relaxed: it guards no data. */
        if (atomic_load_explicit(stop, memory_order_relaxed))
            return hr_fail(error, HR_CANCELLED, "opening was cancelled");
        struct hr_measure *found = sample->measures + sample->count;
        uint32_t count;
        status = next_measures(head, found, end - sample->count, &count, error);
        for (uint32_t i = 0; i < count && bytes < part_bytes; i++) {
            bytes += weigh(sample->source, &found[i]);
            if (found[i].length != HR_NO_LENGTH)
                sample->measures[sample->count++] = found[i];
        }
    }
    /* One long record must not take the later shards' parts. */
    sample->bytes_left -= hr_min(bytes, part_bytes);
    return status == HR_END ? HR_OK : status;
}

/* ahead has room for as many measures as the sample. With NULL, one shard is read at a time. */
static enum hr_status sample_heads(struct sample *sample, const struct hr_measurer *measurer,
                                   struct hr_measure *ahead, const _Atomic bool *stop,
                                   struct hr_error *error)
{
    uint64_t total = sample->source->shards.count;
    uint32_t count = (uint32_t)hr_min(hr_min(total, SAMPLE_SHARDS_MAX), sample->capacity);
    struct head *heads = calloc(SAMPLE_SHARDS_MAX, sizeof *heads);
    if (!heads)
        return hr_fail_no_memory(error);
    for (uint64_t i = 0; i < count; i++) {
        heads[i].measurer = *measurer;
        heads[i].capacity = sample->capacity / count;
        heads[i].measures = ahead ? ahead + i * heads[i].capacity : NULL;
        /* The middle shard of each of count equal runs. */
        uint64_t shard = (2 * i + 1) * total / count / 2;
        hr_measurer_start(&heads[i].measurer, (struct hr_range){shard, 0, .count = HR_TO_THE_END});
    }
    if (ahead)
        measure_ahead(heads, count, stop);
    sample->count = 0;
    sample->bytes_left = SAMPLE_BYTES;
    enum hr_status status = HR_OK;
    for (uint64_t i = 0; i < count; i++) {
        if (status == HR_OK)
            status = sample_shard(sample, &heads[i], count - i, stop, error);
        hr_measurer_stop(&heads[i].measurer);
    }
    free(heads);
    return status;
}

static enum hr_status sample_shards(struct sample *sample, struct hr_memory *memory,
                                    struct hr_io_counters *counters, const _Atomic bool *stop,
                                    struct hr_error *error)
{
    const struct hr_source *source = sample->source;
    bool is_remote = source->shards.storage->has_latency;
    bool has_room =
        hr_memory_usage(memory).limit_bytes / 2 / SAMPLE_SHARDS_MAX >= source->lane_bytes;
    struct hr_measure *ahead =
        is_remote && has_room ? calloc(sample->capacity, sizeof *ahead) : NULL;
    struct hr_measurer measurer;
    enum hr_status status = hr_measurer_open(&measurer, source, NULL, memory, counters, error);
    /* The stored outlines spare a request for each footer. */
    if (is_remote && hr_source_is_table(source) && source->shard_starts)
        measurer.shard.config.index = &source->index;
    if (status == HR_OK)
        status = sample_heads(sample, &measurer, ahead, stop, error);
    if (status == HR_LIMIT && ahead)
        status = sample_heads(sample, &measurer, NULL, stop, error);
    hr_measurer_close(&measurer);
    free(ahead);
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
    struct sample sample = {.source = source, .measures = measures, .capacity = capacity};
    enum hr_status status = hr_watch_run(source->settings->reporter, source->shards.storage,
                                         take_sample, &sample, error);
    *count = status == HR_OK ? sample.count : 0;
    return status;
}
