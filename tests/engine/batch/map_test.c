/* The program's map on the pipeline's threads. */
#include <stdatomic.h>
#include <stdio.h>

#include "base/numbers.h"
#include "tests/support/runs.h"

#define JOB "files=data feature=id:int64 feature=values:int32[-1] batch_size=25 "

enum { RECORDS = 1500, COPIES_MAX = 3, BALLAST_VALUES = 3000 };

static const char *const shuffles[] = {"none", "stream", "blocks", "full"};

static _Thread_local bool is_in_run;
static _Atomic size_t runs, calls, calls_outside_runs;

static void enter(void *context)
{
    (void)context;
    is_in_run = true;
    runs++;
}

static void leave(void *context)
{
    (void)context;
    is_in_run = false;
}

static int64_t id_of(const struct hr_record_info *record)
{
    return *(const int64_t *)hr_value_find(&record->value, "id")->array->data;
}

struct copying {
    bool draws;      /* How many copies it makes. Otherwise the id says. */
    int64_t ballast; /* So many values for each. */
};

static enum hr_status copy(void *context, const struct hr_record_info *record,
                           struct hr_random *random, struct hr_fields *fields,
                           struct hr_error *cause)
{
    const struct copying *way = context;
    calls++;
    calls_outside_runs += !is_in_run;
    int64_t id = id_of(record);
    int64_t count = way->draws ? (int64_t)hr_random_integer(random, COPIES_MAX) : id % COPIES_MAX;
    enum hr_status status = HR_OK;
    for (int64_t i = 0; status == HR_OK && i < count; i++) {
        struct hr_tensor own_id = {HR_INT64, 0, NULL, &(int64_t){COPIES_MAX * id + i}};
        struct hr_tensor values = {HR_UINT8, 1, &(int64_t){way->ballast + id % 5}, NULL};
        if ((status = hr_fields_begin(fields, cause)) == HR_OK &&
            (status = hr_fields_put(fields, "id", &own_id, cause)) == HR_OK &&
            (status = hr_fields_reserve(fields, "values", &values, cause)) == HR_OK)
            memset(values.data, (int)i, (size_t)values.shape[0]);
    }
    return status;
}

static struct hr_options *with_map(struct hr_options *options, hr_map_function *map,
                                   const void *context)
{
    assert_ok(hr_options_set_map(options, map, (void *)context, &error));
    hr_options_set_map_hooks(options, enter, leave);
    return options;
}

START_TEST(a_record_gives_none_one_or_several)
{
    make_even_shards("data", 3, RECORDS / 3, "none", 10);
    struct hr_options *options =
        with_map(make_options(JOB "shuffle=%s", shuffles[_i]), copy, &(struct copying){0});
    uint64_t records, batches;
    assert_ok(hr_epoch_length(options, &records, &batches, &error));
    struct run run = run_options(options);
    ck_assert_int_eq(run.status, HR_END);
    assert_distinct(run.ids, run.rows, COPIES_MAX * (size_t)RECORDS, RECORDS);
    bool are_expected = true;
    for (size_t row = 0; row < run.rows; row++) {
        are_expected &= run.ids[row] % COPIES_MAX < run.ids[row] / COPIES_MAX % COPIES_MAX;
        are_expected &= _i > 0 || row == 0 || run.ids[row] > run.ids[row - 1];
    }
    ck_assert(are_expected);
    ck_assert_uint_eq(batches, run.batch_count);
    ck_assert_uint_eq(run.stats.records_filtered, RECORDS / COPIES_MAX);
    ck_assert_uint_eq(calls_outside_runs, 0);
    ck_assert(_i > 1 || runs < calls / 4);
    free_run(&run);
}
END_TEST

START_TEST(threads_and_memory_change_no_batch)
{
    make_even_shards("data", 3, RECORDS / 3, "none", 10);
    static const struct copying way = {true, BALLAST_VALUES};
    static const char *const machines[] = {"threads=1", "threads=6", "threads=3 memory_limit=8MiB"};
    struct run found[HR_COUNT_OF(machines)];
    for (size_t i = 0; i < HR_COUNT_OF(machines); i++) {
        found[i] =
            run_options(with_map(make_options(JOB "epochs=2 shuffle_buffer=100 shuffle=%s %s",
                                              shuffles[_i], machines[i]),
                                 copy, &way));
        ck_assert_msg(found[i].status == HR_END, "%s: %s", machines[i], error.message);
        assert_same_batches(&found[i], &found[0]);
    }
    for (size_t i = 0; i < HR_COUNT_OF(machines); i++)
        free_run(&found[i]);
}
END_TEST

/* Gives the record's place if all that it is shown is right, and else -1. */
static enum hr_status compare(void *context, const struct hr_record_info *record,
                              struct hr_random *random, struct hr_fields *fields,
                              struct hr_error *cause)
{
    (void)context, (void)random;
    int64_t expected[VALUES_MAX];
    size_t count = record_values(id_of(record), expected);
    const struct hr_value *values = hr_value_find(&record->value, "values");
    bool is_right = record->value.count == 2 && !hr_value_find(&record->value, "text") &&
                    !hr_value_find(values, "id") && record->bytes.size > 10 &&
                    values->kind == HR_VALUE_ARRAY && values->array->shape[0] == (int64_t)count &&
                    memcmp(values->array->data, expected, count * sizeof *expected) == 0 &&
                    strcmp(hr_fields_wanted(fields, 0), "id") == 0 && !hr_fields_wanted(fields, 1);
    int64_t place = is_right ? (int64_t)(record->shard * 100 + record->record) : -1;
    return hr_fields_put(fields, "id", &(struct hr_tensor){HR_INT64, 0, NULL, &place}, cause);
}

START_TEST(it_is_shown_its_inputs_and_the_origin)
{
    make_even_shards("data", 3, 100, "none", 10);
    struct run run =
        run_options(with_map(make_options("files=data feature=id:int64 feature=again:int32,from=id "
                                          "feature=__shard__:int64 map_input=id map_input=values"),
                             compare, NULL));
    ck_assert_uint_eq(run.rows, 300);
    for (size_t row = 0; row < run.rows; row++)
        ck_assert_int_eq(run.ids[row], row);
    free_run(&run);
}
END_TEST

static const struct steps {
    uint32_t rank, lengths[2];
    const char *fault;
} steps[] = {{1, {1, 2}, NULL}, {1, {1, 1}, "do not add up"}, {0, {1, 0}, "from 1 to 7 axes"}};

static enum hr_status put_steps(void *context, const struct hr_record_info *record,
                                struct hr_random *random, struct hr_fields *fields,
                                struct hr_error *cause)
{
    (void)record, (void)random;
    const struct steps *way = context;
    struct hr_tensor values = {HR_INT16, way->rank, &(int64_t){3}, (int16_t[]){7, 8, 9}};
    return hr_fields_put_steps(fields, "a", &values, way->lengths, 2, cause);
}

START_TEST(steps_may_differ_in_length)
{
    make_even_shards("data", 1, 1, "none", 10);
    struct hr_options *options =
        with_map(make_options("files=data feature=a:int32[-1,-1],list"), put_steps, &steps[_i]);
    struct hr_pipeline *pipeline = NULL;
    struct hr_batch *batch = NULL;
    enum hr_status status = hr_pipeline_open(options, &pipeline, &error);
    if (status == HR_OK)
        status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error);
    if (steps[_i].fault) {
        assert_fails(status, HR_INVALID, steps[_i].fault);
    } else {
        static const int32_t padded[] = {7, 0, 8, 9};
        assert_ok(status);
        ck_assert_mem_eq(hr_batch_column(batch, "a")->values.data, padded, sizeof padded);
    }
    hr_batch_release(batch);
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);
}
END_TEST

static enum hr_status fail_on_60(void *context, const struct hr_record_info *record,
                                 struct hr_random *random, struct hr_fields *fields,
                                 struct hr_error *cause)
{
    (void)random;
    enum hr_status status =
        hr_fields_put(fields, "id", hr_value_find(&record->value, "id")->array, cause);
    if (status != HR_OK || id_of(record) != 60)
        return status;
    (void)snprintf(cause->message, sizeof cause->message, "sixty");
    return *(const enum hr_status *)context;
}

static const struct {
    enum hr_status returned;
    const char *on_error;
    enum hr_status status;
} failures[] = {{HR_MISMATCH, "fail", HR_MISMATCH},
                {HR_DAMAGED, "skip", HR_END},
                {HR_IO, "skip", HR_IO},
                {HR_END, "skip", HR_INVALID}};

START_TEST(a_failure_names_its_record)
{
    make_even_shards("data", 2, 50, "none", 10);
    struct run run =
        run_options(with_map(make_options("files=data feature=id:int64 batch_size=10 on_error=%s",
                                          failures[_i].on_error),
                             fail_on_60, &failures[_i].returned));
    if (failures[_i].status == HR_END) {
        ck_assert_int_eq(run.status, HR_END);
        ck_assert_uint_eq(run.stats.records_skipped, 1);
        assert_distinct(run.ids, run.rows, 100, 99);
    } else {
        assert_fails(run.status, failures[_i].status, "sixty");
        ck_assert_int_eq(error.record, 10);
        ck_assert_ptr_nonnull(strstr(error.shard, "part-001"));
    }
    free_run(&run);
}
END_TEST

static enum hr_status begin_in_decoder(void *context, struct hr_bytes record,
                                       struct hr_random *random, struct hr_fields *fields,
                                       struct hr_error *cause)
{
    (void)context, (void)record, (void)random;
    return hr_fields_begin(fields, cause);
}

START_TEST(only_a_map_begins_records)
{
    make_even_shards("data", 1, 1, "none", 10);
    struct hr_options *options = make_options(JOB);
    assert_ok(hr_options_set_decoder(options, begin_in_decoder, NULL, &error));
    struct run run = run_options(options);
    assert_fails(run.status, HR_INVALID, "only a map");
    free_run(&run);
    assert_fails(hr_fields_begin(NULL, &error), HR_INVALID, "while it runs");
    assert_fails(hr_options_set_map(NULL, copy, NULL, &error), HR_INVALID, "needs options");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_record_gives_none_one_or_several, 0, HR_COUNT_OF(shuffles));
    tcase_add_loop_test(tests, threads_and_memory_change_no_batch, 0, HR_COUNT_OF(shuffles));
    tcase_add_test(tests, it_is_shown_its_inputs_and_the_origin);
    tcase_add_loop_test(tests, steps_may_differ_in_length, 0, HR_COUNT_OF(steps));
    tcase_add_loop_test(tests, a_failure_names_its_record, 0, HR_COUNT_OF(failures));
    tcase_add_test(tests, only_a_map_begins_records);
}
