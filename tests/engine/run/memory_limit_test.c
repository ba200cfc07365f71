/* Under any limit a run gives the same batches, or blames the limit. It never hangs. */
#include "base/numbers.h"
#include "tests/support/runs.h"

static const char *const jobs[] = {
    "files=plain " ALL_FEATURES " shuffle=stream shuffle_buffer=700 batch_size=64 epochs=2",
    "files=packed " ALL_FEATURES " shuffle=stream shuffle_buffer=700 batch_size=64 epochs=2",
    "files=plain feature=id:int64 feature=text:bytes,ragged batch_size=900",
    "files=packed feature=id:int64 feature=values:int64[-1],pad_to=4000 batch_size=100",
};

START_TEST(a_limit_changes_no_batch_and_is_never_passed)
{
    make_even_shards(_i % 2 ? "packed" : "plain", 6, 600, _i % 2 ? "gzip" : "none", 2000);
    struct run free_handed = run_pipeline("%s", jobs[_i]);
    size_t refused = 0;
    for (uint64_t limit = 64 * HR_KIB; limit < 32 * HR_MIB;
         limit += UNDER_TSAN ? 2 * limit : limit / 3) {
        struct run run = run_pipeline("%s memory_limit=%lu threads=4", jobs[_i], limit);
        ck_assert_uint_le(run.stats.memory_bytes_peak, limit);
        if (run.status == HR_LIMIT) {
            assert_says("memory_limit");
            ck_assert_uint_lt(limit, 12 * HR_MIB);
            refused++;
        } else {
            assert_same_batches(&run, &free_handed);
        }
        free_run(&run);
    }
    ck_assert_uint_gt(refused, 0);
    free_run(&free_handed);
}
END_TEST

/* One batch needs most of the limit, which read-ahead has taken by then. */
START_TEST(the_oldest_batch_takes_back_read_ahead)
{
    make_even_shards("data", 4, 3000, _i ? "gzip" : "none", 2000);
    const char *job = "files=data feature=id:int64 feature=values:int64[-1],pad_to=22000 "
                      "batch_size=100 steps=30 threads=8";
    struct run free_handed = run_pipeline("%s", job);
    struct run tight = run_pipeline("%s memory_limit=24MiB", job);
    assert_same_batches(&tight, &free_handed);
    ck_assert_int_eq(tight.status, HR_END);
    free_run(&tight);
    free_run(&free_handed);
}
END_TEST

START_TEST(held_batches_are_blamed_and_releasing_them_loses_nothing)
{
    size_t total = make_even_shards("data", 2, 3000, "none", 4000);
    struct hr_pipeline *pipeline = open_pipeline("files=data " ALL_FEATURES " memory_limit=8MiB");
    struct hr_batch *held[200];
    size_t count = 0;
    while (hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &held[count], &error) == HR_OK)
        count++;
    assert_fails(error.status, HR_LIMIT, "the batches that you hold");
    for (size_t i = 0; i < count; i++)
        hr_batch_release(held[i]);
    struct run rest = drain(pipeline);
    ck_assert_int_eq(rest.status, HR_END);
    ck_assert_uint_eq(rest.rows, total - 32 * count);
    ck_assert_int_eq(rest.ids[0], 32 * count);
    hr_pipeline_close(pipeline);
    free_run(&rest);
}
END_TEST

/* The window is the whole epoch, and the next epoch's reading once could not be taken back. */
START_TEST(more_epochs_need_no_more_memory)
{
    make_even_shards("data", 2, 4000, "none", 2000);
    struct run run =
        run_pipeline("files=data feature=id:int64 shuffle=blocks shuffle_buffer=1000000 "
                     "epochs=12 threads=2 memory_limit=19MiB");
    ck_assert_msg(run.status == HR_END, "%s", error.message);
    free_run(&run);
}
END_TEST

START_TEST(a_tiny_source_in_a_mix_needs_little_memory)
{
    make_even_shards("large", 1, 20000, "none", 0);
    make_even_shards("tiny", 1, 3, "none", 0);
    struct run run = run_pipeline("source=large source=tiny feature=id:int64 memory_limit=2MiB");
    ck_assert_msg(run.status == HR_END, "%s", error.message);
    free_run(&run);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_limit_changes_no_batch_and_is_never_passed, 0, 4);
    tcase_add_loop_test(tests, the_oldest_batch_takes_back_read_ahead, 0, 2);
    tcase_add_test(tests, more_epochs_need_no_more_memory);
    tcase_add_test(tests, a_tiny_source_in_a_mix_needs_little_memory);
    tcase_add_test(tests, held_batches_are_blamed_and_releasing_them_loses_nothing);
}
