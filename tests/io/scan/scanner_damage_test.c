/* Damage is never a clean end, never yields a wrong record, and costs no more than it must. */
#include "base/numbers.h"
#include "base/random.h"
#include "io/format/tfrecord.h"
#include "tests/support/scanning.h"
#include "tests/support/suite.h"

#define LIMIT_BYTES (4096 * HR_MIB)

static struct rig rig;

static void open_usual_rig(void)
{
    open_rig(&rig, WAY_PREAD, LIMIT_BYTES);
}

static void close_usual_rig(void)
{
    close_rig(&rig);
}

static const struct found_places *scan_bytes(const void *bytes, size_t size)
{
    struct hr_shard shard = store_shard("shard", bytes, size);
    return scan(&rig, &shard, 0);
}

static const struct found_places *scan_draft(const char *compression)
{
    struct hr_shard shard = store_draft(compression);
    return scan(&rig, &shard, 0);
}

static void draft_few(void)
{
    static const size_t sizes[] = {5, 0, 70, 9};
    for (size_t i = 0; i < HR_COUNT_OF(sizes); i++)
        draft_random_record(sizes[i]);
}

static size_t places_before(uint64_t offset)
{
    size_t count = 0;
    while (count < drafted.count && drafted.items[count].offset < offset)
        count++;
    return count;
}

static void expect_bad(size_t place, enum hr_status status)
{
    drafted.items[place] = (struct found_place){drafted.items[place].offset, 0, 0, status};
}

static void assert_as_drafted(const struct found_places *found)
{
    ck_assert_uint_eq(found->count, drafted.count);
    assert_same_places(found->items, drafted.items, found->count);
}

START_TEST(a_cut_of_the_records_is_found_at_any_byte)
{
    draft_few();
    while (--draft_size > 0) {
        size_t count = places_before(draft_size);
        bool between = count < drafted.count && drafted.items[count].offset == draft_size;
        drafted.count = count;
        if (!between)
            expect_bad(count - 1, HR_DAMAGED);
        assert_as_drafted(scan_draft(compressions[_i]));
        if (!between)
            assert_says("cut short");
    }
}
END_TEST

START_TEST(a_cut_of_the_compressed_bytes_is_found_at_any_byte)
{
    draft_few();
    size_t size;
    const uint8_t *stored = compress_draft(compressions[_i], &size);
    for (size_t kept = 1; kept < size; kept++) {
        const struct found_places *found = scan_bytes(stored, kept);
        ck_assert_uint_eq(found->bad_count, 1);
        assert_same_places(found->items, drafted.items, found->count - 1);
        assert_says("cut short");
        if (kept == size - 1)
            ck_assert_uint_eq(found->count, drafted.count + 1);
    }
}
END_TEST

START_TEST(a_flipped_bit_costs_its_record_alone)
{
    /* One payload is itself a shard, whose records must not be taken for the outer one's. */
    draft_few();
    draft_record(draft, draft_size);
    draft_random_record(3);
    for (size_t bit = 0; bit < 8 * draft_size; bit++) {
        size_t place = places_before(bit / 8 + 1) - 1;
        struct found_place good = drafted.items[place];
        expect_bad(place, HR_DAMAGED);
        draft[bit / 8] ^= 1 << bit % 8;
        assert_as_drafted(scan_bytes(draft, draft_size));
        assert_says(bit / 8 < good.offset + HR_TFRECORD_HEADER_BYTES ? "its length"
                                                                     : "its payload");
        draft[bit / 8] ^= 1 << bit % 8;
        drafted.items[place] = good;
    }
}
END_TEST

/* Some bits, such as those of a gzip header's time, mean nothing. */
START_TEST(a_flipped_compressed_bit_is_reported_or_harmless)
{
    draft_few();
    size_t size;
    uint8_t *stored = compress_draft(compressions[_i], &size);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        stored[bit / 8] ^= 1 << bit % 8;
        const struct found_places *found = scan_bytes(stored, size);
        stored[bit / 8] ^= 1 << bit % 8;
        if (!found->bad_count)
            assert_as_drafted(found);
        else
            assert_same_places(found->items, drafted.items, (size_t)error.record);
    }
}
END_TEST

START_TEST(trailing_garbage_is_one_place)
{
    draft_few();
    size_t size;
    uint8_t *stored = compress_draft(compressions[_i], &size);
    drafted.items[drafted.count++] = (struct found_place){draft_size, 0, 0, HR_DAMAGED};
    static const size_t sizes[] = {1, 11, 12, 16, 100, 30000};
    for (size_t i = 0; i < HR_COUNT_OF(sizes); i++) {
        fill_randomly(stored + size, sizes[i], 5);
        assert_as_drafted(scan_bytes(stored, size + sizes[i]));
    }
}
END_TEST

START_TEST(a_run_of_broken_framing_is_one_place)
{
    for (size_t i = 0; i < 1000; i++)
        draft_random_record(50 + i % 90);
    /* From the start of one record to the middle of a later one, over several chunks. */
    const size_t first = _i % 2 ? 0 : 100;
    const size_t last = 600;
    uint64_t start = drafted.items[first].offset;
    memset(draft + start, 0, drafted.items[last].offset + 30 - start);
    expect_bad(first, HR_DAMAGED);
    memmove(drafted.items + first + 1, drafted.items + last + 1,
            (drafted.count - last - 1) * sizeof *drafted.items);
    drafted.count -= last - first;
    struct hr_shard shard = store_draft(compressions[_i / 2]);
    assert_as_drafted(scan(&rig, &shard, 0));

    const struct found_places *rest = scan(&rig, &shard, first + 1);
    ck_assert_uint_eq(rest->count, drafted.count - first - 1);
    assert_same_places(rest->items, drafted.items + first + 1, rest->count);
}
END_TEST

START_TEST(damaged_places_depend_on_the_bytes_alone)
{
    static struct found_places expected;
    struct hr_random random = {(uint64_t)_i};
    for (size_t i = 0; i < 600; i++)
        draft_random_record(hr_random_below(&random, i % 50 ? 600 : 30000));
    for (int round = 0; round < 20; round++) {
        size_t size;
        uint8_t *stored = compress_draft(compressions[_i], &size);
        for (int spot = 0; spot < (_i ? 1 : 30); spot++)
            fill_randomly(stored + hr_random_below(&random, size - 300), 1 + round * 15, round);
        struct hr_shard shard = store_shard("shard", stored, size);
        expected = *scan(&rig, &shard, 0);
        ck_assert_uint_gt(expected.bad_count, 0);

        struct rig other;
        open_rig(&other, WAY_AWKWARD, 16 * HR_MIB);
        other.config.chunk_bytes = (size_t)(round + 3) * 12 * HR_KIB;
        other.capacity = 1 + round;
        const struct found_places *found = scan(&other, &shard, 0);
        ck_assert_uint_eq(found->count, expected.count);
        assert_same_places(found->items, expected.items, found->count);
        close_rig(&other);
    }
}
END_TEST

START_TEST(a_record_above_the_limit_is_passed_without_room_for_it)
{
    draft_random_record(1000);
    draft_random_record(1001);
    draft_random_record(3 * HR_MIB);
    draft_random_record(7);
    expect_bad(1, HR_LIMIT);
    expect_bad(2, HR_LIMIT);
    rig.config.record_size_limit = 1000;
    assert_as_drafted(scan_draft(compressions[_i]));
    assert_says("record 1 at offset 1016: it declares 1001 bytes, but record_size_limit is 1000");
    ck_assert_uint_lt(hr_memory_usage(rig.config.memory).peak_bytes, HR_MIB);
}
END_TEST

START_TEST(a_length_past_the_end_is_a_cut_and_gets_no_room)
{
    static const uint64_t lengths[] = {500 * HR_MIB, (uint64_t)1 << 63, UINT64_MAX};
    draft_few();
    draft_random_record(100000);
    /* A header is the framing of a length. */
    uint8_t *header = draft + drafted.items[4].offset;
    uint8_t unused[HR_TFRECORD_HEADER_BYTES];
    memcpy(header, &lengths[_i], 8);
    hr_tfrecord_frame(header, 8, unused, header + 8);
    expect_bad(4, HR_DAMAGED);
    assert_as_drafted(scan_draft("none"));
    assert_says("it ends 100016 bytes into this record");
    ck_assert_uint_lt(hr_memory_usage(rig.config.memory).peak_bytes, HR_MIB);
}
END_TEST

START_TEST(other_files_are_named)
{
    static const char *const files[][2] = {
        {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
         "Git LFS pointer, which stands in for the data; fetch that with `git lfs pull`"},
        {"id,label\n1,cat\n2,dog\n", "offset 0: it is text"},
        {"hello\n", "offset 0: it is text"},
        {"PAR1\x15\x04\x15\x10\x15\x14\x4c\x15\x02", "a Parquet file"},
        {"\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d",
         "offset 0: it is binary data of no known format"},
    };
    rig.config.format = "tfrecord";
    for (size_t i = 0; i < HR_COUNT_OF(files); i++) {
        draft_size = strlen(files[i][0]);
        memcpy(draft, files[i][0], draft_size);
        const struct found_places *found = scan_draft(compressions[_i]);
        ck_assert(found->count == 1 && found->bad_count == 1);
        assert_says("shard: record 0 at offset 0: ");
        assert_says(files[i][1]);
    }
}
END_TEST

START_TEST(a_stated_compression_is_obeyed)
{
    draft_few();
    rig.config.compression = compressions[_i];
    for (int stored = 0; stored < COMPRESSION_COUNT; stored++) {
        const struct found_places *found = scan_draft(compressions[stored]);
        if (stored == _i) {
            assert_as_drafted(found);
        } else {
            ck_assert_int_eq(found->items[0].status, HR_DAMAGED);
            assert_says("try compression=auto");
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    const int all = COMPRESSION_COUNT;
    tcase_add_checked_fixture(tests, open_usual_rig, close_usual_rig);
    tcase_add_loop_test(tests, a_cut_of_the_records_is_found_at_any_byte, 0, all);
    tcase_add_loop_test(tests, a_cut_of_the_compressed_bytes_is_found_at_any_byte, 1, all);
    tcase_add_test(tests, a_flipped_bit_costs_its_record_alone);
    tcase_add_loop_test(tests, a_flipped_compressed_bit_is_reported_or_harmless, 1, all);
    tcase_add_loop_test(tests, trailing_garbage_is_one_place, 0, all);
    tcase_add_loop_test(tests, a_run_of_broken_framing_is_one_place, 0, 2 * all);
    tcase_add_loop_test(tests, damaged_places_depend_on_the_bytes_alone, 0, all);
    tcase_add_loop_test(tests, a_record_above_the_limit_is_passed_without_room_for_it, 0, 2);
    tcase_add_loop_test(tests, a_length_past_the_end_is_a_cut_and_gets_no_room, 0, 3);
    tcase_add_loop_test(tests, other_files_are_named, 0, 2);
    tcase_add_loop_test(tests, a_stated_compression_is_obeyed, 0, all);
}
