/* Sound shards. scanner_damage_test.c has the others. */
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/scanning.h"
#include "tests/support/suite.h"

#define AMPLE_BYTES (1024 * HR_MIB)

static struct rig rig;
static struct hr_record records[64];
static struct hr_run run;

static void assert_yields_draft(const struct hr_shard *shard, uint64_t first_place)
{
    const struct found_places *found = scan(&rig, shard, first_place);
    ck_assert_msg(!found->bad_count, "%s", error.message);
    ck_assert_uint_eq(found->count, drafted.count - hr_min(first_place, drafted.count));
    assert_same_places(found->items, drafted.items + first_place, found->count);
}

/* Mostly short records, with some larger than a page, a chunk or a read. */
static void draft_mixture(size_t count)
{
    struct hr_random random = {count};
    for (size_t i = 0; i < count; i++) {
        uint64_t kind = hr_random_below(&random, 400);
        uint64_t bound = kind == 0 ? 700000 : kind < 10 ? 20000 : 700;
        draft_random_record(hr_random_below(&random, bound));
    }
}

START_TEST(the_framing_is_tensorflows)
{
    draft_record("", 0);
    draft_record("123456789", 9);
    ck_assert_mem_eq(draft,
                     "\0\0\0\0\0\0\0\0\x29\x03\x98\x07\xd8\xea\x82\xa2"
                     "\x09\0\0\0\0\0\0\0\x37\xf9\x71\x39"
                     "123456789\xe5\xb0\x8a\xc7",
                     draft_size);
}
END_TEST

START_TEST(places_depend_on_the_bytes_alone)
{
    static const struct {
        size_t chunk_bytes;
        uint32_t capacity;
        uint64_t limit_bytes; /* A low one keeps chunks from growing. */
        const char *cpu;
    } settings[] = {{1, 1, 16 * HR_MIB, "portable"},
                    {20000, 7, AMPLE_BYTES, ""},
                    {256 * HR_KIB, 1000, 16 * HR_MIB, ""},
                    {2 * HR_MIB, PLACES_MAX, AMPLE_BYTES, ""}};
    draft_mixture(2000);
    struct hr_shard shard = store_draft(compressions[_i]);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        for (size_t i = 0; i < HR_COUNT_OF(settings); i++) {
            setenv("HEADRACE_CPU", settings[i].cpu, 1);
            open_rig(&rig, way, settings[i].limit_bytes);
            rig.config.chunk_bytes = settings[i].chunk_bytes;
            rig.capacity = settings[i].capacity;
            if (i == 1)
                evict_shard(&shard);
            assert_yields_draft(&shard, 0);
            ck_assert_str_eq(hr_scanner_kind(rig.scanner).format->name, "tfrecord");
            ck_assert_str_eq(hr_scanner_compression(rig.scanner), compressions[_i]);
            ck_assert_uint_eq(hr_counter_read(&rig.counters.read_bytes), shard.size_bytes);
            ck_assert_uint_eq(hr_counter_read(&rig.counters.decoded_bytes), draft_size);
            close_rig(&rig);
        }
    }
}
END_TEST

START_TEST(a_shard_may_end_anywhere_near_the_end_of_a_chunk)
{
    open_rig(&rig, _i ? WAY_PREAD : WAY_AWKWARD, 12 * HR_MIB);
    for (size_t size = 8 * HR_KIB - 100; size < 8 * HR_KIB + 100; size++) {
        draft_size = drafted.count = 0;
        for (size_t i = 0; i < 8; i++)
            draft_random_record(1000 - 16);
        draft_random_record(size - draft_size - 16);
        struct hr_shard shard = store_draft(compressions[_i]);
        assert_yields_draft(&shard, 0);
    }
    close_rig(&rig);
}
END_TEST

START_TEST(records_larger_than_any_chunk_are_read)
{
    static const size_t sizes[] = {5 * HR_MIB, 1, 0, 4 * HR_MIB, 3 * HR_MIB, 10};
    for (size_t i = 0; i < HR_COUNT_OF(sizes); i++)
        draft_random_record(sizes[i]);
    struct hr_shard shard = store_draft("none");
    open_rig(&rig, _i, AMPLE_BYTES);
    assert_yields_draft(&shard, 0);
    close_rig(&rig);
}
END_TEST

START_TEST(a_scan_can_start_at_any_place)
{
    draft_mixture(300);
    struct hr_shard shard = store_draft(compressions[_i]);
    open_rig(&rig, WAY_AWKWARD, AMPLE_BYTES);
    static const uint64_t places[] = {1, 63, 64, 65, 299, 300, 301};
    for (size_t i = 0; i < HR_COUNT_OF(places); i++) {
        /* Leave a scan half done, too. */
        start_rig(&rig, &shard, 0);
        do
            hr_scanner_wait_next(rig.scanner, rig.reader, records, 1, &run, &error);
        while (!run.count);
        hr_scanner_settle(rig.scanner, rig.reader);
        assert_yields_draft(&shard, places[i]);
    }
    close_rig(&rig);
}
END_TEST

START_TEST(empty_shards_have_no_places)
{
    open_rig(&rig, WAY_URING_DIRECT, AMPLE_BYTES);
    struct hr_shard shard = store_draft(compressions[_i]);
    assert_yields_draft(&shard, 0);
    close_rig(&rig);

    open_rig(&rig, WAY_URING, AMPLE_BYTES);
    rig.config.compression = compressions[_i];
    assert_yields_draft(&shard, 0);
    shard = store_shard("shard", "", 0);
    assert_yields_draft(&shard, 0);
    close_rig(&rig);
}
END_TEST

START_TEST(a_length_that_looks_like_a_codecs_magic_is_a_length)
{
    static const size_t sizes[] = {0x9c78, 0x0178, 0x088b1f};
    draft_random_record(sizes[_i]);
    struct hr_shard shard = store_draft("none");
    open_rig(&rig, WAY_PREAD, AMPLE_BYTES);
    assert_yields_draft(&shard, 0);
    close_rig(&rig);
}
END_TEST

START_TEST(one_scanner_reads_shards_of_every_compression_in_steady_memory)
{
    draft_mixture(500);
    open_rig(&rig, WAY_PREAD, AMPLE_BYTES);
    uint64_t peak_bytes = 0;
    for (size_t i = 0; i < (size_t)8 * COMPRESSION_COUNT; i++) {
        struct hr_shard shard = store_draft(compressions[i / 2 % COMPRESSION_COUNT]);
        assert_yields_draft(&shard, 0);
        if (i < (size_t)4 * COMPRESSION_COUNT)
            peak_bytes = hr_memory_usage(rig.config.memory).peak_bytes;
    }
    ck_assert_uint_eq(hr_memory_usage(rig.config.memory).peak_bytes, peak_bytes);
    close_rig(&rig);
}
END_TEST

START_TEST(a_small_shard_gets_a_small_chunk)
{
    draft_random_record(100);
    struct hr_shard shard = store_draft("none");
    open_rig(&rig, WAY_AWKWARD, AMPLE_BYTES);
    rig.config.chunk_bytes = HR_MIB;
    assert_yields_draft(&shard, 0);
    ck_assert_uint_le(hr_memory_usage(rig.config.memory).peak_bytes, 8 * HR_KIB);
    close_rig(&rig);
}
END_TEST

/* Every call is first made with all free memory taken away. */
START_TEST(nothing_is_lost_when_memory_is_refused)
{
    static struct found_places found;
    const uint64_t limit_bytes = 32 * HR_MIB;
    draft_mixture(1000);
    struct hr_shard shard = store_draft(compressions[_i]);
    open_rig(&rig, WAY_AWKWARD, limit_bytes);
    start_rig(&rig, &shard, 0);
    size_t refusals = 0;
    for (enum hr_scan_result result = HR_SCAN_RECORDS; result != HR_SCAN_END;) {
        uint64_t free_bytes = limit_bytes - hr_memory_usage(rig.config.memory).used_bytes;
        uint64_t taken_bytes = result == HR_SCAN_NO_ROOM ? 0 : free_bytes;
        ck_assert(hr_memory_charge(rig.config.memory, taken_bytes, HR_NEED_NOW));
        result = hr_scanner_next(rig.scanner, rig.reader, HR_NEED_NOW, records, 64, &run, &error);
        hr_memory_refund(rig.config.memory, taken_bytes);
        ck_assert(result != HR_SCAN_FAILED && result != HR_SCAN_DAMAGE);
        refusals += result == HR_SCAN_NO_ROOM;
        if (result == HR_SCAN_WAITING)
            hr_reader_wait(rig.reader);
        if (result == HR_SCAN_RECORDS)
            note_places(&found, result, &run, records);
    }
    ck_assert_uint_gt(refusals, 3);
    ck_assert_uint_eq(found.count, drafted.count);
    assert_same_places(found.items, drafted.items, found.count);
    close_rig(&rig);
}
END_TEST

static enum hr_scan_result skip_records(const struct hr_shard *shard)
{
    start_rig(&rig, shard, 0);
    enum hr_scan_result result;
    do
        result = hr_scanner_wait_next(rig.scanner, rig.reader, records, 64, &run, &error);
    while (result == HR_SCAN_RECORDS);
    ck_assert(!hr_scanner_busy(rig.scanner));
    return result;
}

START_TEST(a_record_that_memory_cannot_hold_fails_a_caller_that_sleeps)
{
    draft_random_record(1);
    draft_random_record(2 * HR_MIB);
    struct hr_shard shard = store_draft("none");
    open_rig(&rig, WAY_AWKWARD, HR_MIB);
    ck_assert_int_eq(skip_records(&shard), HR_SCAN_FAILED);
    ck_assert_int_eq(error.status, HR_LIMIT);
    assert_says("shard: record 1 at offset 17: reading it needs 2");
    close_rig(&rig);
}
END_TEST

START_TEST(a_failure_of_any_read_fails_the_scan)
{
    draft_mixture(200);
    struct hr_shard shard = store_draft(compressions[_i]);
    open_rig(&rig, WAY_AWKWARD, 12 * HR_MIB);
    int transfers = 0;
    for (;; transfers++) {
        awkward_transfers_left = transfers;
        enum hr_scan_result result = skip_records(&shard);
        if (result == HR_SCAN_END)
            break;
        ck_assert_int_eq(result, HR_SCAN_FAILED);
        assert_says("shard: cannot read: Input/output error");
    }
    ck_assert_int_gt(transfers, 3);
    close_rig(&rig);
}
END_TEST

START_TEST(unknown_names_are_refused)
{
    struct hr_scanner *scanner;
    struct hr_scan_config config = {.format = "xlsx", .compression = "auto"};
    assert_fails(hr_scanner_create(&config, &scanner, &error), HR_INVALID, "auto, tfrecord");
    config = (struct hr_scan_config){.format = "tfrecord", .compression = "rar"};
    assert_fails(hr_scanner_create(&config, &scanner, &error), HR_INVALID, "\"rar\"");
}
END_TEST

void add_tests(TCase *tests)
{
    const int all = COMPRESSION_COUNT;
    tcase_add_test(tests, the_framing_is_tensorflows);
    tcase_add_loop_test(tests, places_depend_on_the_bytes_alone, 0, all);
    tcase_add_loop_test(tests, a_shard_may_end_anywhere_near_the_end_of_a_chunk, 0, all);
    tcase_add_loop_test(tests, records_larger_than_any_chunk_are_read, 0, WAY_COUNT);
    tcase_add_loop_test(tests, a_scan_can_start_at_any_place, 0, all);
    tcase_add_loop_test(tests, empty_shards_have_no_places, 0, all);
    tcase_add_loop_test(tests, a_length_that_looks_like_a_codecs_magic_is_a_length, 0, 3);
    tcase_add_test(tests, one_scanner_reads_shards_of_every_compression_in_steady_memory);
    tcase_add_test(tests, a_small_shard_gets_a_small_chunk);
    tcase_add_loop_test(tests, nothing_is_lost_when_memory_is_refused, 0, all);
    tcase_add_test(tests, a_record_that_memory_cannot_hold_fails_a_caller_that_sleeps);
    tcase_add_loop_test(tests, a_failure_of_any_read_fails_the_scan, 0, all);
    tcase_add_test(tests, unknown_names_are_refused);
}
