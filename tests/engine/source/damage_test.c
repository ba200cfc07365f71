/* Damage stops a run, or is skipped and reported. It is never a clean end. */
#include <unistd.h>

#include "tests/support/runs.h"

static const char *const shuffles[] = {"none", "stream"};

START_TEST(the_batches_before_damage_come_first_and_the_error_stays)
{
    make_even_shards("data", 2, 1000, "none", 10);
    uint64_t offset = record_offset("data/part-001", 505);
    flip_bit("data/part-001", offset + 20);
    struct hr_pipeline *pipeline = open_pipeline("files=data feature=id:int64 batch_size=10");
    struct run run = drain(pipeline);
    ck_assert_int_eq(run.status, HR_DAMAGED);
    ck_assert_uint_eq(run.rows, 1500);
    struct hr_batch *batch;
    assert_fails(hr_pipeline_next(pipeline, 0, &batch, &error), HR_DAMAGED, "data/part-001");
    ck_assert_str_eq(error.shard, "data/part-001");
    ck_assert_int_eq(error.record, 505);
    ck_assert_int_eq(error.offset, offset);
    hr_pipeline_close(pipeline);
    free_run(&run);
}
END_TEST

START_TEST(a_shuffled_run_fails_at_the_same_batch_on_any_machine)
{
    make_even_shards("data", 6, 2000, "none", 10);
    ck_assert_int_eq(truncate("data/part-004", (off_t)record_offset("data/part-004", 1500) + 3), 0);
    const char *job = "files=data feature=id:int64 shuffle=stream shuffle_buffer=500";
    struct run one = run_pipeline("%s threads=1", job);
    assert_fails(one.status, HR_DAMAGED, "record 1500");
    ck_assert_uint_gt(one.rows, 8000);
    struct run many = run_pipeline("%s threads=16", job);
    assert_same_batches(&many, &one);
    free_run(&one);
    free_run(&many);
}
END_TEST

START_TEST(a_record_that_does_not_fit_is_named_by_its_place)
{
    make_even_shards("data", 3, 3000, "none", 100);
    struct run run = run_pipeline("files=data feature=id:int8 shuffle=%s", shuffles[_i]);
    ck_assert_int_eq(run.status, HR_MISMATCH);
    ck_assert_int_eq(error.offset, record_offset(error.shard, (size_t)error.record));
    char *end = strrchr(error.shard, '-');
    ck_assert_int_gt((end[3] - '0') * 3000L + error.record, 127);
    free_run(&run);
}
END_TEST

START_TEST(skipped_records_keep_their_places)
{
    size_t total = make_even_shards("data", 3, 400, "none", 10);
    const char *job = "files=data feature=id:int64 on_error=skip shuffle_buffer=100 shuffle";
    struct run whole = run_pipeline("%s=%s", job, shuffles[_i]);
    flip_bit("data/part-000", record_offset("data/part-000", 7) + 20);
    flip_bit("data/part-002", record_offset("data/part-002", 100) + 1);

    struct hr_pipeline *pipeline = open_pipeline("%s=%s", job, shuffles[_i]);
    struct run run = drain(pipeline);
    ck_assert_int_eq(run.status, HR_END);
    ck_assert_uint_eq(run.rows, total);
    for (size_t row = 0; row < total; row++) {
        bool damaged = whole.ids[row] == 7 || whole.ids[row] == 900;
        ck_assert_int_eq(run.ids[row], damaged ? FILLER_ID : whole.ids[row]);
    }
    ck_assert_uint_eq(run.stats.records_skipped, 2);
    int64_t records = 0;
    while (hr_pipeline_take_skipped(pipeline, &error))
        records += error.record;
    ck_assert_int_eq(records, 7 + 100);
    hr_pipeline_close(pipeline);
    free_run(&whole);
    free_run(&run);
}
END_TEST

START_TEST(damage_in_a_dropped_remainder_is_reported)
{
    make_even_shards("data", 1, 25, "none", 10);
    ck_assert_int_eq(truncate("data/part-000", (off_t)record_offset("data/part-000", 24) + 5), 0);
    struct run skipping = run_pipeline("files=data batch_size=10 remainder=drop on_error=skip");
    ck_assert_uint_eq(skipping.stats.records_skipped, 1);
    ck_assert_uint_eq(skipping.stats.records_dropped, 4);
    struct run failing = run_pipeline("files=data batch_size=10 remainder=drop");
    assert_fails(failing.status, HR_DAMAGED, "record 24");
    free_run(&skipping);
    free_run(&failing);
}
END_TEST

START_TEST(skipping_stops_at_the_limit_which_holds_for_each_epoch)
{
    make_even_shards("data", 1, 138, "none", 0);
    const char *job = "files=data feature=id:int8 on_error=skip epochs=3 skip_limit";
    struct run within = run_pipeline("%s=10", job);
    ck_assert_int_eq(within.status, HR_END);
    ck_assert_uint_eq(within.stats.records_skipped, 30);
    struct run beyond = run_pipeline("%s=9", job);
    assert_fails(beyond.status, HR_LIMIT, "skip_limit=9");
    ck_assert_uint_eq(beyond.rows, 128);
    free_run(&within);
    free_run(&beyond);
}
END_TEST

START_TEST(an_endless_run_with_no_batch_is_an_error)
{
    make_even_shards("empty", 3, 0, "gzip", 0);
    make_even_shards("few", 1, 5, "none", 0);
    const char *shuffle = shuffles[_i];
    assert_fails(run_pipeline("files=empty epochs=0 shuffle=%s", shuffle).status, HR_MISMATCH,
                 "hold 0 records");
    assert_fails(run_pipeline("files=empty epochs=0 span_epochs=1 shuffle=%s", shuffle).status,
                 HR_MISMATCH, "hold 0 records");
    assert_fails(run_pipeline("files=few epochs=0 remainder=drop shuffle=%s", shuffle).status,
                 HR_MISMATCH, "needs 32");
    ck_assert_int_eq(run_pipeline("files=empty epochs=2 shuffle=%s", shuffle).status, HR_END);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_batches_before_damage_come_first_and_the_error_stays);
    tcase_add_test(tests, a_shuffled_run_fails_at_the_same_batch_on_any_machine);
    tcase_add_loop_test(tests, a_record_that_does_not_fit_is_named_by_its_place, 0, 2);
    tcase_add_loop_test(tests, skipped_records_keep_their_places, 0, 2);
    tcase_add_test(tests, damage_in_a_dropped_remainder_is_reported);
    tcase_add_test(tests, skipping_stops_at_the_limit_which_holds_for_each_epoch);
    tcase_add_loop_test(tests, an_endless_run_with_no_batch_is_an_error, 0, 2);
}
