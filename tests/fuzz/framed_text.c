/*
 * CSV and JSON arrays. An input is 4 bytes of settings and a shard. Its places must not depend on
 * how many bytes are in view, on how it is read, or on record_size_limit.
 */
#include "io/csv/probe.h"
#include "io/shard_scan.h"
#include "io/table/catalog.h"
#include "tests/fuzz/fuzz.h"

#define SHARD_BYTES_MAX (48 * HR_KIB)

enum { RECORDS_AT_ONCE = 100, PLACES_MAX = 1500, VIEWED_PLACES_MAX = 12, VIEW_BYTES_MAX = 100 };

struct way {
    size_t chunk_bytes;
    uint32_t capacity;
    uint64_t record_size_limit;
};

struct outcome {
    uint64_t places;
    uint64_t digest; /* Of the records, and of where the damage is. */
    struct hr_framing framing;
    bool is_framed;
    bool has_failed; /* A bad header fails at the first good row, which the limit can move. */
};

static struct hr_reader_config reading(void)
{
    static struct hr_reader_choice choice;
    require(choice.kind || hr_reader_choose("pread", &choice, &cause) == HR_OK);
    return (struct hr_reader_config){.kind = choice.kind, .depth = 4, .descriptors_max = 4};
}

static void follow(struct hr_shard_scan *scan, uint32_t capacity, struct outcome *outcome)
{
    while (outcome->places < PLACES_MAX) {
        struct hr_record records[RECORDS_AT_ONCE];
        struct hr_run run;
        uint32_t room = (uint32_t)hr_min(capacity, PLACES_MAX - outcome->places);
        enum hr_scan_result result = hr_shard_scan_next(scan, records, room, &run, &cause);
        outcome->has_failed = result == HR_SCAN_FAILED;
        if (result == HR_SCAN_END || result == HR_SCAN_FAILED)
            return;
        require(run.count <= room && (!run.count || run.first_place == outcome->places));
        outcome->places += run.count;
        if (result == HR_SCAN_DAMAGE) {
            require(*cause.message && cause.record == (int64_t)run.first_place);
            outcome->digest = hr_derive(outcome->digest, run.offset);
            continue;
        }
        outcome->is_framed |= run.count > 0;
        for (uint32_t i = 0; i < run.count; i++)
            outcome->digest = hr_derive_bytes(outcome->digest, records[i].data, records[i].size);
    }
}

static struct outcome read_shard(struct hr_shard *shard, struct hr_scan_config config,
                                 struct way way)
{
    struct outcome outcome = {0};
    struct hr_shards shards = {shard, 1, .storage = shard->storage};
    struct hr_reader_config storage = reading();
    config.chunk_bytes = way.chunk_bytes;
    config.record_size_limit = way.record_size_limit;
    fresh_memory_byte = (uint8_t)way.capacity;
    require((config.catalog = hr_catalog_create(HR_TABLE_JSON)));
    require_ok(hr_memory_create(256 * HR_MIB, false, &config.memory, &cause));
    struct hr_shard_scan scan = {.config = {&shards, .scan = &config}};
    require_ok(hr_reader_open(&storage, NULL, &scan.storage, &cause));
    if (accepted(hr_csv_probe(&shards, &storage, NULL, true, &config, &cause))) {
        hr_shard_scan_start(&scan, (struct hr_range){.count = HR_TO_THE_END});
        follow(&scan, way.capacity, &outcome);
        struct hr_shard_kind kind = hr_shard_scan_facts(&scan).kind;
        outcome.framing = kind.framing;
        outcome.is_framed &= !kind.codec;
    }
    hr_shard_scan_stop(&scan);
    hr_reader_close(scan.storage);
    hr_catalog_destroy(config.catalog);
    require(hr_memory_usage(config.memory).used_bytes == 0);
    hr_memory_close(config.memory);
    return outcome;
}

/* A view that is cut anywhere gives the record that the whole gives, or none and no fault. */
static void cut_views(const struct hr_format *format, const struct hr_framing *framing,
                      struct hr_bytes shard)
{
    struct hr_view whole = {shard.data, shard.size, .ends = true, .framing = framing};
    for (uint32_t count = 1, places = 0; count && places < VIEWED_PLACES_MAX; places++) {
        struct hr_view before = whole;
        struct hr_record expected, found;
        count = format->take(&whole, hr_cpu_level(), UINT64_MAX, &expected, 1);
        const char *fault = count ? NULL : format->examine(&whole, UINT64_MAX).fault;
        for (size_t size = 0; size <= hr_min(before.size, VIEW_BYTES_MAX); size++) {
            struct hr_view cut = {before.data, size, before.offset, .framing = framing};
            if (format->take(&cut, hr_cpu_level(), UINT64_MAX, &found, 1)) {
                require(count && found.data == expected.data && found.size == expected.size);
                continue;
            }
            const char *early = format->examine(&cut, UINT64_MAX).fault;
            require(!early || (early == fault && cut.offset == whole.offset));
        }
    }
}

/* Repeating the second half lets a short input cross chunks, and outgrow the sample. */
static struct hr_bytes lengthen(struct hr_bytes input, size_t times)
{
    static uint8_t whole[SHARD_BYTES_MAX + HR_RECORD_SLACK_BYTES];
    size_t size = hr_min(input.size, SHARD_BYTES_MAX);
    size_t half = size / 2, total = size;
    if (size)
        memcpy(whole, input.data, size);
    for (; times-- && total + half <= SHARD_BYTES_MAX; total += half)
        memcpy(whole + total, whole + size - half, half);
    return (struct hr_bytes){whole, total};
}

static void fuzz_format(const struct hr_format *format, struct hr_bytes input)
{
    static const char *const encodings[] = {NULL, NULL, "bytes", "windows-1252"};
    uint8_t choices = take_byte(&input);
    uint8_t more = take_byte(&input);
    uint8_t limit = take_byte(&input);
    uint8_t repeats = take_byte(&input);
    struct hr_scan_config config = {
        .format = format->name,
        .compression = "none",
        .usual = format,
        .options = {.keeps_blank_lines = more & 1,
                    .csv = {.header = choices % 3,
                            .quoting = choices / 3 % 3,
                            .delimiter = (uint8_t) "\0,\t; "[choices / 9 % 5],
                            .skip_lines = more >> 1 & 1,
                            .encoding = encodings[more >> 2 & 3]}}};
    struct hr_bytes bytes = lengthen(input, repeats < 224 ? 0 : 16 * (repeats - 223U));
    struct hr_shard shard = store_file("shard", bytes);
    struct outcome roomy = read_shard(&shard, config, (struct way){64 * HR_KIB, 100, HR_MIB});
    struct outcome cramped = read_shard(&shard, config, (struct way){8 * HR_KIB, 3, HR_MIB});
    require(cramped.places == roomy.places && cramped.digest == roomy.digest);
    if (limit && !roomy.has_failed)
        require(read_shard(&shard, config, (struct way){8 * HR_KIB, 7, limit}).places ==
                roomy.places);
    if (roomy.is_framed)
        cut_views(format, &roomy.framing, bytes);
}

void fuzz_csv(struct hr_bytes input)
{
    fuzz_format(&hr_format_csv, input);
}

void fuzz_json_array(struct hr_bytes input)
{
    fuzz_format(&hr_format_json, input);
}
