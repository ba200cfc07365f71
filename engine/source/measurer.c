#include "engine/source/measurer.h"

#include "base/error.h"
#include "base/random.h"
#include "io/table/catalog.h"
#include "ops/fields/prepared.h"
#include "ops/schema/length_unit.h"

/* Raise it when some record comes to have another length than before. */
#define MEASURING_REVISION 3

#define CHUNK_BYTES (256 * HR_KIB)

/* A sample is too short to gain from a large one. */
#define BRIEF_WORD_CACHE_BYTES (512 * HR_KIB)

enum { RECORDS_AT_ONCE = 256, REMOTE_MEASURERS_MIN = 16 };

/* A row is lost, and has no length, if any of its wanted columns cannot be read. */
static uint64_t derive_columns(uint64_t digest, const struct hr_scan_config *scan)
{
    const struct hr_csv_options *csv = &scan->options.csv;
    digest = hr_derive(hr_derive(digest, hr_catalog_keys_digest(scan->catalog)), csv->decimal);
    return csv->encoding ? hr_derive_bytes(digest, csv->encoding, strlen(csv->encoding)) : digest;
}

/* A record that does not fit the feature has no length, so what it must fit counts too. */
static uint64_t digest_length(const struct hr_preparation *preparation)
{
    const struct hr_spec *spec = hr_schema_measured(preparation->schema);
    const struct hr_grouping *grouping = preparation->grouping;
    bool has_budget = grouping->kind == HR_GROUPING_BUDGET;
    const uint64_t facts[] = {
        grouping->unit,
        grouping->fraction_bits,
        has_budget,
        has_budget ? spec->multiple : 0,
        hr_schema_packing(preparation->schema)->ends_documents,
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
    uint64_t digest = hr_derive_bytes(0, facts, sizeof facts);
    digest = hr_derive_bytes(digest, spec->shape, spec->rank * sizeof *spec->shape);
    digest = hr_derive_bytes(digest, spec->key.data, spec->key.size);
    if (spec->alternative_count) /* In quotes, the same text is one key. */
        digest = hr_derive(digest, spec->alternative_count);
    return hr_length_unit_derive(digest, spec, grouping->unit);
}

/* A record that is replaced has no length if any feature cannot be made of it. */
static uint64_t derive_rewriting(uint64_t digest, const struct hr_preparation *preparation)
{
    size_t count;
    const struct hr_spec *specs = hr_schema_specs(preparation->schema, &count);
    for (size_t i = 0; i < count; i++)
        digest = hr_derive_bytes(digest, specs[i].text, strlen(specs[i].text));
    if (preparation->tokenizer)
        digest = hr_derive(digest, hr_preparation_tokenizer_digest(preparation));
    return preparation->map.function ? hr_derive(digest, hr_preparation_map_digest(preparation))
                                     : digest;
}

uint64_t hr_measured_digest(const struct hr_source *source)
{
    const struct hr_preparation *preparation = source->preparation;
    uint64_t digest = hr_derive(MEASURING_REVISION, source->scan.record_size_limit);
    if (hr_groups_by_length(preparation->grouping))
        digest = hr_derive(digest, digest_length(preparation));
    if (hr_source_has_columns(source))
        digest = derive_columns(digest, &source->scan);
    if (source->filter)
        digest = hr_derive(digest, hr_filter_digest(source->filter));
    /* A map is shown where a record came from. */
    if (preparation->map.function)
        digest = hr_derive(digest, source->number);
    return hr_preparation_replaces(preparation) ? derive_rewriting(digest, preparation) : digest;
}

uint64_t hr_measurers_at_once(const struct hr_source *source)
{
    uint64_t threads = source->settings->threads;
    return source->shards.storage->has_latency ? hr_max(2 * threads, REMOTE_MEASURERS_MIN)
                                               : threads;
}

enum hr_status hr_measurer_open(struct hr_measurer *measurer, const struct hr_source *source,
                                const struct hr_index *index, struct hr_memory *memory,
                                struct hr_io_counters *counters, struct hr_error *error)
{
    uint64_t cache_bytes =
        hr_word_cache_bytes(hr_memory_usage(memory).limit_bytes, hr_measurers_at_once(source));
    *measurer = (struct hr_measurer){
        .source = source,
        .scan = source->scan,
        .shard = {{&source->shards, index, .scan = &measurer->scan},
                  .limit_bytes = hr_memory_usage(source->scan.memory).limit_bytes},
        .preparer = hr_preparer_create(
            source->preparation, index ? cache_bytes : hr_min(cache_bytes, BRIEF_WORD_CACHE_BYTES)),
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
    measurer->shard_number = range.shard;
    measurer->next_place = range.first;
}

static uint32_t sum_lengths(const struct hr_parts *parts)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < parts->count; i++)
        sum += parts->lengths[i] == HR_NO_LENGTH ? 0 : parts->lengths[i];
    return (uint32_t)hr_min(sum, HR_LENGTH_MAX - 1);
}

static struct hr_measure measure(const struct hr_prepared *prepared, size_t index, bool has_length)
{
    struct hr_record record = prepared->records[index];
    const struct hr_parts *parts = hr_record_parts(record);
    struct hr_measure measure = {
        .bytes = hr_min(hr_record_as_stored(record).size, HR_MEASURED_BYTES_MAX),
        .is_filtered = record.kind == HR_RECORD_FILTERED,
        .is_rough = parts || prepared->drew};
    if (parts)
        measure.length = has_length ? sum_lengths(parts) : parts->count;
    else if (!measure.is_filtered)
        measure.length = has_length ? prepared->lengths[index] : 1;
    return measure;
}

/* The map's random streams are those of no epoch and no seed, so that lengths serve any run. */
static enum hr_status measure_records(struct hr_measurer *measurer, struct hr_record *records,
                                      uint32_t count, struct hr_measure *measures,
                                      struct hr_error *error)
{
    const struct hr_source *source = measurer->source;
    uint32_t lengths[RECORDS_AT_ONCE];
    struct hr_arena arena = {
        .memory = measurer->scan.memory, .pool = HR_POOL_WORK, .need = HR_NEED_NOW};
    struct hr_prepared prepared =
        hr_source_places(source, measurer->shard_number, measurer->next_place, 0);
    prepared.records = records;
    prepared.count = count;
    prepared.arena = &arena;
    prepared.lengths = lengths;
    struct hr_error cause;
    while (measurer->turns && sem_wait(measurer->turns) != 0)
        continue;
    enum hr_status status = hr_prepare(measurer->preparer, &prepared, &cause);
    if (measurer->turns)
        sem_post(measurer->turns);
    for (uint32_t i = 0; status == HR_OK && i < count; i++)
        measures[i] = measure(&prepared, i, hr_groups_by_length(source->preparation->grouping));
    hr_arena_release(&arena);
    measurer->next_place += count;
    if (status == HR_OK)
        return HR_OK;
    hr_shard_locate(&measurer->source->shards.items[prepared.shard],
                    prepared.first_place + prepared.count, -1, &cause);
    return hr_error_copy(error, &cause);
}

enum hr_status hr_measurer_next(struct hr_measurer *measurer, struct hr_measure *measures,
                                uint64_t capacity, uint32_t *count, struct hr_error *error)
{
    *count = 0;
    struct hr_record records[RECORDS_AT_ONCE];
    struct hr_run run;
    struct hr_error cause;
    uint32_t count_max =
        measurer->source->preparation->map.function ? HR_MAPPED_RECORDS_MAX : RECORDS_AT_ONCE;
    enum hr_scan_result result = hr_shard_scan_next(
        &measurer->shard, records, (uint32_t)hr_min(capacity, count_max), &run, &cause);
    measurer->is_waiting = result == HR_SCAN_WAITING;
    if (measurer->is_waiting)
        return HR_OK;
    if (result == HR_SCAN_END || result == HR_SCAN_FAILED)
        return result == HR_SCAN_END ? HR_END : hr_error_copy(error, &cause);
    if (result == HR_SCAN_DAMAGE)
        records[0] = (struct hr_record){0};
    *count = run.count;
    return measure_records(measurer, records, run.count, measures, error);
}
