/* Batches by bucket and by token budget, through whole pipelines. */
#include "base/numbers.h"
#include "tests/support/runs.h"

#define BUCKETS "files=data " ALL_FEATURES " bucket_boundaries=5,12,21 bucket_batch_sizes=9,6,4,1 "

enum { RECORDS = 1000 };

static size_t length_of(int64_t id)
{
    int64_t values[VALUES_MAX];
    return record_values(id, values);
}

static size_t bucket_of(int64_t id)
{
    return (length_of(id) >= 5) + (length_of(id) >= 12);
}

START_TEST(a_batch_is_of_one_bucket)
{
    static const char *const remainders[] = {"short", "drop", "pad"};
    static const size_t sizes[] = {9, 6, 4};
    static const int64_t widths[] = {4, 11, 20};
    make_even_shards("data", 4, RECORDS / 4, "none", 4);
    struct hr_pipeline *pipeline = open_pipeline(
        BUCKETS "pad_to_bucket_boundary=true shuffle=%s shuffle_buffer=300 remainder=%s",
        _i / 3 ? "stream" : "none", remainders[_i % 3]);
    struct run run = {0};
    size_t short_batches = 0;
    for (struct hr_batch *batch;
         hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error) == HR_OK;) {
        note_batch(&run, batch);
        const struct hr_batch_info *info = hr_batch_info(batch);
        const int64_t *ids = info->columns[0].values.data;
        size_t bucket = bucket_of(ids[0]);
        for (size_t row = 0; row < info->rows; row++)
            ck_assert_uint_eq(bucket_of(ids[row]), bucket);
        ck_assert_int_eq(info->columns[1].values.shape[1], widths[bucket]);
        ck_assert_uint_le(info->rows, sizes[bucket]);
        short_batches += info->rows < sizes[bucket];
        hr_batch_release(batch);
    }
    ck_assert_int_eq(error.status, HR_END);
    struct hr_stats stats = {.size = sizeof stats};
    hr_pipeline_stats(pipeline, &stats);
    ck_assert_uint_eq(stats.records + stats.records_dropped, RECORDS);
    ck_assert((stats.records_dropped > 0) == (_i % 3 == 1));
    ck_assert((short_batches > 0) == (_i % 3 == 0));
    assert_distinct(run.ids, run.rows, RECORDS, stats.records);
    hr_pipeline_close(pipeline);
    free_run(&run);
}
END_TEST

START_TEST(a_budget_bounds_the_padded_batch)
{
    make_even_shards("data", 4, RECORDS / 4, "none", 4);
    struct hr_pipeline *pipeline = open_pipeline(
        "files=data feature=id:int64 feature=values:int32[-1],multiple=%d token_budget=100",
        1 + 7 * _i);
    struct run run = {0};
    int64_t places = 0;
    for (struct hr_batch *batch;
         hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error) == HR_OK;) {
        note_batch(&run, batch);
        const int64_t *shape = hr_batch_column(batch, "values")->values.shape;
        ck_assert_int_le(shape[0] * shape[1], 100);
        places += shape[0] * shape[1];
        hr_batch_release(batch);
    }
    assert_distinct(run.ids, run.rows, RECORDS, RECORDS);
    ck_assert_int_gt(places, 85 * (int64_t)run.batch_count);
    hr_pipeline_close(pipeline);
    free_run(&run);
}
END_TEST

START_TEST(a_record_that_fits_no_batch_is_named_or_a_filler)
{
    static const char *const cases[][2] = {
        {"bucket_boundaries=5,20 pad_to_bucket_boundary=true batch_size=4",
         "the last bucket to 19"},
        {"token_budget=19", "token_budget is 19"},
    };
    make_even_shards("data", 1, RECORDS, "none", 4);
    struct run run = run_pipeline("files=data " ALL_FEATURES " %s", cases[_i][0]);
    assert_fails(run.status, HR_MISMATCH, cases[_i][1]);
    ck_assert_uint_eq(length_of(error.record), 20);
    free_run(&run);

    size_t fitting = 0;
    for (int64_t id = 0; id < RECORDS; id++)
        fitting += length_of(id) < 20;
    run = run_pipeline("files=data " ALL_FEATURES " %s on_error=skip", cases[_i][0]);
    ck_assert_uint_eq(run.rows, RECORDS);
    assert_distinct(run.ids, run.rows, RECORDS, fitting);
    ck_assert_uint_eq(run.stats.records_skipped, RECORDS - fitting);
    free_run(&run);
}
END_TEST

START_TEST(another_feature_longer_than_the_boundary_is_named)
{
    make_even_shards("data", 1, 50, "none", 4);
    struct run run = run_pipeline("files=data feature=id:int64[-1] feature=values:int32[-1] "
                                  "bucket_boundaries=4 pad_to_bucket_boundary=true");
    assert_fails(run.status, HR_MISMATCH, "pads its bucket to 3");
    free_run(&run);
}
END_TEST

START_TEST(buckets_fill_through_windows_and_through_an_endless_runs_epochs)
{
    make_even_shards("data", 1, 50, "none", 4);
    struct run run = run_pipeline(BUCKETS "epochs=0 steps=30 remainder=drop shuffle_buffer=3");
    ck_assert_int_eq(run.status, HR_END);
    ck_assert_uint_eq(run.stats.records_dropped, 0);
    size_t times[50] = {0};
    for (size_t row = 0; row < run.rows; row++)
        times[run.ids[row]]++;
    for (size_t id = 0; id < HR_COUNT_OF(times); id++)
        ck_assert_uint_ge(times[id], 2);
    free_run(&run);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_batch_is_of_one_bucket, 0, 6);
    tcase_add_loop_test(tests, a_budget_bounds_the_padded_batch, 0, 2);
    tcase_add_loop_test(tests, a_record_that_fits_no_batch_is_named_or_a_filler, 0, 2);
    tcase_add_test(tests, another_feature_longer_than_the_boundary_is_named);
    tcase_add_test(tests, buckets_fill_through_windows_and_through_an_endless_runs_epochs);
}
