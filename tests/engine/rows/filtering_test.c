/* where and subset in whole runs, which give the records of an unfiltered run that they keep. */
#include <stdlib.h>

#include "base/numbers.h"
#include "tests/support/runs.h"

enum { RECORDS = 900, FIRST_KEPT = 250, END_OF_KEPT = 820, KEPT = END_OF_KEPT - FIRST_KEPT };

#define JOB "files=data " ALL_FEATURES " shuffle_buffer=64 batch_size=16"
#define WHERE " where=id>=250 where=id<820"

static const char *const shuffles[] = {"none", "stream", "blocks", "full"};

static void make_data(void)
{
    make_shards("data", (size_t[]){200, 1, 499, 200}, 4, "zstd", 30);
}

static void assert_kept(const struct run *run)
{
    ck_assert_msg(run->status == HR_END, "%s", error.message);
    size_t strays = 0;
    for (size_t i = 0; i < run->rows; i++)
        strays +=
            run->ids[i] != FILLER_ID && (run->ids[i] < FIRST_KEPT || run->ids[i] >= END_OF_KEPT);
    ck_assert_uint_eq(strays, 0);
}

START_TEST(each_kept_record_comes_once_an_epoch_on_any_threads)
{
    make_data();
    struct run run = run_pipeline(JOB WHERE " shuffle=%s epochs=2 threads=1", shuffles[_i]);
    assert_kept(&run);
    ck_assert_uint_eq(run.rows, 2 * (size_t)KEPT);
    assert_distinct(run.ids, KEPT, RECORDS, KEPT);
    assert_distinct(run.ids + KEPT, KEPT, RECORDS, KEPT);
    ck_assert_uint_eq(run.stats.records_filtered, 2 * (size_t)(RECORDS - KEPT));
    struct run other = run_pipeline(JOB WHERE " shuffle=%s epochs=2 threads=6", shuffles[_i]);
    assert_same_batches(&other, &run);
    free_run(&other);
    free_run(&run);
}
END_TEST

START_TEST(ranks_and_subsets_share_out_the_kept_records)
{
    static const char *const subsets[] = {"0:0.9", "0.9:1"};
    make_data();
    int64_t ids[2 * RECORDS];
    size_t rows = 0;
    for (size_t i = 0; i < HR_COUNT_OF(subsets); i++) {
        size_t batches = 0;
        for (int rank = 0; rank < 3; rank++) {
            struct run run =
                run_pipeline(JOB WHERE " shuffle=%s subset=%s rank=%d world_size=3 remainder=pad",
                             shuffles[_i], subsets[i], rank);
            assert_kept(&run);
            batches = rank ? batches : run.batch_count;
            ck_assert_uint_eq(run.batch_count, batches);
            ck_assert_uint_le(rows + run.rows, HR_COUNT_OF(ids));
            memcpy(ids + rows, run.ids, run.rows * sizeof *ids);
            rows += run.rows;
            free_run(&run);
        }
    }
    assert_distinct(ids, rows, RECORDS, KEPT);
}
END_TEST

START_TEST(damage_is_reported_and_costs_one_record)
{
    make_shards("data", (size_t[]){RECORDS}, 1, "none", 30);
    flip_bit("data/part-000", record_offset("data/part-000", 300) + 20);
    struct run run = run_pipeline(JOB WHERE " shuffle=%s on_error=skip", shuffles[_i]);
    assert_kept(&run);
    assert_distinct(run.ids, run.rows, RECORDS, KEPT - 1);
    ck_assert_uint_eq(run.stats.records_skipped, 1);
    free_run(&run);
    run = run_pipeline(JOB WHERE " shuffle=%s", shuffles[_i]);
    assert_fails(run.status, HR_DAMAGED, "record 300");
    free_run(&run);
}
END_TEST

START_TEST(a_mistyped_condition_fails_the_open)
{
    make_data();
    struct hr_pipeline *pipeline;
    struct hr_options *options = make_options(JOB " where=txet==a");
    assert_fails(hr_pipeline_open(options, &pipeline, &error), HR_MISMATCH, "mean \"text\"?");
    assert_fails(hr_options_set(options, "where", "id = 1", &error), HR_INVALID, "'id == 1'");
    hr_options_destroy(options);
}
END_TEST

void add_tests(TCase *tests)
{
    int count = HR_COUNT_OF(shuffles);
    tcase_add_loop_test(tests, each_kept_record_comes_once_an_epoch_on_any_threads, 0, count);
    tcase_add_loop_test(tests, ranks_and_subsets_share_out_the_kept_records, 0, count);
    tcase_add_loop_test(tests, damage_is_reported_and_costs_one_record, 0, count);
    tcase_add_test(tests, a_mistyped_condition_fails_the_open);
}
