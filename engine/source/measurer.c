#include "engine/source/measurer.h"

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "io/table/catalog.h"
#include "ops/schema/length_unit.h"

/* Raise it when some record comes to have another length than before. */
#define MEASURING_REVISION 2

#define CHUNK_BYTES (256 * HR_KIB)

enum { RECORDS_AT_ONCE = 256 };

/* A row is lost, and has no length, if any of its wanted columns cannot be read. */
static uint64_t derive_columns(uint64_t digest, const struct hr_scan_config *scan)
{
    const struct hr_csv_options *csv = &scan->options.csv;
    digest = hr_derive(hr_derive(digest, hr_catalog_keys_digest(scan->catalog)), csv->decimal);
    return csv->encoding ? hr_derive_bytes(digest, csv->encoding, strlen(csv->encoding)) : digest;
}

/* A record that does not fit the feature has no length, so what it must fit counts too. */
uint64_t hr_measured_digest(struct hr_measured measured)
{
    const struct hr_spec *spec = hr_schema_measured(measured.schema);
    const struct hr_grouping *grouping = measured.grouping;
    bool has_budget = grouping->kind == HR_GROUPING_BUDGET;
    const uint64_t facts[] = {
        measured.source->scan.record_size_limit,
        grouping->unit,
        grouping->fraction_bits,
        has_budget,
        has_budget ? spec->multiple : 0,
        hr_schema_packing(measured.schema)->ends_documents,
        spec->reads_tokens,
        spec->type,
        spec->kind,
        spec->stored_type,
        spec->is_list,
        spec->is_raw,
        spec->ragged,
        spec->empty_is_missing,
        (uint64_t)spec->steps_axis,
        (uint64_t)spec->length_axis,
        spec->steps,
        spec->outer,
        spec->inner,
        spec->wholly_varies,
        spec->pad_to,
        spec->truncate,
        spec->buckets,
        hr_spec_expects_absence(spec),
        spec->fallback.items != NULL,
        spec->fallback.count,
        spec->fallback.steps,
        spec->fallback.length,
    };
    uint64_t digest = hr_derive_bytes(MEASURING_REVISION, facts, sizeof facts);
    digest = hr_derive_bytes(digest, spec->shape, spec->rank * sizeof *spec->shape);
    digest = hr_derive_bytes(digest, spec->key.data, spec->key.size);
    if (hr_source_has_columns(measured.source))
        digest = derive_columns(digest, &measured.source->scan);
    return hr_length_unit_derive(digest, spec, grouping->unit);
}

/* A measurer has one range at a time. */
static bool take_none(struct hr_ranges *ranges)
{
    (void)ranges;
    return false;
}

static bool peek_none(const struct hr_ranges *ranges, unsigned skipped, struct hr_range *range)
{
    (void)ranges, (void)skipped, (void)range;
    return false;
}

enum hr_status hr_measurer_open(struct hr_measurer *measurer, struct hr_measured measured,
                                const struct hr_index *index, struct hr_memory *memory,
                                struct hr_io_counters *counters, struct hr_error *error)
{
    const struct hr_source *source = measured.source;
    *measurer = (struct hr_measurer){
        .scan = source->scan,
        .config = {.shards = &source->shards,
                   .index = index,
                   .scan = &measurer->scan,
                   .readers_at_once = 1},
        .limit_bytes = hr_memory_usage(source->scan.memory).limit_bytes,
        .preparer = hr_preparer_create(measured.schema, measured.grouping),
        .ranges = {.take = take_none, .peek = peek_none},
    };
    measurer->scan.memory = memory;
    measurer->scan.chunk_bytes = hr_min(CHUNK_BYTES, hr_memory_usage(memory).limit_bytes / 8);
    measurer->scan.side_by_side = 1;
    measurer->scan.is_brief = !index;
    if (!measurer->preparer)
        return hr_fail_no_memory(error);
    /* For the shard and its index. */
    struct hr_reader_config reading = *source->reading;
    reading.descriptors_max = 2;
    return hr_reader_open(&reading, counters, &measurer->storage, error);
}

void hr_measurer_stop(struct hr_measurer *measurer)
{
    while (measurer->reader && hr_shard_reader_busy(measurer->reader))
        hr_reader_wait(measurer->storage);
    hr_shard_reader_close(measurer->reader);
    measurer->reader = NULL;
}

void hr_measurer_close(struct hr_measurer *measurer)
{
    hr_measurer_stop(measurer);
    hr_reader_close(measurer->storage);
    hr_preparer_destroy(measurer->preparer);
}

void hr_measurer_start(struct hr_measurer *measurer, struct hr_range range)
{
    /* A shard reader cannot leave a range halfway. */
    if (measurer->is_in_range)
        hr_measurer_stop(measurer);
    measurer->ranges.rest = range;
    measurer->is_in_range = true;
}

static enum hr_status refuse_memory(const struct hr_measurer *measurer, struct hr_error *error)
{
    struct hr_range rest = measurer->ranges.rest;
    struct hr_memory_usage usage = hr_memory_usage(measurer->scan.memory);
    hr_error_set(error, HR_LIMIT,
                 "reading it needs %s more, but memory_limit is %s; raise that option",
                 hr_format_size(hr_max(usage.refused_bytes, usage.oversized_bytes)).text,
                 hr_format_size(measurer->limit_bytes).text);
    hr_error_locate(error, measurer->config.shards->items[rest.shard].path, (int64_t)rest.first,
                    -1);
    return HR_LIMIT;
}

enum hr_status hr_measurer_next(struct hr_measurer *measurer, struct hr_measure *measures,
                                uint64_t capacity, uint32_t *count, struct hr_error *error)
{
    *count = 0;
    enum hr_status status =
        measurer->reader ? HR_OK
                         : hr_shard_reader_open(&measurer->config, HR_NEED_NOW, &measurer->reader);
    if (status != HR_OK)
        return status == HR_LIMIT ? refuse_memory(measurer, error) : hr_fail_no_memory(error);
    struct hr_record records[RECORDS_AT_ONCE];
    struct hr_shard_read read = {.storage = measurer->storage,
                                 .need = HR_NEED_NOW,
                                 .records = records,
                                 .capacity = (uint32_t)hr_min(capacity, RECORDS_AT_ONCE)};
    struct hr_error cause;
    switch (hr_shard_reader_read(measurer->reader, &measurer->ranges, &read, &cause)) {
    case HR_SCAN_RECORDS:
        break;
    case HR_SCAN_DAMAGE:
        records[0] = (struct hr_record){0};
        break;
    case HR_SCAN_WAITING:
        hr_reader_wait(measurer->storage);
        return HR_OK;
    case HR_SCAN_NO_ROOM:
        return refuse_memory(measurer, error);
    case HR_SCAN_END:
        measurer->is_in_range = false;
        return HR_END;
    case HR_SCAN_FAILED:
        return hr_error_copy(error, &cause);
    }
    uint32_t lengths[RECORDS_AT_ONCE];
    *count = read.run.count;
    hr_prepare(measurer->preparer, records, *count, lengths, NULL);
    for (uint32_t i = 0; i < *count; i++)
        measures[i] =
            (struct hr_measure){lengths[i], (uint32_t)hr_min(records[i].size, UINT32_MAX)};
    return HR_OK;
}
