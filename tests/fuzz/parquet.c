/*
 * Parquet. An input is a file. Each of its places must be the same row, or the same damage, whether
 * the reading began at the first row or at that one.
 */
#include "io/shard_scan.h"
#include "io/table/catalog.h"
#include "tests/fuzz/fuzz.h"

enum { PLACES_MAX = 1200, RECORDS_AT_ONCE = 7 };

#define MEMORY_BYTES (8 * HR_MIB)

/* A digest of each place from the first on. Returns the place after the last that it could read. */
static uint64_t read_places(struct hr_shard_scan *scan, uint64_t place, uint64_t *digests)
{
    hr_shard_scan_start(scan, (struct hr_range){0, place, .count = PLACES_MAX - place});
    for (;;) {
        struct hr_record records[RECORDS_AT_ONCE];
        struct hr_run run;
        enum hr_scan_result result =
            hr_shard_scan_next(scan, records, RECORDS_AT_ONCE, &run, &cause);
        if (result == HR_SCAN_FAILED || result == HR_SCAN_DAMAGE)
            require(!accepted(cause.status) && *cause.shard);
        if (result == HR_SCAN_FAILED || result == HR_SCAN_END)
            break;
        require(run.count == 0 || run.first_place == place);
        for (uint32_t i = 0; i < run.count; i++)
            digests[place++] =
                result == HR_SCAN_DAMAGE ? 0 : hr_derive_bytes(1, records[i].data, records[i].size);
    }
    hr_shard_scan_stop(scan);
    return place;
}

void fuzz_parquet(struct hr_bytes input)
{
    struct hr_shard shard = store_file("shard.parquet", input);
    struct hr_shards shards = {&shard, 1, .storage = shard.storage};
    struct hr_scan_config config = {.record_size_limit = 64 * HR_KIB,
                                    .chunk_bytes = 8 * HR_KIB,
                                    .catalog = hr_catalog_create(HR_TABLE_JSON),
                                    .usual = &hr_format_parquet};
    struct hr_shard_scan scan = {.config = {&shards, .scan = &config}};
    struct hr_reader_choice choice;
    require(config.catalog);
    require_ok(hr_reader_choose("pread", &choice, &cause));
    require_ok(
        hr_reader_open(&(struct hr_reader_config){choice.kind, .depth = 4, .descriptors_max = 1},
                       NULL, &scan.storage, &cause));
    uint64_t digests[2][PLACES_MAX];
    uint64_t first = 0, end = PLACES_MAX;
    for (uint8_t way = 0; way < 2; way++) {
        first = way ? hr_derive_bytes(0, input.data, input.size) % (end + 1) : 0;
        fresh_memory_byte = way ? 0xff : 0;
        require_ok(hr_memory_create(MEMORY_BYTES, false, &config.memory, &cause));
        end = hr_min(end, read_places(&scan, first, digests[way]));
        require(hr_memory_usage(config.memory).used_bytes == 0);
        hr_memory_close(config.memory);
    }
    for (uint64_t place = first; place < end; place++)
        require(digests[0][place] == digests[1][place]);
    hr_reader_close(scan.storage);
    hr_catalog_destroy(config.catalog);
}
