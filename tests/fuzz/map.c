/*
 * What a map is shown. An input is a Parquet or Arrow file, or else one line and one Example. All
 * of a record's tree can be read, its text is UTF-8, and map_input only takes values away.
 */
#include "base/utf8.h"
#include "io/shard_scan.h"
#include "io/table/catalog.h"
#include "ops/map/view.h"
#include "tests/fuzz/fuzz.h"

enum { PLACES_MAX = 200, RECORDS_AT_ONCE = 7 };

#define MEMORY_BYTES (8 * HR_MIB)

static volatile uint64_t digest; /* So that every byte is loaded. */

static uint64_t count_values(const struct hr_value *value)
{
    uint64_t count = 1;
    if (value->name.size)
        digest = hr_derive_bytes(0, value->name.data, value->name.size);
    if (value->kind == HR_VALUE_LIST || value->kind == HR_VALUE_OBJECT) {
        for (uint32_t i = 0; i < value->count; i++)
            count += count_values(&value->items[i]);
    } else if (value->kind == HR_VALUE_TEXT) {
        require(!hr_utf8_find_invalid(value->bytes, HR_CPU_PORTABLE));
    } else if (value->kind == HR_VALUE_BYTES && value->bytes.size) {
        digest = hr_derive_bytes(0, value->bytes.data, value->bytes.size);
    }
    return count;
}

static void show(struct hr_memory *memory, struct hr_record record)
{
    static const char *const inputs[] = {"a.b", "ids", "messages.role"};
    struct hr_arena arena = {memory, HR_POOL_READ, .need = HR_NEED_NOW};
    struct hr_viewer viewer = {inputs, 0, &arena, &cause};
    struct hr_value all, some;
    bool shows_all = hr_view_record(&viewer, record, &all);
    require(shows_all || !accepted(cause.status));
    uint64_t count = shows_all ? count_values(&all) : UINT64_MAX;
    bool may_differ = record.kind == HR_RECORD_MESSAGE; /* Only what is shown is checked. */
    viewer.input_count = HR_COUNT_OF(inputs);
    if (hr_view_record(&viewer, record, &some))
        require(count_values(&some) <= count || may_differ);
    else
        require(!shows_all || cause.status == HR_LIMIT);
    hr_arena_release(&arena);
}

static void show_rows(struct hr_memory *memory, const struct hr_format *format,
                      struct hr_bytes input)
{
    struct hr_shard shard = store_file("shard", input);
    struct hr_shards shards = {&shard, 1, .storage = shard.storage};
    struct hr_scan_config config = {.memory = memory,
                                    .record_size_limit = 64 * HR_KIB,
                                    .chunk_bytes = 8 * HR_KIB,
                                    .catalog = hr_catalog_create(HR_TABLE_KEYS),
                                    .usual = format};
    struct hr_shard_scan scan = {.config = {&shards, .scan = &config}};
    struct hr_reader_choice choice;
    require(config.catalog && hr_catalog_show(config.catalog, (struct hr_bytes){0}));
    require_ok(hr_reader_choose("pread", &choice, &cause));
    require_ok(
        hr_reader_open(&(struct hr_reader_config){choice.kind, .depth = 4, .descriptors_max = 1},
                       NULL, &scan.storage, &cause));
    hr_shard_scan_start(&scan, (struct hr_range){.count = PLACES_MAX});
    for (;;) {
        struct hr_record records[RECORDS_AT_ONCE];
        struct hr_run run;
        enum hr_scan_result result =
            hr_shard_scan_next(&scan, records, RECORDS_AT_ONCE, &run, &cause);
        if (result == HR_SCAN_FAILED || result == HR_SCAN_END)
            break;
        for (uint32_t i = 0; result != HR_SCAN_DAMAGE && i < run.count; i++)
            show(memory, records[i]);
    }
    hr_shard_scan_stop(&scan);
    hr_reader_close(scan.storage);
    hr_catalog_destroy(config.catalog);
}

void fuzz_map(struct hr_bytes input)
{
    struct hr_memory *memory;
    require_ok(hr_memory_create(MEMORY_BYTES, false, &memory, &cause));
    if (hr_format_parquet.detect(input.data, input.size)) {
        show_rows(memory, &hr_format_parquet, input);
    } else if (hr_format_arrow.detect(input.data, input.size)) {
        show_rows(memory, &hr_format_arrow, input);
    } else {
        uint8_t *data = copy_bytes(input, HR_RECORD_SLACK_BYTES);
        show(memory, (struct hr_record){data, input.size, HR_RECORD_LINE});
        show(memory, (struct hr_record){data, input.size, HR_RECORD_MESSAGE});
        free(data);
    }
    require(hr_memory_usage(memory).used_bytes == 0);
    hr_memory_close(memory);
}
