/* An index that was made by arithmetic or by many threads is byte for byte that of a plain scan. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

#include "base/random.h"
#include "io/format/tfrecord.h"
#include "io/index/parallel.h"
#include "io/index/writer.h"
#include "io/shard_reader.h"
#include "tests/support/reading.h"
#include "tests/support/suite.h"

enum {
    HELPERS = 3,
    SHARD_BYTES = 1 << 20,
    LONG_SHARD_BYTES = 2 * SHARD_BYTES,
    NPY_HEADER_BYTES = 128
};

static uint8_t bytes[3 * SHARD_BYTES];
static size_t size;
static bool is_compressed;
static struct hr_random dice;

static uint64_t roll(uint64_t sides)
{
    return hr_random_below(&dice, sides);
}

/* ---- Shards ---- */

/* Mostly up to usual, and now and then longer than several parts. */
static size_t roll_length(size_t usual)
{
    return roll(400) ? roll(usual + 1) : roll(100000);
}

/* Some of it starts with a zstd frame, which compression leaves as it is. */
static void add_noise(size_t count)
{
    fill_randomly(bytes + size, count, roll(UINT32_MAX));
    if (count > 100 && !roll(50))
        (void)ZSTD_compress(bytes + size, count, "false", 5, 1);
    size += count;
}

/* Its payload is TFRecords so many levels deep, and some of those have no bytes around them. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void add_tfrecord(size_t usual, unsigned depth)
{
    uint8_t *header = bytes + size;
    size += HR_TFRECORD_HEADER_BYTES;
    uint8_t *payload = bytes + size;
    for (uint64_t inner = depth ? roll(12) : 0; inner > 0 && size < SHARD_BYTES; inner--)
        add_tfrecord(usual, depth - 1);
    add_noise(depth && roll(2) ? 0 : roll_length(usual));
    hr_tfrecord_frame(payload, (size_t)(bytes + size - payload), header, bytes + size);
    size += HR_TFRECORD_FOOTER_BYTES;
}

static void add_line(size_t usual, bool is_json)
{
    bool is_blank = size && !roll(5);
    if (is_json && !is_blank)
        size += (size_t)sprintf((char *)bytes + size, "{\"a\":");
    size_t length = is_blank ? roll(3) * roll_length(2) : roll_length(usual);
    memset(bytes + size, is_blank ? ' ' : '7', length);
    size += length;
    size += (size_t)sprintf((char *)bytes + size, roll(4) ? "\n" : "\r\n");
}

/* The token 0x0100 ends it. Read one byte off, the others spell that token too. */
static void add_document(size_t usual)
{
    for (size_t tokens = roll_length(usual) / 2; tokens > 0; tokens--, size += 2)
        memcpy(bytes + size, (uint8_t[]){1, 0}, 2);
    memcpy(bytes + size, (uint8_t[]){0, 1}, 2);
    size += 2;
}

static void add_npy_header(const char *shape)
{
    memset(bytes, ' ', NPY_HEADER_BYTES);
    memcpy(bytes, (uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_BYTES - 10, 0}, 10);
    int length = sprintf((char *)bytes + 10,
                         "{'descr': '<u2', 'fortran_order': False, 'shape': (%s), }", shape);
    bytes[10 + length] = ' ';
    bytes[NPY_HEADER_BYTES - 1] = '\n';
    size = NPY_HEADER_BYTES;
}

/*
 * Frames pay no heed to records, and now and then one is empty or skippable. A long shard has one
 * in its middle that is too long to seek in.
 */
static void compress_in_frames(size_t usual)
{
    static uint8_t plain[sizeof bytes];
    size_t plain_size = size;
    memcpy(plain, bytes, size);
    size = 0;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    (void)ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, (int)roll(2));
    for (size_t at = 0, length; at < plain_size; at += length) {
        length = roll(20) ? hr_min(roll(usual), plain_size - at) : 0;
        if (plain_size >= LONG_SHARD_BYTES && at >= SHARD_BYTES / 2 && at < SHARD_BYTES)
            length = HR_FRAME_LEAD_BYTES_MAX + SHARD_BYTES / 8;
        size += ZSTD_compress2(context, bytes + size, sizeof bytes - size, plain + at, length);
        if (!roll(30)) {
            memcpy(bytes + size, (uint8_t[8]){0x50, 0x2a, 0x4d, 0x18}, 8);
            size += 8;
        }
    }
    ZSTD_freeCCtx(context);
}

/* The start is spared, since it says what the shard is. */
static void damage(uint64_t harms_max)
{
    for (uint64_t harms = 1 + roll(harms_max); harms > 0; harms--) {
        size_t at = size / 8 + roll(size - size / 8);
        if (roll(3))
            bytes[at] ^= (uint8_t)(1 + roll(255));
        else
            memset(bytes + at, 0, roll(roll(4) ? 40 : 30000));
    }
    size -= roll(2) * roll(size / 4);
}

/* ---- Indexing ---- */

struct file {
    size_t size;
    uint8_t bytes[SHARD_BYTES];
};

static struct hr_shard shard;
static struct hr_shards shards;
static struct hr_index the_index;
static struct hr_io_counters counters;

static void open_index(const char *format, struct hr_format_options options, uint64_t limit_bytes)
{
    shard = store_shard("shard", bytes, size);
    shards = (struct hr_shards){.items = &shard, .count = 1, .storage = shard.storage};
    struct hr_scan_config config = {.format = format,
                                    .compression = is_compressed ? "zstd" : "none",
                                    .chunk_bytes = 8 * HR_KIB,
                                    .options = options};
    assert_ok(hr_memory_create(limit_bytes, true, &config.memory, &error));
    assert_ok(hr_index_open(&the_index, &shards, &config, "index", &error));
}

static void close_index(void)
{
    ck_assert_uint_eq(hr_memory_usage(the_index.scan.memory).used_bytes, 0);
    hr_memory_close(the_index.scan.memory);
    hr_index_close(&the_index);
}

static void open_tools(struct hr_index_tools *tools, enum way way, struct hr_io_counters *counted)
{
    tools->reader = open_reader(way, 1, counted);
    ck_assert_int_eq(hr_scanner_create(&the_index.scan, &tools->scanner, NULL), HR_OK);
}

static void take_file(struct file *file)
{
    char path[PATH_MAX];
    hr_index_path(&the_index, 0, path);
    int descriptor = open(path, O_RDONLY);
    file->size = (size_t)read(descriptor, file->bytes, sizeof file->bytes);
    ck_assert(file->size < sizeof file->bytes && close(descriptor) == 0 && unlink(path) == 0);
}

static void index_plainly(struct file *file)
{
    static struct hr_index_writer writer;
    struct hr_index_tools tools = {0};
    open_tools(&tools, WAY_PREAD, NULL);
    hr_index_writer_open(&writer, &the_index, 0, &error);
    hr_scanner_start(tools.scanner, &shard, 0);
    hr_scanner_on_frame(tools.scanner, hr_index_writer_add_frame, &writer);
    struct hr_record record;
    struct hr_run run;
    enum hr_scan_result result;
    while ((result = hr_scanner_wait_next(tools.scanner, tools.reader, &record, 1, &run, &error)) !=
           HR_SCAN_END) {
        if (result == HR_SCAN_FAILED)
            ck_abort_msg("%s", error.message);
        if (result == HR_SCAN_DAMAGE && !run.oversized)
            writer.summary.first_damage = hr_min(writer.summary.first_damage, run.first_place);
        hr_index_writer_add_places(&writer, hr_scanner_kind(tools.scanner).codec, &run.offset,
                                   run.count);
    }
    struct hr_shard_kind kind = hr_scanner_kind(tools.scanner);
    hr_index_writer_finish(&writer, &kind, hr_scanner_decoded_bytes(tools.scanner));
    assert_ok(hr_index_writer_close(&writer));
    hr_index_tools_close(&tools);
    take_file(file);
}

/* Returns how many bytes the team read for it. */
static uint64_t index_and_compare(struct hr_scan_team *team, enum way way)
{
    static struct file expected;
    static struct file found;
    index_plainly(&expected);
    struct hr_index_tools tools = {.team = team};
    struct hr_index_summary summary;
    open_tools(&tools, way, &counters);
    assert_ok(hr_shard_count(&the_index, 0, &tools, &summary, &error));
    hr_index_tools_close(&tools);
    take_file(&found);
    ck_assert_uint_eq(found.size, expected.size);
    ck_assert(memcmp(found.bytes, expected.bytes, found.size) == 0);
    return tools.helped_bytes;
}

static void *help(void *team)
{
    struct hr_index_tools tools = {.team = team};
    open_tools(&tools, WAY_PREAD, NULL);
    hr_scan_team_help(&tools);
    hr_index_tools_close(&tools);
    return NULL;
}

static void start_team(struct hr_scan_team *team, pthread_t helpers[HELPERS])
{
    hr_scan_team_join(team);
    for (size_t i = 0; i < HELPERS; i++)
        ck_assert_int_eq(pthread_create(&helpers[i], NULL, help, team), 0);
    while (team->helpers < HELPERS)
        usleep(100);
}

static void end_team(struct hr_scan_team *team, const pthread_t helpers[HELPERS])
{
    hr_scan_team_leave(team);
    for (size_t i = 0; i < HELPERS; i++)
        pthread_join(helpers[i], NULL);
}

/* ---- Tests ---- */

START_TEST(a_team_makes_the_index_of_a_plain_scan)
{
    enum { TFRECORD, NESTED, LINES, JSONL, DOCUMENTS, KINDS };
    static const char *const formats[KINDS] = {"tfrecord", "tfrecord", "lines", "jsonl", "flat"};
    dice = (struct hr_random){(uint64_t)_i};
    int kind = _i % KINDS;
    is_compressed = _i % 2;
    size_t usual = (size_t)4 << roll(9);
    for (size_t goal = is_compressed && !roll(6) ? LONG_SHARD_BYTES : SHARD_BYTES; size < goal;) {
        if (kind == DOCUMENTS)
            add_document(usual);
        else if (kind >= LINES)
            add_line(usual, kind == JSONL);
        else
            add_tfrecord(usual, kind == NESTED ? (unsigned)roll(3) : 0);
    }
    if (_i / KINDS % 3)
        damage(20);
    if (is_compressed)
        compress_in_frames((size_t)256 << roll(10));
    if (is_compressed && !roll(3))
        damage(1);
    struct hr_format_options options = {.keeps_blank_lines = kind == LINES && roll(2)};
    if (kind == DOCUMENTS)
        options = (struct hr_format_options){
            .token_type = HR_UINT16, .splits_at_token = true, .split_at_token = 0x0100};
    /* The smaller limit has room for only some of the lists and decoders. */
    open_index(formats[kind], options, roll(3) ? 256 * HR_MIB : (is_compressed ? 24 : 3) * HR_MIB);
    if (!roll(3))
        the_index.scan.record_size_limit = 50000;
    struct hr_scan_team team = HR_SCAN_TEAM(HR_KIB << roll(7));
    pthread_t helpers[HELPERS];
    start_team(&team, helpers);
    (void)index_and_compare(&team, roll(WAY_COUNT));
    end_team(&team, helpers);
    close_index();
}
END_TEST

START_TEST(the_owner_does_not_read_what_helpers_have_listed)
{
    while (size < SHARD_BYTES)
        add_tfrecord(100, 0);
    is_compressed = _i;
    if (is_compressed)
        compress_in_frames(8 * HR_KIB);
    open_index("tfrecord", (struct hr_format_options){0}, 256 * HR_MIB);
    struct hr_scan_team team = HR_SCAN_TEAM(64 * HR_KIB);
    pthread_t helpers[HELPERS];
    start_team(&team, helpers);
    /* The scheduler decides how much the helpers get to do. */
    bool is_spared = false;
    for (int tries = 0; !is_spared && tries < 1000; tries++) {
        uint64_t before = hr_counter_read(&counters.read_bytes);
        uint64_t helped_bytes = index_and_compare(&team, WAY_PREAD);
        is_spared = helped_bytes && hr_counter_read(&counters.read_bytes) - before < size * 3 / 4;
    }
    ck_assert(is_spared);
    end_team(&team, helpers);
    close_index();
}
END_TEST

START_TEST(fixed_rows_are_indexed_without_reading_them)
{
    enum { FLAT, NPY_RUN, NPY_ROWS, KINDS };
    dice = (struct hr_random){(uint64_t)_i};
    int kind = _i % KINDS;
    uint64_t row_tokens = 1 + roll(roll(2) ? 8 : 2000);
    uint64_t rows = _i % 4 ? SHARD_BYTES / 2 / row_tokens : roll(5);
    uint64_t tokens = rows * row_tokens + (kind == NPY_ROWS ? 0 : roll(2) * roll(row_tokens + 2));
    char shape[64];
    (void)sprintf(shape, kind == NPY_ROWS ? "%lu, %lu" : "%lu,", kind == NPY_ROWS ? rows : tokens,
                  row_tokens);
    if (kind != FLAT)
        add_npy_header(shape);
    /* It may be cut short, or have bytes left over. */
    size += 2 * tokens + roll(2) * roll(5);
    size -= roll(3) ? 0 : roll(hr_min(2 * tokens, 6 * row_tokens) + 1);
    struct hr_format_options options = {.token_type = HR_UINT16};
    if (kind != NPY_ROWS) {
        options.sequence_length = row_tokens;
        options.overlap = roll(2);
    }
    open_index(kind == FLAT ? "flat" : "npy", options, 64 * HR_MIB);
    /* Slow storage is read far ahead of the header, which would hide what is spared. */
    (void)index_and_compare(NULL, WAY_PREAD);
    ck_assert_uint_lt(hr_counter_read(&counters.read_bytes), SHARD_BYTES / 8);
    close_index();
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, a_team_makes_the_index_of_a_plain_scan, 300);
    tcase_add_loop_test(tests, the_owner_does_not_read_what_helpers_have_listed, 0, 2);
    add_seeded_test(tests, fixed_rows_are_indexed_without_reading_them, 120);
}
