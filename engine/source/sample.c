#include "engine/source/sample.h"

#include "base/error.h"
#include "engine/source/warnings.h"
#include "engine/source/watch.h"
#include "io/csv/probe.h"
#include "io/index/tools.h"
#include "io/scan/probe.h"
#include "io/shard_scan.h"
#include "io/table/catalog.h"
#include "ops/survey/key_census.h"
#include "ops/survey/size_meter.h"

/* The sample turns a shuffle_buffer in bytes into records, so these three fix the order. */
#define SAMPLE_RECORDS_MAX 256
#define SAMPLE_BYTES_MAX HR_MIB
#define SAMPLE_SHARDS_MAX 16

/* Enough for the usual zstd decoder and its buffers. */
#define SAMPLING_BYTES_MIN (12 * HR_MIB)

struct sizes {
    uint64_t count;
    uint64_t total_bytes;
    uint64_t largest_bytes;
};

struct sample {
    uint64_t records;
    uint64_t bytes;
    struct sizes sizes; /* Of those records, and maybe of some more. */
    uint64_t digest;
    uint64_t stored_bytes;  /* Of the shards that it has looked into. */
    uint64_t decoded_bytes; /* An estimate for the same. */
    uint64_t row_bytes;     /* Of a table, with all its columns. */
    struct hr_key_census *census;
    struct hr_size_meter *meter; /* NULL unless features are found in the records. */
};

static bool is_complete(const struct sample *sample)
{
    return sample->records == SAMPLE_RECORDS_MAX || sample->bytes >= SAMPLE_BYTES_MAX;
}

static void add_size(struct sizes *sizes, uint64_t bytes)
{
    sizes->count++;
    sizes->total_bytes += bytes;
    sizes->largest_bytes = hr_max(sizes->largest_bytes, bytes);
}

/* The largest is left out: one outsized record, such as a header line, says nothing of the rest. */
static uint64_t typical_bytes(struct sizes sizes)
{
    if (sizes.count < 2)
        return sizes.count ? hr_max(sizes.total_bytes, 1) : HR_KIB;
    return hr_max((sizes.total_bytes - sizes.largest_bytes) / (sizes.count - 1), 1);
}

/* Make up for the record that typical_bytes() leaves out. Any trouble is the run's to report. */
static void measure_more(struct hr_shard_scan *scan, struct sizes *sizes)
{
    struct hr_record record;
    struct hr_run run;
    struct hr_error ignored;
    while (sizes->count < SAMPLE_RECORDS_MAX &&
           sizes->total_bytes - sizes->largest_bytes < SAMPLE_BYTES_MAX / 2 &&
           hr_shard_scan_next(scan, &record, 1, &run, &ignored) == HR_SCAN_RECORDS) {
        if (run.count == 1)
            add_size(sizes, record.size);
    }
}

/* Damage just ends the shard's part in the sample; the run will report it in its turn. */
static enum hr_status sample_shard(struct hr_shard_scan *scan, struct sample *sample,
                                   struct hr_error *error)
{
    struct hr_error failure;
    enum hr_scan_result result = HR_SCAN_RECORDS;
    while (result == HR_SCAN_RECORDS && !is_complete(sample)) {
        struct hr_record record;
        struct hr_run run;
        result = hr_shard_scan_next(scan, &record, 1, &run, &failure);
        if (result == HR_SCAN_RECORDS && run.count == 1) {
            if (hr_key_census_add(sample->census, record, &failure) != HR_OK)
                result = HR_SCAN_FAILED;
            if (sample->meter)
                hr_size_meter_add(sample->meter, record);
            sample->records++;
            sample->bytes += record.size;
            add_size(&sample->sizes, record.size);
            sample->digest =
                hr_derive_bytes(sample->digest, record.data, hr_min(record.size, SAMPLE_BYTES_MAX));
        }
    }
    if (result == HR_SCAN_RECORDS)
        measure_more(scan, &sample->sizes);
    return result == HR_SCAN_FAILED ? hr_error_copy(error, &failure) : HR_OK;
}

/* A table's outline may take a server many round trips, so it is kept for the index to find. */
static bool find_outline(struct hr_index *index, size_t shard, struct hr_reader *reader)
{
    struct hr_index_tools tools = {.reader = reader};
    struct hr_error ignored;
    return hr_index_load_shard(index, shard) ||
           hr_shard_count(index, shard, &tools, &index->summaries[shard], &ignored) == HR_OK;
}

static enum hr_status measure_records(struct hr_source *source, struct hr_io_counters *counters,
                                      struct hr_error *error)
{
    struct sample sample = {.census = source->census};
    struct hr_shard_scan scan = {.config = {.shards = &source->shards, .scan = &source->scan}};
    enum hr_status status = hr_reader_open(source->reading, counters, &scan.storage, error);
    const struct hr_schema *schema = source->warnings ? source->warnings->schema : NULL;
    size_t features = 0;
    if (schema)
        hr_schema_specs(schema, &features);
    if (status == HR_OK && features > 0 && !(sample.meter = hr_size_meter_create(schema)))
        status = hr_fail_no_memory(error);
    /* The connections that the listing has opened are no part of what a lane holds. */
    uint64_t connection_bytes =
        source->shards.storage->has_latency ? hr_memory_usage(source->scan.memory).used_bytes : 0;
    struct hr_index index = {0};
    if (status == HR_OK && source->shards.storage->has_latency && hr_source_is_table(source) &&
        hr_index_open(&index, &source->shards, &source->scan, source->settings->index_dir, NULL) ==
            HR_OK)
        scan.config.index = &index;
    for (size_t i = 0; i < hr_min(source->shards.count, SAMPLE_SHARDS_MAX); i++) {
        if (status != HR_OK || is_complete(&sample))
            break;
        if (scan.config.index && !find_outline(&index, i, scan.storage)) {
            hr_shard_scan_stop(&scan);
            scan.config.index = NULL;
        }
        hr_shard_scan_start(&scan, (struct hr_range){i, .count = HR_TO_THE_END});
        /* Positions hang on the sample, so it must not be cut short by what may not recur. */
        enum hr_status sampled = sample_shard(&scan, &sample, error);
        bool is_final = sampled != HR_DAMAGED || source->shards.items[i].storage->has_latency;
        status = source->settings->order.buffer.in_bytes || is_final ? sampled : HR_OK;
        struct hr_shard_facts facts = hr_shard_scan_facts(&scan);
        sample.stored_bytes += source->shards.items[i].size_bytes;
        sample.decoded_bytes += facts.decoded_bytes;
        sample.row_bytes = sample.row_bytes ? sample.row_bytes : facts.row_bytes;
        source->decoder_bytes = hr_max(source->decoder_bytes, facts.kind.decoder_bytes);
        const struct hr_codec *codec = facts.kind.codec;
        if (codec && !codec->has_frames)
            hr_source_note_unseekable(source, i, codec);
        struct hr_memory_usage usage = hr_memory_usage(source->scan.memory);
        uint64_t held_bytes = usage.used_bytes - hr_min(usage.used_bytes, connection_bytes);
        source->lane_bytes = hr_max(source->lane_bytes, held_bytes + usage.refused_bytes);
    }
    hr_shard_scan_stop(&scan);
    hr_reader_close(scan.storage);
    hr_index_close(&index);
    source->batch_row_bytes = sample.meter ? hr_size_meter_row_bytes(sample.meter) : 0;
    hr_size_meter_destroy(sample.meter);
    /* Asking for other columns must neither change the order nor look like other data. */
    if (hr_source_has_columns(source)) {
        sample.digest = 0;
        sample.records = sample.row_bytes > 0;
        sample.bytes = sample.row_bytes;
    }
    source->sample_digest =
        hr_format_derive(sample.digest, source->scan.usual, &source->scan.options);
    source->first_record_bytes = sample.records ? hr_max(sample.bytes / sample.records, 1) : HR_KIB;
    double expansion =
        sample.stored_bytes ? (double)sample.decoded_bytes / (double)sample.stored_bytes : 1;
    source->decoded_bytes = (uint64_t)((double)source->shard_bytes * expansion);
    /* If memory was too short for a single page, the advice on it goes by whole rows. */
    source->record_bytes =
        !sample.sizes.count && sample.row_bytes ? sample.row_bytes : typical_bytes(sample.sizes);
    return status;
}

enum hr_status hr_sampling_memory_create(const struct hr_source *source, struct hr_memory **own,
                                         struct hr_error *error)
{
    *own = NULL;
    return hr_memory_usage(source->scan.memory).limit_bytes < SAMPLING_BYTES_MIN
               ? hr_memory_create(SAMPLING_BYTES_MIN, source->reading->direct, own, error)
               : HR_OK;
}

/* A subset goes by the records' numbers, and lines have other numbers than rows. So it makes CSV
 * of a file that is named so, as a column's name does, and all runs agree on what it holds. */
static enum hr_status probe_csv(struct hr_source *source, struct hr_io_counters *counters,
                                struct hr_error *error)
{
    struct hr_catalog *catalog = source->scan.catalog;
    if (source->filter && catalog && !hr_catalog_has_keys(catalog))
        source->scan.catalog = NULL;
    enum hr_status status =
        hr_csv_probe(&source->shards, source->reading, counters, true, &source->scan, error);
    source->scan.catalog = catalog;
    return status;
}

static enum hr_status take_first_look(void *context, struct hr_io_counters *counters,
                                      const _Atomic bool *stop, struct hr_error *error)
{
    (void)stop;
    struct hr_source *source = context;
    struct hr_memory *budget = source->scan.memory;
    struct hr_memory *own;
    enum hr_status status = hr_sampling_memory_create(source, &own, error);
    source->scan.memory = own ? own : budget;
    source->scan.is_brief = true;
    if (status == HR_OK)
        status = hr_probe(&source->shards, source->settings->shards.patterns,
                          source->settings->shards.pattern_count, source->reading, counters,
                          &source->scan, error);
    if (status == HR_OK)
        status = probe_csv(source, counters, error);
    if (status == HR_OK)
        status = measure_records(source, counters, error);
    source->scan.memory = budget;
    source->scan.is_brief = false;
    if (own && status == HR_LIMIT)
        (void)hr_memory_could_hold(budget, source->lane_bytes);
    hr_memory_close(own);
    return status;
}

static enum hr_status sample_shards(void *context, struct hr_io_counters *counters,
                                    const _Atomic bool *stop, struct hr_error *error)
{
    struct hr_source *source = context;
    struct hr_reader *reader;
    enum hr_status status = hr_reader_open(source->reading, counters, &reader, error);
    if (status == HR_OK)
        status = hr_fingerprint_take(&source->shards, &source->scan, source->settings->index_dir,
                                     reader, stop, &source->fingerprint, error);
    hr_reader_close(reader);
    return status;
}

enum hr_status hr_source_take_first_look(struct hr_source *source, struct hr_error *error)
{
    return hr_watch_run(source->settings->reporter, source->shards.storage, take_first_look, source,
                        error);
}

enum hr_status hr_source_take_fingerprint(struct hr_source *source, struct hr_error *error)
{
    return hr_watch_run(source->settings->reporter, source->shards.storage, sample_shards, source,
                        error);
}
