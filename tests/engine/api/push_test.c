/* Pipelines whose records the program pushes. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/numbers.h"
#include "engine/run/pipeline.h"
#include "tests/support/runs.h"

enum { PUSHERS = 4, RECORDS_EACH = 20000 };

static struct hr_pipeline *open_pushed(const char *settings)
{
    struct hr_options *options = make_options("%s", settings);
    struct hr_pipeline *pipeline;
    assert_ok(hr_pipeline_open_pushed(options, &pipeline, &error));
    hr_options_destroy(options);
    return pipeline;
}

/* An Example whose id is written as a varint padded to three bytes. */
static enum hr_status push_id(struct hr_pipeline *pipeline, uint32_t id, uint64_t timeout_ns)
{
    uint8_t record[] = "\x0a\x0f\x0a\x0d\x0a\x02id\x12\x07\x1a\x05\x0a\x03...";
    record[14] = (uint8_t)(id | 0x80);
    record[15] = (uint8_t)(id >> 7 | 0x80);
    record[16] = (uint8_t)(id >> 14);
    return hr_pipeline_push(pipeline, record, sizeof record - 1, timeout_ns, NULL);
}

START_TEST(a_batch_comes_as_soon_as_it_is_full_and_finishing_gives_the_rest)
{
    struct hr_pipeline *pipeline = open_pushed("feature=id:int64 batch_size=4");
    struct hr_batch *batch;
    for (uint32_t id = 0; id < 3; id++)
        assert_ok(push_id(pipeline, id, 0));
    ck_assert_int_eq(hr_pipeline_next(pipeline, 20000000, &batch, &error), HR_TIMEOUT);
    for (uint32_t id = 3; id < 6; id++)
        assert_ok(push_id(pipeline, id, 0));
    assert_ok(hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error));
    ck_assert_int_eq(((int64_t *)hr_batch_column(batch, "id")->values.data)[3], 3);
    hr_batch_release(batch);

    hr_pipeline_finish(pipeline);
    hr_pipeline_finish(pipeline);
    ck_assert_int_ne(push_id(pipeline, 6, 0), HR_OK);
    struct run rest = drain(pipeline);
    ck_assert_int_eq(rest.status, HR_END);
    ck_assert_uint_eq(rest.rows, 2);
    hr_pipeline_close(pipeline);
    free_run(&rest);
}
END_TEST

struct pusher {
    pthread_t thread;
    struct hr_pipeline *pipeline;
    uint32_t first_id;
    enum hr_status status;
};

/* Edge DONE: each pusher releases its pushes, and the last acquires them before it finishes. */
static _Atomic int pushers_done;

static void *push_range(void *argument)
{
    struct pusher *pusher = argument;
    for (uint32_t i = 0; i < RECORDS_EACH && pusher->status == HR_OK; i++)
        pusher->status = push_id(pusher->pipeline, pusher->first_id + i, HR_WAIT_FOREVER);
    if (atomic_fetch_add_explicit(&pushers_done, 1, memory_order_acq_rel) == PUSHERS - 1)
        hr_pipeline_finish(pusher->pipeline);
    return NULL;
}

static void start_pushers(struct pusher *pushers, struct hr_pipeline *pipeline)
{
    for (uint32_t i = 0; i < PUSHERS; i++) {
        pushers[i] = (struct pusher){.pipeline = pipeline, .first_id = i * RECORDS_EACH};
        ck_assert_int_eq(pthread_create(&pushers[i].thread, NULL, push_range, &pushers[i]), 0);
    }
}

static void join_pushers(struct pusher *pushers, enum hr_status expected)
{
    for (size_t i = 0; i < PUSHERS; i++) {
        pthread_join(pushers[i].thread, NULL);
        ck_assert_int_eq(pushers[i].status, expected);
    }
}

START_TEST(many_pushers_lose_and_repeat_nothing)
{
    static const char *const jobs[] = {
        "feature=id:int64 batch_size=7",
        "feature=id:int64 batch_size=5000 threads=4",
        "feature=id:int64 batch_size=100 shuffle=stream shuffle_buffer=9000",
        "feature=id:int64 batch_size=100 shuffle=auto shuffle_buffer=3000 memory_limit=600KiB",
    };
    struct hr_pipeline *pipeline = open_pushed(jobs[_i]);
    struct pusher pushers[PUSHERS];
    start_pushers(pushers, pipeline);
    struct run run = drain(pipeline);
    ck_assert_msg(run.status == HR_END, "%s", error.message);
    join_pushers(pushers, HR_OK);
    size_t total = (size_t)PUSHERS * RECORDS_EACH;
    assert_distinct(run.ids, run.rows, total, total);
    hr_pipeline_close(pipeline);
    free_run(&run);
}
END_TEST

START_TEST(a_full_pipeline_times_out_and_loses_nothing)
{
    struct hr_pipeline *pipeline = open_pushed("feature=id:int64 batch_size=10");
    uint32_t pushed = 0;
    while (push_id(pipeline, pushed, 20000000) == HR_OK)
        pushed++;
    hr_pipeline_finish(pipeline);
    struct run run = drain(pipeline);
    assert_distinct(run.ids, run.rows, pushed, pushed);
    hr_pipeline_close(pipeline);
    free_run(&run);
}
END_TEST

START_TEST(blocked_pushers_learn_why_the_pipeline_stopped)
{
    static const char *const jobs[] = {"feature=id:int64", "feature=absent:int64",
                                       "shuffle=stream shuffle_buffer=99999 memory_limit=300KiB"};
    static const enum hr_status expected[] = {HR_CANCELLED, HR_MISMATCH, HR_LIMIT};
    struct hr_pipeline *pipeline = open_pushed(jobs[_i]);
    struct pusher pushers[PUSHERS];
    start_pushers(pushers, pipeline);
    if (expected[_i] == HR_CANCELLED) {
        while (pipeline->inlet.event.sleepers < PUSHERS)
            usleep(100);
        hr_pipeline_cancel(pipeline);
    }
    join_pushers(pushers, expected[_i]);
    if (expected[_i] == HR_MISMATCH)
        assert_fails(drain(pipeline).status, HR_MISMATCH, "pushed records: record 0");
    hr_pipeline_close(pipeline);
}
END_TEST

START_TEST(what_cannot_be_pushed_is_refused)
{
    static const char *const cases[][2] = {{"files=data", "files"},
                                           {"epochs=2", "epochs"},
                                           {"shuffle=full", "other than stream"},
                                           {"start_step=2", "start_step"}};
    struct hr_pipeline *pipeline;
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        struct hr_options *options = make_options("%s", cases[i][0]);
        assert_fails(hr_pipeline_open_pushed(options, &pipeline, &error), HR_INVALID, cases[i][1]);
        hr_options_destroy(options);
    }
    pipeline = open_pushed("record_size_limit=3");
    assert_fails(hr_pipeline_push(pipeline, "four", 4, 0, &error), HR_LIMIT, "record_size_limit");
    assert_fails(hr_pipeline_push(pipeline, NULL, 1, 0, &error), HR_INVALID, "NULL");
    assert_ok(hr_pipeline_push(pipeline, NULL, 0, 0, &error));
    hr_pipeline_close(pipeline);

    make_even_shards("data", 1, 1, "none", 0);
    pipeline = open_pipeline("files=data");
    assert_fails(hr_pipeline_push(pipeline, "", 0, 0, &error), HR_INVALID, "open_pushed");
    hr_pipeline_close(pipeline);
}
END_TEST

START_TEST(pushed_records_are_one_source_with_no_shard_and_no_epoch)
{
    struct hr_options *options;
    struct hr_pipeline *pipeline;
    struct hr_batch *batch;
    assert_ok(hr_options_create(&options, &error));
    assert_ok(hr_pipeline_open_pushed(options, &pipeline, &error));
    hr_options_destroy(options);
    assert_ok(hr_pipeline_push(pipeline, "one", 3, HR_WAIT_FOREVER, &error));
    hr_pipeline_finish(pipeline);
    assert_ok(hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error));
    hr_batch_release(batch);

    struct hr_source_stats stats = {.size = sizeof stats};
    ck_assert(!hr_pipeline_source_stats(pipeline, 1, &stats));
    ck_assert(hr_pipeline_source_stats(pipeline, 0, &stats));
    ck_assert_ptr_null(stats.first_shard);
    ck_assert_uint_eq(stats.records, 1);
    ck_assert_double_nan(stats.epochs);

    stats = (struct hr_source_stats){.size = offsetof(struct hr_source_stats, tokens), .tokens = 7};
    ck_assert(hr_pipeline_source_stats(pipeline, 0, &stats));
    ck_assert_uint_eq(stats.records, 1);
    ck_assert_uint_eq(stats.tokens, 7);
    hr_pipeline_close(pipeline);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, pushed_records_are_one_source_with_no_shard_and_no_epoch);
    tcase_add_test(tests, a_batch_comes_as_soon_as_it_is_full_and_finishing_gives_the_rest);
    tcase_add_loop_test(tests, many_pushers_lose_and_repeat_nothing, 0, 4);
    tcase_add_test(tests, a_full_pipeline_times_out_and_loses_nothing);
    tcase_add_loop_test(tests, blocked_pushers_learn_why_the_pipeline_stopped, 0, 3);
    tcase_add_test(tests, what_cannot_be_pushed_is_refused);
}
