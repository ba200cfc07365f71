#include "tests/support/scanning.h"

#include "base/crc32c.h"
#include "io/codec/codec.h"
#include "io/format/tfrecord.h"
#include "tests/support/suite.h"

#define DRAFT_BYTES_MAX (16 * HR_MIB)

const char *const compressions[COMPRESSION_COUNT] = {"none", "gzip", "zlib", "zstd"};

uint8_t draft[DRAFT_BYTES_MAX];
size_t draft_size;
struct found_places drafted;

void draft_record(const void *payload, size_t size)
{
    uint8_t *header = draft + draft_size;
    uint8_t *body = header + HR_TFRECORD_HEADER_BYTES;
    memmove(body, payload, size);
    hr_tfrecord_frame(body, size, header, body + size);
    drafted.items[drafted.count++] =
        (struct found_place){draft_size, size, hr_crc32c(body, size), HR_OK};
    draft_size += HR_TFRECORD_HEADER_BYTES + size + HR_TFRECORD_FOOTER_BYTES;
}

void draft_random_record(size_t size)
{
    uint8_t *payload = draft + draft_size + HR_TFRECORD_HEADER_BYTES;
    /* Half of it repeats, to give a codec something to do. */
    fill_randomly(payload, size / 2, drafted.count);
    memset(payload + size / 2, (int)drafted.count, size - size / 2);
    draft_record(payload, size);
}

uint8_t *compress_draft(const char *compression, size_t *size)
{
    static uint8_t stored[DRAFT_BYTES_MAX];
    const struct hr_codec *codec;
    assert_ok(hr_codec_find(compression, &codec, &error));
    *size = draft_size;
    if (!codec)
        return memcpy(stored, draft, draft_size);
    void *encoder = codec->encoder_create(1);
    struct hr_codec_io io = {draft, draft_size, true, stored, sizeof stored};
    ck_assert_int_eq(codec->encode(encoder, &io, &error), HR_END);
    codec->encoder_destroy(encoder);
    *size = sizeof stored - io.output_size;
    return stored;
}

struct hr_shard store_draft(const char *compression)
{
    size_t size;
    const uint8_t *stored = compress_draft(compression, &size);
    return store_shard("shard", stored, size);
}

void open_rig(struct rig *rig, enum way way, uint64_t limit_bytes)
{
    *rig =
        (struct rig){.config = {NULL, "auto", "auto", 1024 * HR_MIB, 8 * HR_KIB}, .capacity = 64};
    assert_ok(hr_memory_create(limit_bytes, true, &rig->config.memory, &error));
    rig->reader = open_reader(way, 1, &rig->counters);
}

void start_rig(struct rig *rig, const struct hr_shard *shard, uint64_t first_place)
{
    if (!rig->scanner)
        assert_ok(hr_scanner_create(&rig->config, &rig->scanner, &error));
    hr_scanner_start(rig->scanner, shard, first_place);
}

void close_rig(struct rig *rig)
{
    hr_reader_close(rig->reader);
    hr_scanner_destroy(rig->scanner);
    ck_assert_uint_eq(hr_memory_usage(rig->config.memory).used_bytes, 0);
    hr_memory_close(rig->config.memory);
}

void note_places(struct found_places *places, enum hr_scan_result result, const struct hr_run *run,
                 const struct hr_record *records)
{
    if (places->count + run->count > PLACES_MAX)
        ck_abort_msg("too many places");
    if (result == HR_SCAN_DAMAGE) {
        ck_assert(error.record == (int64_t)run->first_place &&
                  error.offset == (int64_t)run->offset);
        places->items[places->count++] = (struct found_place){run->offset, 0, 0, error.status};
        places->bad_count++;
        return;
    }
    for (const struct hr_record *record = records; record < records + run->count; record++) {
        if (record->data < run->chunk->data || record->data + record->size + HR_RECORD_SLACK_BYTES >
                                                   run->chunk->data + run->chunk->size)
            ck_abort_msg("a record and its slack are not inside their chunk");
        places->items[places->count++] =
            (struct found_place){run->offset + (uint64_t)(record->data - run->anchor), record->size,
                                 hr_crc32c(record->data, record->size), HR_OK};
    }
}

const struct found_places *scan(struct rig *rig, const struct hr_shard *shard, uint64_t first_place)
{
    static struct found_places places;
    static struct hr_record records[PLACES_MAX];
    struct hr_error first_error = {0};
    struct hr_run run;
    enum hr_scan_result result;
    places.count = places.bad_count = 0;
    start_rig(rig, shard, first_place);
    while ((result = hr_scanner_wait_next(rig->scanner, rig->reader, records, rig->capacity, &run,
                                          &error)) != HR_SCAN_END) {
        if (result == HR_SCAN_FAILED)
            ck_abort_msg("%s", error.message);
        if (run.count > rig->capacity ||
            (run.count && run.first_place != first_place + places.count))
            ck_abort_msg("a run is too long or misnumbered");
        if (result == HR_SCAN_DAMAGE && !places.bad_count)
            first_error = error;
        note_places(&places, result, &run, records);
    }
    ck_assert(!hr_scanner_busy(rig->scanner));
    error = first_error;
    return &places;
}

void assert_same_places(const struct found_place *found, const struct found_place *expected,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (memcmp(&found[i], &expected[i], sizeof *found) != 0)
            ck_abort_msg("place %zu of %zu differs", i, count);
    }
}
