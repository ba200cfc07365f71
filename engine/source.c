#include "engine/source.h"

#include "base/error.h"
#include "base/numbers.h"

/* The sample turns a shuffle_buffer in bytes into records, so these three fix the order. */
#define SAMPLE_RECORDS_MAX 256
#define SAMPLE_BYTES_MAX HR_MIB
#define SAMPLE_SHARDS_MAX 16

/* Where the order leaves it open, a parcel is worth about this much. */
#define PARCEL_BYTES HR_MIB
#define CHUNK_BYTES_MIN (128 * HR_KIB)
#define CHUNK_BYTES_MAX (4 * HR_MIB)

struct sample {
    uint64_t records;
    uint64_t bytes;
    uint64_t digest;
};

static bool is_complete(const struct sample *sample)
{
    return sample->records == SAMPLE_RECORDS_MAX || sample->bytes >= SAMPLE_BYTES_MAX;
}

/* Damage just ends the shard's part in the sample; the run will report it in its turn. */
static enum hr_status sample_shard(struct hr_scanner *scanner, struct hr_reader *reader,
                                   struct sample *sample, struct hr_error *error)
{
    struct hr_error failure;
    enum hr_scan_result result = HR_SCAN_RECORDS;
    while (result == HR_SCAN_RECORDS && !is_complete(sample)) {
        struct hr_record record;
        struct hr_run run;
        result = hr_scanner_wait_next(scanner, reader, &record, 1, &run, &failure);
        if (result == HR_SCAN_RECORDS && run.count == 1) {
            sample->records++;
            sample->bytes += record.size;
            sample->digest =
                hr_derive_bytes(sample->digest, record.data, hr_min(record.size, SAMPLE_BYTES_MAX));
        }
    }
    hr_scanner_settle(scanner, reader);
    return result == HR_SCAN_FAILED ? hr_error_copy(error, &failure) : HR_OK;
}

static enum hr_status measure_records(struct hr_source *source,
                                      const struct hr_reader_config *reading,
                                      struct hr_error *error)
{
    struct sample sample = {0};
    struct hr_reader *reader = NULL;
    struct hr_scanner *scanner = NULL;
    enum hr_status status = hr_reader_open(reading, NULL, &reader, error);
    if (status == HR_OK)
        status = hr_scanner_create(&source->scan, &scanner, error);
    for (size_t i = 0; i < hr_min(source->shards.count, SAMPLE_SHARDS_MAX); i++) {
        if (status != HR_OK || is_complete(&sample))
            break;
        hr_scanner_start(scanner, &source->shards.items[i], 0);
        /* Unless the order hangs on the sample, a failure too is left for the run to report. */
        enum hr_status sampled = sample_shard(scanner, reader, &sample, error);
        status = source->options->shuffle_buffer.in_bytes ? sampled : HR_OK;
        struct hr_memory_usage usage = hr_memory_usage(source->scan.memory);
        source->lane_bytes = hr_max(source->lane_bytes, usage.used_bytes + usage.refused_bytes);
    }
    hr_reader_close(reader);
    hr_scanner_destroy(scanner);
    source->sample_digest = sample.digest;
    source->record_bytes = sample.records ? hr_max(sample.bytes / sample.records, 1) : HR_KIB;
    return status;
}

static void make_plan(struct hr_source *source, uint64_t memory_limit)
{
    const struct hr_options *options = source->options;
    struct hr_plan *plan = &source->plan;
    *plan = (struct hr_plan){
        .shuffle = options->shuffle,
        .seed = options->seed,
        .shard_count = source->shards.count,
        .splits = 1,
        .span_epochs = options->span_epochs,
    };
    if (plan->shuffle == HR_SHUFFLE_NONE) {
        uint64_t parcel_bytes = hr_min(PARCEL_BYTES, memory_limit / 16);
        plan->lanes = 1;
        plan->window_records = plan->parcel_records =
            (uint32_t)hr_clamp(parcel_bytes / source->record_bytes, 1, HR_PARCEL_RECORDS_MAX);
        return;
    }
    struct hr_amount buffer = options->shuffle_buffer;
    plan->window_records = hr_clamp(buffer.value / (buffer.in_bytes ? source->record_bytes : 1), 1,
                                    HR_WINDOW_RECORDS_MAX);
    plan->shard_shift = (uint64_t)(options->file_shift_ratio * (double)plan->shard_count);
    plan->lanes = (uint32_t)hr_min(options->file_parallelism, plan->shard_count);
    /* A window draws equally on every lane, in as few parcels as their greatest size allows. */
    uint64_t lane_share = hr_divide_up(plan->window_records, plan->lanes);
    plan->parcel_records =
        (uint32_t)hr_divide_up(lane_share, hr_divide_up(lane_share, HR_PARCEL_RECORDS_MAX));
}

/* A chunk lives until the last parcel in it is used up, so it is kept below a parcel's size. */
static size_t chunk_bytes(const struct hr_source *source)
{
    uint64_t parcel_bytes = source->plan.parcel_records * source->record_bytes;
    size_t size = CHUNK_BYTES_MIN;
    while (size < CHUNK_BYTES_MAX && 2 * size <= parcel_bytes)
        size *= 2;
    return size;
}

enum hr_status hr_source_open(struct hr_source *source, const struct hr_options *options,
                              struct hr_memory *memory, const struct hr_reader_config *reading,
                              struct hr_error *error)
{
    *source = (struct hr_source){
        .options = options,
        .reading = reading,
        .scan = {memory, options->format, options->compression, options->record_size_limit,
                 CHUNK_BYTES_MIN},
    };
    if (options->files.count == 0)
        return hr_fail(error, HR_INVALID, "no files were given");
    enum hr_status status = hr_shards_find((const char *const *)options->files.items,
                                           options->files.count, &source->shards, error);
    if (status == HR_OK)
        status = measure_records(source, reading, error);
    if (status != HR_OK)
        return status;
    for (size_t i = 0; i < source->shards.count; i++)
        source->shard_bytes += source->shards.items[i].size_bytes;
    return HR_OK;
}

enum hr_status hr_source_plan(struct hr_source *source, uint64_t splits, bool needs_index,
                              struct hr_error *error)
{
    if (needs_index || splits > 1 || source->options->shuffle > HR_SHUFFLE_STREAM)
        return hr_fail(error, HR_UNSUPPORTED, "this needs an index, which this build cannot make");
    make_plan(source, hr_memory_usage(source->scan.memory).limit_bytes);
    source->scan.chunk_bytes = chunk_bytes(source);
    return HR_OK;
}

void hr_source_close(struct hr_source *source)
{
    hr_shards_free(&source->shards);
}
