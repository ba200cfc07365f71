#include "base/numbers.h"
#include "engine/options/options.h"
#include "tests/support/runs.h"

START_TEST(values_are_read_as_people_write_them)
{
    struct hr_options *options =
        make_options("batch-size=7 memory_limit=1.5GiB record_size_limit=2kB seed=-1 direct=Yes "
                     "compression=GZIP shuffle_buffer=256MiB file_shift_ratio=2.5e-1");
    ck_assert_uint_eq(options->batch_size, 7);
    ck_assert_uint_eq(options->memory_limit, 1536 * HR_MIB);
    ck_assert_uint_eq(options->record_size_limit, 2000);
    ck_assert_uint_eq(options->seed, UINT64_MAX);
    ck_assert(options->direct);
    ck_assert_str_eq(options->compression, "gzip");
    ck_assert(options->shuffle_buffer.in_bytes);
    ck_assert_uint_eq(options->shuffle_buffer.value, 256 * HR_MIB);
    ck_assert(options->file_shift_ratio == 0.25);
    hr_options_destroy(options);
}
END_TEST

START_TEST(bad_values_are_refused_and_change_nothing)
{
    static const char *const cases[][3] = {
        {"batch_size", "0", "from 1 to"},
        {"batch_size", "-3", "whole number"},
        {"batch_size", "12x", "whole number"},
        {"batch_size", "", "whole number"},
        {"epochs", "99999999999999999999", "whole number"},
        {"memory_limit", "1 parsec", "such as"},
        {"shuffle_buffer", "10k", "number of records"},
        {"shuffle_buffer", "0", "number of records"},
        {"file_shift_ratio", "1", "below 1"},
        {"file_shift_ratio", "nan", "below 1"},
        {"file_parallelism", "0", "from 1 to"},
        {"shuffle", "straem", "did you mean stream?"},
        {"direct", "maybe", "true or false"},
        {"bacth_size", "1", "did you mean batch_size?"},
        {"feature", "x:int65", "int65"},
        {"new\nline", "1", "new\\x0aline"},
    };
    struct hr_options *options = make_options("batch_size=5");
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++)
        assert_fails(hr_options_set(options, cases[i][0], cases[i][1], &error), HR_INVALID,
                     cases[i][2]);
    ck_assert_uint_eq(options->batch_size, 5);
    ck_assert_uint_eq(options->features.count, 0);
    ck_assert_int_eq(hr_options_set(options, NULL, "1", NULL), HR_INVALID);
    hr_options_destroy(options);
}
END_TEST

START_TEST(options_that_cannot_work_together_are_refused_at_open)
{
    make_even_shards("data", 1, 1, "none", 0);
    assert_fails(run_pipeline("batch_size=1").status, HR_INVALID, "no files");
    assert_fails(run_pipeline("files=nothing-*").status, HR_NOT_FOUND, "nothing-*");
    assert_fails(run_pipeline("files=data remainder=pad drop_remainder=1").status, HR_INVALID,
                 "contradicts");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, values_are_read_as_people_write_them);
    tcase_add_test(tests, bad_values_are_refused_and_change_nothing);
    tcase_add_test(tests, options_that_cannot_work_together_are_refused_at_open);
}
