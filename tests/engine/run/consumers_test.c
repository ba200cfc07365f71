/* Taking batches: from many threads, with timeouts, and across cancelling, closing and fork. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/run/pipeline.h"
#include "tests/support/runs.h"

enum { CONSUMERS = 8, RECORDS = 20000 };

struct consumer {
    pthread_t thread;
    struct hr_pipeline *pipeline;
    uint64_t timeout_ns;
    enum hr_status status;
};

/* Relaxed: read only after the threads are joined. */
static _Atomic int times_seen[RECORDS];

static void *consume(void *argument)
{
    struct consumer *consumer = argument;
    do {
        struct hr_batch *batch;
        consumer->status = hr_pipeline_next(consumer->pipeline, consumer->timeout_ns, &batch, NULL);
        if (consumer->status != HR_OK)
            continue;
        const struct hr_tensor *ids = &hr_batch_column(batch, "id")->values;
        for (int64_t row = 0; row < ids->shape[0]; row++)
            atomic_fetch_add_explicit(&times_seen[((int64_t *)ids->data)[row]], 1,
                                      memory_order_relaxed);
        hr_batch_release(batch);
    } while (consumer->status == HR_OK || consumer->status == HR_TIMEOUT);
    return NULL;
}

static void start_consumers(struct consumer *consumers, struct hr_pipeline *pipeline)
{
    static const uint64_t timeouts_ns[] = {HR_WAIT_FOREVER, HR_WAIT_FOREVER, 20000, 0};
    for (size_t i = 0; i < CONSUMERS; i++) {
        consumers[i] = (struct consumer){.pipeline = pipeline, .timeout_ns = timeouts_ns[i % 4]};
        ck_assert_int_eq(pthread_create(&consumers[i].thread, NULL, consume, &consumers[i]), 0);
    }
}

static void join_consumers(struct consumer *consumers, enum hr_status expected)
{
    for (size_t i = 0; i < CONSUMERS; i++) {
        pthread_join(consumers[i].thread, NULL);
        ck_assert_int_eq(consumers[i].status, expected);
    }
}

START_TEST(each_batch_goes_to_one_consumer)
{
    make_even_shards("data", 10, RECORDS / 10, "none", 10);
    struct hr_pipeline *pipeline = open_pipeline(
        "files=data feature=id:int64 shuffle=stream batch_size=19 epochs=2 threads=%d", 1 + 3 * _i);
    struct consumer consumers[CONSUMERS];
    start_consumers(consumers, pipeline);
    join_consumers(consumers, HR_END);
    for (size_t id = 0; id < RECORDS; id++)
        ck_assert_int_eq(times_seen[id], 2);
    hr_pipeline_close(pipeline);
}
END_TEST

START_TEST(cancelling_ends_every_wait)
{
    make_even_shards("data", 4, 1000, "gzip", 10);
    for (useconds_t delay = 0; delay < 10000; delay += 1000) {
        struct hr_pipeline *pipeline =
            open_pipeline("files=data feature=id:int64 shuffle=stream epochs=0 direct=%d", _i);
        struct consumer consumers[CONSUMERS];
        start_consumers(consumers, pipeline);
        usleep(delay);
        while (pipeline->consumers.event.sleepers == 0)
            usleep(100);
        hr_pipeline_cancel(pipeline);
        join_consumers(consumers, HR_CANCELLED);
        hr_pipeline_close(pipeline);
    }
}
END_TEST

START_TEST(a_batch_outlives_its_pipeline)
{
    make_even_shards("data", 1, 100, "none", 50);
    struct hr_pipeline *pipeline = open_pipeline("files=data " ALL_FEATURES);
    struct hr_batch *batch;
    assert_ok(hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error));
    hr_pipeline_close(pipeline);
    const struct hr_bytes *texts = hr_batch_column(batch, "text")->values.data;
    ck_assert_uint_eq(texts[31].size, 50);
    ck_assert_int_eq(texts[31].data[49], 31);
    ck_assert_ptr_null(hr_batch_column(batch, "absent"));
    hr_batch_release(batch);
}
END_TEST

START_TEST(the_batch_dimension_is_known_when_every_batch_is_full)
{
    make_even_shards("data", 1, 100, "none", 0);
    struct hr_pipeline *pipeline =
        open_pipeline("files=data feature=values:int32[-1] batch_size=8 drop_remainder=%d", _i);
    size_t count;
    const struct hr_column *columns = hr_pipeline_columns(pipeline, &count);
    ck_assert_uint_eq(count, 1);
    ck_assert_int_eq(columns[0].values.shape[0], _i ? 8 : -1);
    ck_assert_int_eq(columns[0].values.shape[1], -1);
    hr_pipeline_close(pipeline);
}
END_TEST

START_TEST(a_forked_child_is_refused_and_harms_nothing)
{
    size_t total = make_even_shards("data", 2, 5000, "none", 10);
    struct hr_pipeline *pipeline = open_pipeline("files=data feature=id:int64 direct=true");
    pid_t child = fork();
    if (child == 0) {
        struct hr_batch *batch;
        enum hr_status status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error);
        hr_pipeline_close(pipeline);
        _exit(status == HR_INVALID && strstr(error.message, "fork") ? 0 : 1);
    }
    int result;
    waitpid(child, &result, 0);
    ck_assert_int_eq(result, 0);
    struct run run = drain(pipeline);
    assert_distinct(run.ids, run.rows, total, total);
    hr_pipeline_close(pipeline);
    free_run(&run);
}
END_TEST

START_TEST(statistics_fill_only_the_size_given)
{
    make_even_shards("data", 2, 50, "none", 0);
    struct hr_pipeline *pipeline = open_pipeline("files=data");
    struct run run = drain(pipeline);
    struct hr_stats older = {.size = offsetof(struct hr_stats, records), .records = 7};
    hr_pipeline_stats(pipeline, &older);
    ck_assert_uint_eq(older.batches, 4);
    ck_assert_uint_eq(older.records, 7);
    ck_assert_uint_eq(run.stats.read_bytes, run.stats.shard_bytes);
    hr_pipeline_close(pipeline);
    free_run(&run);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_batch_goes_to_one_consumer, 0, 3);
    tcase_add_loop_test(tests, cancelling_ends_every_wait, 0, 2);
    tcase_add_test(tests, a_batch_outlives_its_pipeline);
    tcase_add_loop_test(tests, the_batch_dimension_is_known_when_every_batch_is_full, 0, 2);
    tcase_add_test(tests, a_forked_child_is_refused_and_harms_nothing);
    tcase_add_test(tests, statistics_fill_only_the_size_given);
}
