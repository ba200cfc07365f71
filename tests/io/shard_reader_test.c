/* Shard readers keep to the memory limit, and do not wait for an index that is not cached. */
#include "io/shard_reader.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/random.h"
#include "io/find.h"
#include "io/index/page_reader.h"
#include "tests/support/reading.h"
#include "tests/support/runs.h"

enum { RECORDS = 20000, RECORD_BYTES = 100, CAPACITY = 500, RANGES = 300 };

static struct hr_shards shards;
static struct hr_index the_index;
static struct hr_scan_config scan = {.format = "auto",
                                     .compression = "auto",
                                     .record_size_limit = HR_MIB,
                                     .chunk_bytes = 64 * HR_KIB};

/* Those of the first two pages. With framing, RECORD_BYTES takes 7 bits. */
static size_t first_sizes[2] = {RECORD_BYTES, RECORD_BYTES};

/* A record starts with its number. */
static void make_indexed_shard(const char *path, uint64_t limit_bytes)
{
    struct hr_writer *writer;
    assert_ok(hr_writer_open(path, NULL, &writer, &error));
    for (uint64_t number = 0; number < RECORDS; number++) {
        uint8_t record[2 * RECORD_BYTES] = {0};
        uint64_t page = number / HR_INDEX_PAGE_PLACES;
        memcpy(record, &number, sizeof number);
        assert_ok(
            hr_writer_write(writer, record, page < 2 ? first_sizes[page] : RECORD_BYTES, &error));
    }
    assert_ok(hr_writer_commit(writer, &error));
    hr_writer_destroy(writer);

    assert_ok(hr_shards_find(&path, 1, NULL, &shards, &error));
    assert_ok(hr_memory_create(limit_bytes, true, &scan.memory, &error));
    assert_ok(hr_index_open(&the_index, &shards, &scan, "index", &error));
    struct hr_index_tools tools = {.reader = open_reader(WAY_PREAD, 1, NULL)};
    assert_ok(hr_scanner_create(&the_index.scan, &tools.scanner, &error));
    assert_ok(hr_shard_count(&the_index, 0, &tools, the_index.summaries, &error));
    hr_index_tools_close(&tools);
}

static uint64_t used_bytes(void)
{
    return hr_memory_usage(scan.memory).used_bytes;
}

static void close_shard(void)
{
    ck_assert_uint_eq(used_bytes(), 0);
    hr_index_close(&the_index);
    hr_shards_free(&shards);
    hr_memory_close(scan.memory);
}

static enum hr_status open_shard_reader(size_t scattered_ranges, struct hr_shard_reader **reader)
{
    struct hr_shard_reader_config config = {&shards, &the_index, &scan, true, scattered_ranges, 1};
    return hr_shard_reader_open(&config, HR_NEED_NOW, reader);
}

/* ---- Seeded ranges ---- */

static unsigned taken;
static uint64_t range_records_max;

static bool range_at(unsigned number, struct hr_range *range)
{
    struct hr_random random = {hr_derive(1, number)};
    *range = (struct hr_range){0, hr_random_below(&random, RECORDS - range_records_max),
                               .count = 1 + hr_random_below(&random, range_records_max)};
    return number < RANGES;
}

static bool peek(const struct hr_ranges *ranges, unsigned skipped, struct hr_range *range)
{
    (void)ranges;
    return range_at(taken + skipped, range);
}

static bool take(struct hr_ranges *ranges)
{
    return taken < RANGES && range_at(taken++, &ranges->rest);
}

/* Check every record. Returns how many reads were pending, at most, before the first came. */
static size_t read_ranges(size_t scattered_ranges, enum way way)
{
    struct hr_shard_reader *reader;
    struct hr_ranges ranges = {.take = take, .peek = peek};
    struct hr_record records[CAPACITY];
    struct hr_shard_read read = {.storage = open_reader(way, 2, NULL),
                                 .need = HR_NEED_NOW,
                                 .records = records,
                                 .capacity = CAPACITY};
    struct hr_range expected = {0};
    unsigned checked = 0;
    size_t pending_max = 0;
    assert_ok(open_shard_reader(scattered_ranges, &reader));
    enum hr_scan_result result;
    while ((result = hr_shard_reader_read(reader, &ranges, &read, &error)) != HR_SCAN_END) {
        if (result == HR_SCAN_WAITING) {
            if (!hr_shard_reader_busy(reader))
                ck_abort_msg("it waits for nothing");
            if (!checked && taken == 1)
                pending_max = hr_max(pending_max, hr_reader_pending(read.storage));
            hr_reader_wait(read.storage);
        } else if (result != HR_SCAN_RECORDS) {
            ck_abort_msg("%d: %s", result, error.message);
        }
        for (uint32_t i = 0; result == HR_SCAN_RECORDS && i < read.run.count; i++) {
            if (!expected.count)
                (void)range_at(checked++, &expected);
            if (hr_load64(records[i].data) != expected.first++)
                ck_abort_msg("a record of range %u is wrong", checked - 1);
            expected.count--;
        }
    }
    ck_assert(checked == RANGES && !expected.count);
    hr_reader_close(read.storage);
    hr_shard_reader_close(reader);
    return pending_max;
}

/* ---- A cold index ---- */

static int refusal; /* What a read that must not wait fails with; 0 lets it through. */
static unsigned blocking_reads;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
__typeof__(preadv2) __real_preadv2, __wrap_preadv2;
__typeof__(hr_index_file_read) __real_hr_index_file_read, __wrap_hr_index_file_read;

ssize_t __wrap_preadv2(int file, const struct iovec *parts, int count, off_t offset, int flags)
{
    errno = refusal;
    return refusal ? -1 : __real_preadv2(file, parts, count, offset, flags);
}

bool __wrap_hr_index_file_read(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    blocking_reads++;
    usleep(200);
    return __real_hr_index_file_read(descriptor, bytes, size, offset);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

START_TEST(pages_that_are_not_cached_go_through_the_reader)
{
    static const enum way ways[] = {WAY_AWKWARD, WAY_PREAD, WAY_URING_DIRECT};
    first_sizes[0] = _i % 3 ? RECORD_BYTES : (size_t)2 * RECORD_BYTES;
    make_indexed_shard(_i % 2 ? "shard.zst" : "shard", 64 * HR_MIB);
    range_records_max = _i / 2 % 2 ? 400 : 3;
    refusal = EAGAIN;
    (void)read_ranges(_i / 4 % 2 ? 100 : 0, ways[_i / 8]);
    ck_assert_uint_eq(blocking_reads, 0);
    close_shard();
}
END_TEST

START_TEST(scattered_ranges_ask_for_many_pages_at_once)
{
    make_indexed_shard("shard", 64 * HR_MIB);
    range_records_max = 3;
    refusal = EAGAIN;
    ck_assert_uint_gt(read_ranges(100, WAY_PREAD), HR_PAGES_AHEAD_MAX / 2);
    close_shard();
}
END_TEST

START_TEST(a_file_system_that_cannot_try_a_read_is_timed)
{
    make_indexed_shard("shard", 64 * HR_MIB);
    range_records_max = 3;
    refusal = EOPNOTSUPP;
    (void)read_ranges(100, WAY_AWKWARD);
    ck_assert(blocking_reads > 0 && blocking_reads < RANGES / 10);
    close_shard();
}
END_TEST

START_TEST(a_damaged_page_that_was_not_cached_is_made_again)
{
    /* With pages of one size, the directory would not be read. */
    first_sizes[0] = _i % 2 ? (size_t)2 * RECORD_BYTES : RECORD_BYTES;
    make_indexed_shard("shard", 64 * HR_MIB);
    char path[PATH_MAX];
    hr_index_path(&the_index, 0, path);
    uint64_t directory_offset = the_index.summaries->directory_offset;
    if (_i % 2)
        ck_assert_int_eq(truncate(path, (off_t)directory_offset + 400), 0);
    for (uint64_t at = 0; _i % 2 == 0 && at < directory_offset; at += 1000)
        flip_bit(path, at);
    range_records_max = 3;
    refusal = EAGAIN;
    (void)read_ranges(_i / 2 ? 100 : 0, WAY_AWKWARD);
    ck_assert_uint_gt(blocking_reads, 0);
    close_shard();
}
END_TEST

START_TEST(pages_of_one_size_need_no_directory_and_a_wrong_guess_no_scan)
{
    /* One page has a bit more for each record and the next a bit less, so the total misleads. */
    if (_i) {
        first_sizes[0] = (size_t)2 * RECORD_BYTES;
        first_sizes[1] = RECORD_BYTES / 4;
    }
    make_indexed_shard("shard", 64 * HR_MIB);
    char path[PATH_MAX];
    struct stat before;
    struct stat after;
    hr_index_path(&the_index, 0, path);
    if (!_i)
        ck_assert_int_eq(truncate(path, (off_t)the_index.summaries->directory_offset), 0);
    ck_assert_int_eq(stat(path, &before), 0);
    range_records_max = 400;
    refusal = EAGAIN;
    (void)read_ranges(100, WAY_AWKWARD);
    ck_assert(stat(path, &after) == 0 && after.st_ino == before.st_ino);
    ck_assert_uint_eq(blocking_reads, _i ? 2 : 0);
    close_shard();
}
END_TEST

START_TEST(without_memory_for_pages_they_are_waited_for)
{
    make_indexed_shard("shard", 4 * HR_MIB);
    ck_assert(hr_memory_charge(scan.memory, 2 * HR_MIB, HR_NEED_NOW));
    range_records_max = 3;
    refusal = EAGAIN;
    (void)read_ranges(100, WAY_AWKWARD);
    ck_assert_uint_gt(blocking_reads, 0);
    hr_memory_refund(scan.memory, 2 * HR_MIB);
    close_shard();
}
END_TEST

/* ---- Memory and cost ---- */

START_TEST(readers_are_small_and_count_against_the_limit)
{
    enum { READERS_MAX = 1024 };
    static struct hr_shard_reader *readers[READERS_MAX];
    make_indexed_shard("shard", 2 * HR_MIB);
    size_t count = 0;
    while (count < READERS_MAX && open_shard_reader(_i ? 8 : 0, &readers[count]) == HR_OK)
        count++;
    ck_assert(count >= 128 && count < READERS_MAX);
    while (count > 0)
        hr_shard_reader_close(readers[--count]);
    close_shard();
}
END_TEST

START_TEST(a_scanner_is_counted_once_a_range_needs_it)
{
    make_indexed_shard("shard", 64 * HR_MIB);
    struct hr_shard_reader *reader;
    assert_ok(open_shard_reader(0, &reader));
    uint64_t opened_bytes = used_bytes();
    struct hr_ranges ranges = {.rest = {0, 0, RECORDS}};
    struct hr_shard_read read = {.storage = open_reader(WAY_PREAD, 1, NULL), .need = HR_NEED_NOW};
    ck_assert(hr_memory_charge(scan.memory, 64 * HR_MIB - opened_bytes, HR_NEED_NOW));
    ck_assert_int_eq(hr_shard_reader_read(reader, &ranges, &read, &error), HR_SCAN_NO_ROOM);
    hr_memory_refund(scan.memory, 64 * HR_MIB - opened_bytes);
    ck_assert_int_eq(hr_shard_reader_read(reader, &ranges, &read, &error), HR_SCAN_RECORDS);
    ck_assert_uint_eq(used_bytes(), opened_bytes + hr_scanner_bytes());
    hr_reader_close(read.storage);
    hr_shard_reader_close(reader);
    close_shard();
}
END_TEST

START_TEST(starting_inside_a_shard_costs_nothing_or_a_frame_or_cannot_be_done)
{
    static const char *const paths[] = {"shard", "shard.zst", "shard.gz"};
    static const uint64_t bounds[][2] = {
        {0, 0}, {32 * HR_KIB, 256 * HR_KIB}, {UINT64_MAX, UINT64_MAX}};
    make_indexed_shard(paths[_i], 64 * HR_MIB);
    ck_assert_uint_ge(hr_shard_entry_cost_bytes(&the_index, 0), bounds[_i][0]);
    ck_assert_uint_le(hr_shard_entry_cost_bytes(&the_index, 0), bounds[_i][1]);
    close_shard();
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, pages_that_are_not_cached_go_through_the_reader, 24);
    tcase_add_test(tests, scattered_ranges_ask_for_many_pages_at_once);
    tcase_add_test(tests, a_file_system_that_cannot_try_a_read_is_timed);
    tcase_add_loop_test(tests, a_damaged_page_that_was_not_cached_is_made_again, 0, 4);
    tcase_add_loop_test(tests, pages_of_one_size_need_no_directory_and_a_wrong_guess_no_scan, 0, 2);
    tcase_add_test(tests, without_memory_for_pages_they_are_waited_for);
    tcase_add_loop_test(tests, readers_are_small_and_count_against_the_limit, 0, 2);
    tcase_add_test(tests, a_scanner_is_counted_once_a_range_needs_it);
    tcase_add_loop_test(tests, starting_inside_a_shard_costs_nothing_or_a_frame_or_cannot_be_done,
                        0, 3);
}
