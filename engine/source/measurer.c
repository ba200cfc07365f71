#include "engine/source/measurer.h"

#include "base/error.h"
#include "base/random.h"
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

enum hr_status hr_measurer_open(struct hr_measurer *measurer, struct hr_measured measured,
                                const struct hr_index *index, struct hr_memory *memory,
                                struct hr_io_counters *counters, struct hr_error *error)
{
    const struct hr_source *source = measured.source;
    *measurer = (struct hr_measurer){
        .scan = source->scan,
        .shard = {{&source->shards, index, .scan = &measurer->scan},
                  .limit_bytes = hr_memory_usage(source->scan.memory).limit_bytes},
        .preparer = hr_preparer_create(measured.schema, measured.grouping),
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
    return hr_reader_open(&reading, counters, &measurer->shard.storage, error);
}

void hr_measurer_stop(struct hr_measurer *measurer)
{
    hr_shard_scan_stop(&measurer->shard);
}

void hr_measurer_close(struct hr_measurer *measurer)
{
    hr_measurer_stop(measurer);
    hr_reader_close(measurer->shard.storage);
    hr_preparer_destroy(measurer->preparer);
}

void hr_measurer_start(struct hr_measurer *measurer, struct hr_range range)
{
    hr_shard_scan_start(&measurer->shard, range);
}

enum hr_status hr_measurer_next(struct hr_measurer *measurer, struct hr_measure *measures,
                                uint64_t capacity, uint32_t *count, struct hr_error *error)
{
    *count = 0;
    struct hr_record records[RECORDS_AT_ONCE];
    struct hr_run run;
    struct hr_error cause;
    enum hr_scan_result result = hr_shard_scan_next(
        &measurer->shard, records, (uint32_t)hr_min(capacity, RECORDS_AT_ONCE), &run, &cause);
    if (result == HR_SCAN_END || result == HR_SCAN_FAILED)
        return result == HR_SCAN_END ? HR_END : hr_error_copy(error, &cause);
    if (result == HR_SCAN_DAMAGE)
        records[0] = (struct hr_record){0};
    uint32_t lengths[RECORDS_AT_ONCE];
    *count = run.count;
    hr_prepare(measurer->preparer, records, *count, lengths, NULL);
    for (uint32_t i = 0; i < *count; i++)
        measures[i] =
            (struct hr_measure){lengths[i], (uint32_t)hr_min(records[i].size, UINT32_MAX)};
    return HR_OK;
}
