/* The program's transforms on the pipeline's threads. */
#include <stdatomic.h>
#include <stdio.h>

#include "base/numbers.h"
#include "tests/support/runs.h"

#define JOB "files=data " ALL_FEATURES " batch_size=50 "

enum { RECORDS = 2000, NOISE_WIDTH = 2000 };

static _Atomic size_t refusals;

static int64_t *items_of(struct hr_batch *batch, const char *name)
{
    return hr_batch_column(batch, name)->values.data;
}

/* Not idempotent, so that a retry on a batch that was not made afresh would show. */
static enum hr_status double_ids(void *context, struct hr_batch *batch, struct hr_random *random,
                                 struct hr_error *cause)
{
    (void)context, (void)random, (void)cause;
    for (size_t row = 0; row < hr_batch_info(batch)->rows; row++)
        items_of(batch, "id")[row] *= 2;
    return HR_OK;
}

/* Adds a column, named by the context, whose rows start with the id and a draw. */
static enum hr_status add_noise(void *name, struct hr_batch *batch, struct hr_random *random,
                                struct hr_error *cause)
{
    const int64_t *ids = items_of(batch, "id");
    int64_t shape[] = {(int64_t)hr_batch_info(batch)->rows, NOISE_WIDTH};
    struct hr_tensor noise = {HR_INT64, 2, shape, NULL};
    enum hr_status status = hr_batch_add_column(batch, name, &noise, cause);
    refusals += status != HR_OK;
    for (int64_t row = 0; status == HR_OK && row < shape[0]; row++) {
        int64_t *items = (int64_t *)noise.data + row * NOISE_WIDTH;
        items[0] = ids[row];
        items[1] = (int64_t)hr_random_integer(random, INT64_MAX);
    }
    return status;
}

static struct hr_options *with_three(struct hr_options *options)
{
    assert_ok(hr_options_add_transform(options, add_noise, "before", &error));
    assert_ok(hr_options_add_transform(options, double_ids, NULL, &error));
    assert_ok(hr_options_add_transform(options, add_noise, "after", &error));
    return options;
}

START_TEST(transforms_run_in_order_and_their_columns_outlive_the_pipeline)
{
    make_even_shards("data", 1, RECORDS, "none", 10);
    struct hr_options *options = with_three(make_options(JOB));
    struct hr_pipeline *pipeline;
    struct hr_batch *first, *second;
    assert_ok(hr_pipeline_open(options, &pipeline, &error));
    assert_ok(hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &first, &error));
    assert_ok(hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &second, &error));
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);

    ck_assert_uint_eq(hr_batch_info(second)->column_count, 5);
    const struct hr_column *last = &hr_batch_info(second)->columns[4];
    ck_assert_str_eq(last->name, "after");
    ck_assert_int_eq(last->values.shape[1], NOISE_WIDTH);
    ck_assert_uint_eq((uintptr_t)last->values.data % 256, 0);
    ck_assert_int_eq(items_of(second, "before")[0], 50);
    ck_assert_int_eq(items_of(second, "after")[0], 100);
    ck_assert_int_ne(items_of(second, "before")[1], items_of(second, "after")[1]);
    ck_assert_int_ne(items_of(second, "before")[1], items_of(first, "before")[1]);
    assert_fails(add_noise("late", second, NULL, &error), HR_INVALID, "only by a transform");
    hr_batch_release(first);
    hr_batch_release(second);
}
END_TEST

START_TEST(threads_and_memory_change_no_batch)
{
    make_even_shards("data", 2, RECORDS / 2, "none", 10);
    struct run expected = run_options(with_three(make_options(JOB "threads=1")));
    ck_assert_int_eq(expected.status, HR_END);
    size_t finished_after_refusals = 0;
    for (uint64_t limit = 512 * HR_KIB; limit < 16 * HR_MIB; limit += limit / 2) {
        refusals = 0;
        struct run run = run_options(
            with_three(make_options(JOB "threads=%d memory_limit=%lu", _i ? 16 : 2, limit)));
        ck_assert_uint_le(run.stats.memory_bytes_peak, limit);
        if (run.status == HR_LIMIT && limit < 3 * HR_MIB) {
            assert_says("memory_limit");
        } else {
            assert_same_batches(&run, &expected);
            finished_after_refusals += refusals > 0;
        }
        free_run(&run);
    }
    ck_assert_uint_gt(finished_after_refusals, 0);
    free_run(&expected);
}
END_TEST

static const struct failure {
    enum hr_status returned, reported;
    const char *message; /* With HR_OK, the name of a column to add. */
    int64_t rows;
    const char *says;
} failures[] = {
    {HR_MISMATCH, HR_MISMATCH, "labels are out of range", 0, "labels are out of range"},
    {HR_IO, HR_IO, NULL, 0, "transform number 2 failed"},
    {HR_END, HR_INVALID, NULL, 0, "returned HR_END"},
    {HR_TIMEOUT, HR_INVALID, NULL, 0, "returned HR_TIMEOUT"},
    {HR_OK, HR_INVALID, NULL, 50, "needs a name"},
    {HR_OK, HR_INVALID, "id", 50, "is taken"},
    {HR_OK, HR_INVALID, "__valid__", 50, "is taken"},
    {HR_OK, HR_INVALID, "new", 49, "rows as its first dimension"},
    {HR_OK, HR_INVALID, "new", -1, "negative"},
};

static enum hr_status fail_from_step_7(void *context, struct hr_batch *batch,
                                       struct hr_random *random, struct hr_error *cause)
{
    (void)random;
    const struct failure *failure = context;
    if (hr_batch_info(batch)->step < 7)
        return HR_OK;
    struct hr_tensor column = {HR_INT8, 1, &failure->rows, NULL};
    if (failure->returned == HR_OK) /* Hiding the refusal must not help. */
        return hr_batch_add_column(batch, failure->message, &column, NULL) ? HR_OK : HR_IO;
    if (failure->message)
        (void)snprintf(cause->message, sizeof cause->message, "%s", failure->message);
    return failure->returned;
}

START_TEST(a_failure_stops_the_run_after_the_batches_before_it)
{
    make_even_shards("data", 1, RECORDS, "none", 10);
    struct hr_options *options = make_options(JOB "threads=16 on_error=skip");
    assert_ok(hr_options_add_transform(options, double_ids, NULL, &error));
    assert_ok(hr_options_add_transform(options, fail_from_step_7, (void *)&failures[_i], &error));
    struct run run = run_options(options);
    assert_fails(run.status, failures[_i].reported, failures[_i].says);
    ck_assert_uint_eq(run.batch_count, 7);
    free_run(&run);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
    struct hr_options *options = make_options("threads=1");
    assert_fails(hr_options_add_transform(options, NULL, NULL, &error), HR_INVALID, "a function");
    assert_fails(hr_options_add_transform(NULL, double_ids, NULL, &error), HR_INVALID, "options");
    assert_fails(hr_batch_add_column(NULL, "a", NULL, &error), HR_INVALID, "only by a transform");
    for (int i = 0; i < 64; i++)
        assert_ok(hr_options_add_transform(options, double_ids, NULL, &error));
    assert_fails(hr_options_add_transform(options, double_ids, NULL, &error), HR_LIMIT, "most 64");
    hr_options_destroy(options);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, transforms_run_in_order_and_their_columns_outlive_the_pipeline);
    tcase_add_loop_test(tests, threads_and_memory_change_no_batch, 0, 2);
    tcase_add_loop_test(tests, a_failure_stops_the_run_after_the_batches_before_it, 0,
                        HR_COUNT_OF(failures));
    tcase_add_test(tests, bad_arguments_are_refused);
}
