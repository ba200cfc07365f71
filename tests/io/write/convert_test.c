/* The public call. tests/cli/test_convert.py has each format, by way of the command. */
#include <stdio.h>
#include <unistd.h>

#include "io/write/convert/shares.h"
#include "tests/support/suite.h"

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void assert_text(const char *path, const char *expected)
{
    char text[256] = "";
    FILE *file = fopen(path, "r");
    ck_assert_ptr_nonnull(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    ck_assert_int_eq(fclose(file), 0);
    ck_assert_str_eq(text, expected);
}

static struct hr_options *two_inputs(void)
{
    struct hr_options *options;
    write_text("a.txt", "one\ntwo\nthree and more\n");
    write_text("b.txt", "four\nfive\n");
    assert_ok(hr_options_create(&options, &error));
    assert_ok(hr_options_set(options, "files", "a.txt,b.txt", &error));
    return options;
}

static void note_skipped(void *context, const struct hr_error *skipped)
{
    *(struct hr_error *)context = *skipped;
}

START_TEST(it_says_what_it_wrote_and_skipped)
{
    struct hr_options *options = two_inputs();
    assert_ok(hr_options_set(options, "record_size_limit", "5", &error));
    assert_ok(hr_options_set(options, "on_error", "skip", &error));
    struct hr_error skipped = {HR_OK};
    struct hr_conversion conversion = {.size = sizeof conversion,
                                       .paths = (const char *const[]){"x", "y", "z"},
                                       .path_count = 3,
                                       .reshards = true,
                                       .on_skipped = note_skipped,
                                       .context = &skipped,
                                       .records = 99};
    assert_ok(hr_convert_shards(options, &conversion, &error));
    ck_assert_uint_eq(conversion.records, 4);
    ck_assert_str_eq(skipped.shard, "a.txt");
    ck_assert_int_eq(skipped.record, 2);
    assert_text("x", "one\ntwo\n");
    assert_text("y", "four\n");
    assert_text("z", "five\n");
    hr_options_destroy(options);
}
END_TEST

START_TEST(bad_arguments_are_refused_before_anything_is_written)
{
    struct hr_options *options = two_inputs();
    const char *paths[] = {"x", "./a.txt"};
    struct hr_conversion conversion = {.paths = paths, .path_count = 1};
    assert_fails(hr_convert_shards(options, NULL, &error), HR_INVALID, "NULL");
    assert_fails(hr_convert_shards(options, &conversion, &error), HR_INVALID, "sizeof");
    conversion.size = sizeof conversion;
    assert_fails(hr_convert_shards(options, &conversion, &error), HR_INVALID, "2 inputs, but 1");
    conversion.path_count = 2;
    assert_fails(hr_convert_shards(options, &conversion, &error), HR_INVALID, "already exists");
    ck_assert_int_eq(hr_convert_shards(options, &conversion, NULL), HR_INVALID);
    paths[1] = "x";
    assert_fails(hr_convert_shards(options, &conversion, &error), HR_INVALID, "named twice");
    paths[1] = "y";
    conversion.compression = "zstd:99";
    assert_fails(hr_convert_shards(options, &conversion, &error), HR_INVALID, "1 to 19");
    ck_assert_int_ne(access("x", F_OK), 0);
    assert_text("a.txt", "one\ntwo\nthree and more\n");
    hr_options_destroy(options);
}
END_TEST

enum { INPUTS = 3, UNITS_MAX = 5, SHARDS_MAX = 14 };

static void check_deal(const uint64_t *units, size_t shard_count, bool keeps_apart)
{
    struct hr_share shares[INPUTS + SHARDS_MAX];
    uint64_t dealt[INPUTS] = {0};
    uint64_t sizes[SHARDS_MAX] = {0};
    size_t count = hr_shares_deal(units, INPUTS, shard_count, keeps_apart, shares);
    ck_assert_uint_le(count, INPUTS + shard_count);
    struct hr_share last = {0};
    for (size_t i = 0; i < count; last = shares[i++]) {
        struct hr_share share = shares[i];
        ck_assert(share.input - last.input <= (i > 0) && share.shard - last.shard <= (i > 0));
        ck_assert(!keeps_apart || share.input == last.input || share.shard != last.shard);
        ck_assert_uint_eq(share.first, dealt[share.input]);
        dealt[share.input] += share.count;
        sizes[share.shard] += share.count;
    }
    ck_assert(last.input == INPUTS - 1 && last.shard == shard_count - 1);
    for (size_t input = 0; input < INPUTS; input++)
        ck_assert_uint_eq(dealt[input], units[input]);
    for (size_t shard = 1; !keeps_apart && shard < shard_count; shard++)
        ck_assert_uint_le(sizes[0] - sizes[shard], 1);
}

START_TEST(every_unit_is_dealt_once_and_in_order)
{
    for (uint64_t n = 0; n < (uint64_t)UNITS_MAX * UNITS_MAX * UNITS_MAX; n++) {
        uint64_t units[INPUTS] = {n % UNITS_MAX, n / UNITS_MAX % UNITS_MAX,
                                  n / UNITS_MAX / UNITS_MAX};
        for (size_t shard_count = 1; shard_count <= SHARDS_MAX; shard_count++) {
            check_deal(units, shard_count, false);
            if (shard_count >= INPUTS)
                check_deal(units, shard_count, true);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, it_says_what_it_wrote_and_skipped);
    tcase_add_test(tests, bad_arguments_are_refused_before_anything_is_written);
    tcase_add_test(tests, every_unit_is_dealt_once_and_in_order);
}
