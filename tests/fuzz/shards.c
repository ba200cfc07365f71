/*
 * Formats and codecs. An input is 8 bytes of settings, a shard and, as a further part, a Megatron
 * index. Neither the way that a shard is read nor compressing it may change its places.
 */
#include "io/format/foreign.h"
#include "io/index/check.h"
#include "tests/fuzz/fuzz.h"

#define SHARD_BYTES_MAX (64 * HR_KIB)
#define DECODED_BYTES_MAX (512 * HR_KIB)

enum { RECORDS_AT_ONCE = 64, PLACES_MAX = 4096, FAULTS_MAX = 6, FRAMES_MAX = 4 };
enum { OVERLAP = 1, BLANK_LINES = 2, ROWS = 4, DOCUMENTS = 8, DETECTED = 16 };

struct way {
    size_t chunk_bytes;
    size_t read_bytes;
    uint32_t capacity;
    const char *cpu;
};

static const struct way roomy = {64 * HR_KIB, 0, RECORDS_AT_ONCE, ""};
static const struct way cramped = {8 * HR_KIB, HR_READ_ALIGNMENT, 3, "portable"};

struct outcome {
    bool is_comparable; /* It stopped at the end or at a fault, not for length or memory. */
    bool has_ended;
    uint64_t places;
    uint64_t first_damage;
    uint64_t records; /* A digest of their numbers, offsets and bytes. */
    uint64_t faults;  /* Likewise, of their numbers, offsets and statuses. */
};

static void note_run(struct outcome *outcome, const struct hr_run *run,
                     const struct hr_record *records)
{
    for (const struct hr_record *record = records; record < records + run->count; record++) {
        /* An empty one may be found when there are no bytes at hand. */
        require(!record->size || record->data >= run->chunk->data);
        require(!record->size || record->data + record->size + HR_RECORD_SLACK_BYTES <=
                                     run->chunk->data + run->chunk->size);
        uint64_t offset = run->offset + (uint64_t)(record->data - run->anchor);
        uint64_t key = hr_derive(hr_derive(outcome->records, outcome->places++), offset);
        outcome->records = hr_derive_bytes(key, record->data, record->size);
    }
}

static struct outcome follow(struct hr_scanner *scanner, struct hr_reader *reader,
                             uint32_t capacity)
{
    struct outcome outcome = {.first_damage = HR_NO_DAMAGE};
    const hr_counter *decoded_bytes = &hr_reader_counters(reader)->decoded_bytes;
    unsigned faults = 0;
    while (faults < FAULTS_MAX && *decoded_bytes < DECODED_BYTES_MAX &&
           outcome.places < PLACES_MAX) {
        struct hr_record records[RECORDS_AT_ONCE];
        struct hr_run run;
        enum hr_scan_result result =
            hr_scanner_wait_next(scanner, reader, records, capacity, &run, &cause);
        if (result == HR_SCAN_END || result == HR_SCAN_FAILED) {
            outcome.is_comparable = result == HR_SCAN_END || cause.status != HR_LIMIT;
            outcome.has_ended = result == HR_SCAN_END;
            outcome.faults = hr_derive(outcome.faults, result);
            break;
        }
        require(run.count <= capacity && (!run.count || run.first_place == outcome.places));
        if (result == HR_SCAN_RECORDS) {
            note_run(&outcome, &run, records);
            continue;
        }
        require(*cause.message && *cause.shard && cause.record == (int64_t)outcome.places);
        if (!run.oversized)
            outcome.first_damage = hr_min(outcome.first_damage, outcome.places);
        outcome.faults =
            hr_derive(hr_derive(outcome.faults, outcome.places++), run.offset << 8 | cause.status);
        outcome.is_comparable = ++faults == FAULTS_MAX;
    }
    return outcome;
}

/* An index of the shard would be believed. */
static void check_summary(const struct hr_scanner *scanner, const struct hr_shard *shard,
                          const struct outcome *outcome)
{
    struct hr_shard_kind kind = hr_scanner_kind(scanner);
    /* The scanner only recognises a table, whose index is made by another reader. */
    if (kind.format->table)
        return;
    struct hr_index_summary summary = {
        outcome->places, outcome->first_damage, .decoded_bytes = hr_scanner_decoded_bytes(scanner),
        .seekable = !kind.codec && !(kind.framing.layout & HR_LAYOUT_FORTRAN)};
    hr_index_summary_set_kind(&summary, &kind);
    require(hr_index_summary_fits(&summary, shard));
}

static struct outcome scan(const struct hr_shard *shard, struct hr_scan_config config,
                           struct way way)
{
    static struct hr_reader_choice choice;
    require(choice.kind || hr_reader_choose("pread", &choice, &cause) == HR_OK);
    struct hr_reader_config reading = {
        .kind = choice.kind, .depth = 4, .descriptors_max = 4, .read_bytes = way.read_bytes};
    struct hr_reader *reader;
    struct hr_scanner *scanner;
    config.chunk_bytes = way.chunk_bytes;
    fresh_memory_byte = (uint8_t)way.capacity;
    require(setenv("HEADRACE_CPU", way.cpu, 1) == 0);
    require_ok(hr_memory_create(16 * HR_MIB, false, &config.memory, &cause));
    require_ok(hr_reader_open(&reading, NULL, &reader, &cause));
    require_ok(hr_scanner_create(&config, &scanner, &cause));
    hr_scanner_start(scanner, shard, 0);
    struct outcome outcome = follow(scanner, reader, way.capacity);
    if (outcome.has_ended)
        check_summary(scanner, shard, &outcome);
    hr_reader_close(reader);
    hr_scanner_destroy(scanner);
    require(hr_memory_usage(config.memory).used_bytes == 0);
    hr_memory_close(config.memory);
    return outcome;
}

static struct hr_bytes compress(const struct hr_codec *codec, struct hr_bytes plain, size_t frames)
{
    static uint8_t stored[2 * SHARD_BYTES_MAX];
    void *encoder = codec->encoder_create(1);
    struct hr_codec_io io = {plain.data, 0, true, stored, sizeof stored};
    for (; frames; frames--) {
        io.input_size = (size_t)(plain.data + plain.size - io.input) / frames;
        require(encoder && codec->encode(encoder, &io, &cause) == HR_END);
    }
    codec->encoder_destroy(encoder);
    return (struct hr_bytes){stored, sizeof stored - io.output_size};
}

static struct hr_scan_config take_config(struct hr_bytes *input)
{
    /* Later formats have targets of their own, so the eighth choice is auto. */
    size_t row = take_byte(input) % 8;
    const struct hr_format *format = row < 7 ? hr_format_at(row) : NULL;
    uint8_t flags = take_byte(input);
    uint8_t type = take_byte(input);
    uint8_t number = take_byte(input);
    uint64_t limit = take_byte(input);
    return (struct hr_scan_config){
        .format = format ? format->name : "auto",
        .compression = flags & DETECTED ? "auto" : "none",
        .record_size_limit = limit ? limit * limit : 256 * HR_KIB,
        .options = {.token_type = type % (HR_UINT64 + 1),
                    .sequence_length = flags & ROWS ? number + 1 : 0,
                    .overlap = flags & ROWS && flags & OVERLAP,
                    .splits_at_token = flags & DOCUMENTS && !(flags & ROWS),
                    .split_at_token = number,
                    .keeps_blank_lines = flags & BLANK_LINES},
    };
}

/* Repeats let a short input cross chunks. */
static struct hr_bytes repeat(struct hr_bytes part, size_t times)
{
    static uint8_t whole[SHARD_BYTES_MAX];
    size_t size = hr_min(part.size, sizeof whole);
    mend_checksums(memcpy(whole, part.data, size), size);
    size_t total = size;
    for (; times-- && total + size <= sizeof whole; total += size)
        memcpy(whole + total, whole, size);
    return (struct hr_bytes){whole, total};
}

/* Some foreign files are told by offsets that fit their size, which compression hides. */
static bool needs_its_size(struct hr_bytes bytes)
{
    struct hr_head plain = {{bytes.data, HR_FORMAT_HEAD_BYTES}, "", .size_bytes = bytes.size};
    struct hr_head compressed = {plain.bytes, "", .size_bytes = HR_UNKNOWN_END};
    return bytes.size >= HR_FORMAT_HEAD_BYTES &&
           hr_foreign_find(&plain).description != hr_foreign_find(&compressed).description;
}

void fuzz_shards(struct hr_bytes input)
{
    struct hr_scan_config config = take_config(&input);
    const struct hr_codec *codec = hr_codec_at(take_byte(&input));
    size_t frames = 1 + take_byte(&input) % FRAMES_MAX;
    size_t repeats = take_byte(&input);
    struct hr_bytes bytes = repeat(take_part(&input), repeats);
    struct hr_shard sidecar = store_file("shard.idx", input);
    struct hr_shard shard = store_file("shard", bytes);
    shard.sidecar = input.size ? &sidecar : NULL;

    struct outcome first = scan(&shard, config, roomy);
    struct outcome second = scan(&shard, config, cramped);
    if (!first.is_comparable || !second.is_comparable)
        return;
    require(second.places == first.places && second.records == first.records);
    require(second.faults == first.faults);
    if (!codec || !codec->encode || strcmp(config.compression, "none") != 0 || !bytes.size ||
        needs_its_size(bytes))
        return;

    /* A plain shard's size is known ahead, so the same fault may get another name. */
    struct hr_shard stored = store_file("stored", compress(codec, bytes, frames));
    stored.sidecar = shard.sidecar;
    config.compression = codec->name;
    second = scan(&stored, config, cramped);
    require(!second.is_comparable ||
            (second.places == first.places && second.records == first.records));
}
