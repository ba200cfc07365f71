/* Tar, lines and tokens through a scanner. What they mean is tested through the command. */
#include <stdio.h>

#include "base/crc32c.h"
#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/scanning.h"
#include "tests/support/suite.h"

enum { RECORDS = 60, BLOCK = 512, END_TOKEN = 7, ROUNDS = 60 };

static struct hr_random dice;

static uint64_t roll(uint64_t bound)
{
    return hr_random_below(&dice, bound);
}

/* Now and then one is longer than a chunk. */
static size_t roll_size(void)
{
    return 1 + roll(roll(10) ? 300 : 20000);
}

static void append(const void *bytes, size_t size)
{
    memcpy(draft + draft_size, bytes, size);
    draft_size += size;
}

static void append_run(int byte, size_t size)
{
    memset(draft + draft_size, byte, size);
    draft_size += size;
}

static void expect(size_t start, size_t size)
{
    drafted.items[drafted.count++] =
        (struct found_place){start, size, hr_crc32c(draft + start, size), HR_OK};
}

static void append_member(unsigned sample, const char *extension)
{
    char header[BLOCK] = {0};
    size_t size = roll_size();
    unsigned sum = 8 * ' ';
    (void)sprintf(header, "%u%s", sample, extension);
    (void)sprintf(header + 124, "%011zo", size);
    for (size_t i = 0; i < sizeof header; i++)
        sum += (uint8_t)header[i];
    (void)sprintf(header + 148, "%06o", sum);
    append(header, sizeof header);
    append_run('x', size);
    append_run(0, -size % BLOCK);
}

static void draft_tar(void)
{
    for (unsigned i = 0; i < RECORDS; i++) {
        size_t start = draft_size;
        append_member(i, ".jpg");
        if (roll(2))
            append_member(i, "-of-no-sample");
        if (roll(2))
            append_member(i, ".cls");
        expect(start, draft_size - start);
        if (i == RECORDS - 1 || !roll(20))
            append_run(0, (2 + roll(19)) * BLOCK);
    }
}

static void draft_lines(void)
{
    static const char *const endings[] = {"\n", "\r\n", "\n\n \t\r\n"};
    append("\xef\xbb\xbf\n", 4);
    for (unsigned i = 0; i < RECORDS; i++) {
        size_t start = draft_size;
        append_run('a' + (int)roll(26), roll_size());
        expect(start, draft_size - start);
        const char *ending = endings[roll(3)];
        append(ending, i + 1 < RECORDS ? strlen(ending) : 0);
    }
}

static void draft_documents(void)
{
    for (unsigned i = 0; i < RECORDS; i++) {
        size_t start = draft_size;
        /* Neighbours spell the end token at an odd offset. */
        for (size_t left = roll_size() / 2; left; left--)
            append(left % 2 ? "\x01\x07" : "\x00\x01", 2);
        append(&(uint16_t){END_TOKEN}, 2);
        expect(start, draft_size - start);
    }
}

static void draft_rows(void)
{
    static const char header[128] =
        "\x93NUMPY\x01\x00\x76\x00{'descr': '<u2', 'fortran_order': False, 'shape': (30000,), }";
    append(header, sizeof header);
    fill_randomly(draft + draft_size, 60000, roll(1000));
    draft_size += 60000;
    for (size_t start = sizeof header; start + 1002 <= draft_size; start += 1000)
        expect(start, 1002);
}

static const struct {
    void (*draft)(void);
    const char *format;
    struct hr_format_options options;
} kinds[] = {
    {draft_tar, "tar", {0}},
    {draft_lines, "lines", {0}},
    {draft_documents, "flat", {HR_UINT16, .splits_at_token = true, .split_at_token = END_TOKEN}},
    {draft_rows, "npy", {.sequence_length = 500, .overlap = true}},
};

static void make_draft(size_t kind, uint64_t seed)
{
    dice.state = seed;
    draft_size = drafted.count = 0;
    kinds[kind].draft();
}

struct manner {
    const char *format;
    enum way way;
    size_t chunk_bytes;
    uint32_t capacity;
    uint64_t size_limit;
    uint64_t first_place;
};

static const struct found_places *scan_so(size_t kind, const struct hr_shard *shard,
                                          struct manner manner)
{
    struct rig rig;
    open_rig(&rig, manner.way, 64 * HR_MIB);
    rig.config.format = manner.format;
    rig.config.options = kinds[kind].options;
    rig.config.chunk_bytes = manner.chunk_bytes;
    rig.config.record_size_limit = manner.size_limit;
    rig.capacity = manner.capacity;
    const struct found_places *found = scan(&rig, shard, manner.first_place);
    ck_assert_str_eq(hr_scanner_kind(rig.scanner).format->name, kinds[kind].format);
    close_rig(&rig);
    return found;
}

START_TEST(records_are_found_however_the_shard_is_read)
{
    size_t kind = _i / COMPRESSION_COUNT;
    for (enum way way = 0; way < WAY_COUNT; way++) {
        make_draft(kind, way);
        struct hr_shard shard = store_draft(compressions[_i % COMPRESSION_COUNT]);
        struct manner manner = {"auto",       way,    8 * HR_KIB << way,
                                1 + roll(70), HR_MIB, (uint64_t)way * 5};
        const struct found_places *found = scan_so(kind, &shard, manner);
        ck_assert_uint_eq(found->count, drafted.count - manner.first_place);
        assert_same_places(found->items, drafted.items + manner.first_place, found->count);
    }
}
END_TEST

static struct hr_shard store_damaged(const char *compression)
{
    for (uint64_t left = roll(4); left; left--) {
        size_t start = drafted.items[1 + roll(drafted.count - 1)].offset + roll(2) * roll(200);
        memset(draft + start, roll(2) ? 0 : '\n', roll(2) ? 1 : roll(3000));
    }
    size_t size;
    const uint8_t *stored = compress_draft(compression, &size);
    return store_shard("shard", stored, roll(2) ? size : size - roll(size / 2));
}

/* An index is built with one chunk size and size limit, and used with others. */
START_TEST(damaged_places_depend_on_the_bytes_alone)
{
    static struct found_places expected;
    size_t bad_count = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        make_draft(_i, round);
        struct hr_shard shard = store_damaged(compressions[round % COMPRESSION_COUNT]);
        struct manner manner = {kinds[_i].format, WAY_PREAD, HR_MIB, 64, HR_MIB, 0};
        expected = *scan_so(_i, &shard, manner);
        bad_count += expected.bad_count;

        manner = (struct manner){kinds[_i].format, WAY_AWKWARD, 8 * HR_KIB, 1, HR_MIB, 0};
        const struct found_places *found = scan_so(_i, &shard, manner);
        ck_assert_uint_eq(found->count, expected.count);
        assert_same_places(found->items, expected.items, found->count);

        manner.size_limit = 200 + roll(6000);
        found = scan_so(_i, &shard, manner);
        ck_assert_uint_eq(found->count, expected.count);
        for (size_t i = 0; i < found->count; i++) {
            ck_assert_uint_eq(found->items[i].offset, expected.items[i].offset);
            if (found->items[i].status != HR_LIMIT)
                assert_same_places(&found->items[i], &expected.items[i], 1);
            else
                ck_assert(expected.items[i].status || expected.items[i].size > manner.size_limit);
        }
    }
    ck_assert_uint_gt(bad_count, ROUNDS / 4);
}
END_TEST

START_TEST(a_tar_that_is_cut_anywhere_gives_whole_samples_and_one_fault)
{
    make_draft(0, 1);
    struct found_place last = drafted.items[3];
    for (draft_size = 0; draft_size < last.offset + last.size + BLOCK; draft_size += 128) {
        struct hr_shard shard = store_draft(compressions[_i]);
        struct manner manner = {"tar", WAY_PREAD, 0, 64, HR_MIB, 0};
        const struct found_places *found = scan_so(0, &shard, manner);
        ck_assert(found->bad_count == 1 && found->items[found->count - 1].status == HR_DAMAGED);
        assert_same_places(found->items, drafted.items, found->count - 1);
        assert_says("cut short");
    }
}
END_TEST

void add_tests(TCase *tests)
{
    const int all = HR_COUNT_OF(kinds);
    tcase_add_loop_test(tests, records_are_found_however_the_shard_is_read, 0,
                        all * COMPRESSION_COUNT);
    tcase_add_loop_test(tests, damaged_places_depend_on_the_bytes_alone, 0, all);
    tcase_add_loop_test(tests, a_tar_that_is_cut_anywhere_gives_whole_samples_and_one_fault, 0, 2);
}
