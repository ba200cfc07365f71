/* The program's decoder on the pipeline's threads. A record here is its own number. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/numbers.h"
#include "tests/support/runs.h"

#define JOB                                                                                        \
    "files=data feature=id:int64 feature=draw:uint64 feature=name:bytes "                          \
    "feature=noise:float64[-1],truncate=8 "
#define SHUFFLED JOB "shuffle=stream shuffle_buffer=200 epochs=2 "

enum { RECORDS = 1200, RECORD_BYTES = 24, NOISE_MAX = 1000 };

struct script {
    int64_t fails_from;
    int64_t fails_before;
    enum hr_status status;
    const char *message;
    _Atomic size_t refusals;
};

static enum hr_status decode(void *context, struct hr_bytes record, struct hr_random *random,
                             struct hr_fields *fields, struct hr_error *cause)
{
    struct script *script = context;
    int64_t id = (int64_t)hr_load64(record.data);
    if (id >= script->fails_from && id < script->fails_before) {
        if (script->message)
            (void)snprintf(cause->message, sizeof cause->message, "%s", script->message);
        return script->status;
    }
    char text[32];
    struct hr_bytes name = {(uint8_t *)text, (size_t)snprintf(text, sizeof text, "n%" PRId64, id)};
    uint64_t draw = hr_random_integer(random, 0);
    int64_t count = (int64_t)hr_random_integer(random, NOISE_MAX);
    struct hr_tensor noise = {HR_FLOAT64, 1, &count, NULL};
    if (hr_fields_put(fields, "id", &(struct hr_tensor){.type = HR_INT64, .data = &id}, NULL) ||
        hr_fields_put(fields, "draw", &(struct hr_tensor){.type = HR_UINT64, .data = &draw},
                      NULL) ||
        hr_fields_put(fields, "name", &(struct hr_tensor){.type = HR_BYTES, .data = &name}, NULL) ||
        hr_fields_reserve(fields, "noise", &noise, NULL)) {
        script->refusals++;
        return HR_DAMAGED; /* The wrong status must not turn a retry into a skip. */
    }
    for (int64_t i = 0; i < count; i++)
        ((double *)noise.data)[i] = hr_random_fraction(random);
    return HR_OK;
}

static void write_numbers(void)
{
    struct hr_writer *writer;
    assert_ok(hr_writer_open("data", NULL, &writer, &error));
    for (int64_t id = 0; id < RECORDS; id++)
        assert_ok(hr_writer_write(writer, &id, sizeof id, &error));
    assert_ok(hr_writer_commit(writer, &error));
    hr_writer_destroy(writer);
}

static struct hr_options *decoding(struct hr_options *options, struct script *script)
{
    assert_ok(hr_options_set_decoder(options, decode, script, &error));
    return options;
}

START_TEST(threads_and_memory_change_no_batch)
{
    write_numbers();
    struct script script = {0};
    const char *job = SHUFFLED "batch_size=100 on_error=skip";
    struct run expected = run_options(decoding(make_options("%s threads=1", job), &script));
    ck_assert_int_eq(expected.status, HR_END);
    assert_distinct(expected.ids, RECORDS, RECORDS, RECORDS);
    size_t finished_after_refusals = 0;
    for (uint64_t limit = 256 * HR_KIB; limit < 16 * HR_MIB; limit += limit / 3) {
        script.refusals = 0;
        struct run run = run_options(decoding(
            make_options("%s threads=%d memory_limit=%lu", job, _i ? 16 : 2, limit), &script));
        ck_assert_uint_le(run.stats.memory_bytes_peak, limit);
        if (run.status == HR_LIMIT && limit < 2 * HR_MIB) {
            assert_says("memory_limit");
        } else {
            assert_same_batches(&run, &expected);
            finished_after_refusals += script.refusals > 0;
        }
        free_run(&run);
    }
    ck_assert_uint_gt(finished_after_refusals, 0);
    free_run(&expected);
}
END_TEST

/* Store the draws by epoch and record, and check the strings after the pipeline closed. */
static void collect_draws(struct hr_options *options, uint64_t *draws)
{
    struct hr_pipeline *pipeline;
    struct hr_batch *batches[RECORDS];
    size_t count = 0;
    struct script script = {0};
    assert_ok(hr_pipeline_open(decoding(options, &script), &pipeline, &error));
    while (hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batches[count], &error) == HR_OK)
        count++;
    ck_assert_msg(error.status == HR_END, "%s", error.message);
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);
    for (size_t i = 0; i < count; i++) {
        const struct hr_batch_info *info = hr_batch_info(batches[i]);
        for (size_t row = 0; row < info->rows; row++) {
            int64_t id = ((int64_t *)info->columns[0].values.data)[row];
            struct hr_bytes name = ((struct hr_bytes *)info->columns[2].values.data)[row];
            char text[32];
            if ((size_t)snprintf(text, sizeof text, "n%" PRId64, id) != name.size ||
                memcmp(text, name.data, name.size) != 0)
                ck_abort_msg("%s was lost", text);
            draws[info->epoch * RECORDS + id] = ((uint64_t *)info->columns[1].values.data)[row];
        }
        hr_batch_release(batches[i]);
    }
}

START_TEST(a_rows_stream_follows_the_seed_and_not_the_world_size)
{
    write_numbers();
    static uint64_t alone[2 * RECORDS], shared[2 * RECORDS], reseeded[2 * RECORDS];
    const char *job = SHUFFLED "splits=1 global_batch_size=120 remainder=drop";
    collect_draws(make_options("%s batch_size=120", job), alone);
    collect_draws(make_options("%s batch_size=120 seed=1", job), reseeded);
    for (int rank = 0; rank < 3; rank++)
        collect_draws(make_options("%s batch_size=20 world_size=3 rank=%d", job, rank), shared);
    ck_assert_mem_eq(alone, shared, sizeof alone);
    size_t equal = 0;
    for (size_t i = 0; i < HR_COUNT_OF(alone); i++) {
        for (size_t k = 0; k < HR_COUNT_OF(alone); k++)
            equal += (alone[i] == alone[k]) + (alone[i] == reseeded[k]);
    }
    ck_assert_uint_eq(equal, HR_COUNT_OF(alone));
}
END_TEST

static const struct {
    const char *on_error;
    enum hr_status returned, reported;
    const char *message, *says;
} failures[] = {
    {"fail", HR_DAMAGED, HR_DAMAGED, "no\nheader", "offset 6000: no\\x0aheader"},
    {"skip", HR_IO, HR_IO, "the side file is gone", "the side file is gone"},
    {"fail", HR_MISMATCH, HR_MISMATCH, NULL,
     "the decoder failed with status 8, and gave no message"},
    {"skip", HR_END, HR_INVALID, NULL, "the decoder returned HR_END"},
    {"fail", HR_TIMEOUT, HR_INVALID, "too slow", "HR_TIMEOUT, which a stage may not: too slow"},
    {"fail", -1, HR_INVALID, NULL, "no hr_status"},
};

START_TEST(the_first_failure_stops_the_run_and_is_placed)
{
    write_numbers();
    struct script script = {250, RECORDS, failures[_i].returned, failures[_i].message, 0};
    struct run run = run_options(decoding(
        make_options(JOB "batch_size=20 threads=16 on_error=%s", failures[_i].on_error), &script));
    assert_fails(run.status, failures[_i].reported, failures[_i].says);
    assert_says("data: record 250");
    ck_assert_int_eq(error.offset, (int64_t)250 * RECORD_BYTES);
    ck_assert_uint_eq(run.rows, 240);
    free_run(&run);
}
END_TEST

START_TEST(a_bad_record_can_be_skipped)
{
    write_numbers();
    struct script script = {15, 45, _i ? HR_DAMAGED : HR_MISMATCH, "no header", 0};
    struct run run =
        run_options(decoding(make_options(JOB "batch_size=20 on_error=skip"), &script));
    ck_assert_int_eq(run.status, HR_END);
    ck_assert_uint_eq(run.stats.records_skipped, 30);
    assert_distinct(run.ids, run.rows, RECORDS, RECORDS - 30);
    ck_assert_int_eq(run.ids[15], FILLER_ID);
    ck_assert_int_eq(run.ids[45], 45);
    free_run(&run);
}
END_TEST

/* The decoder runs, and may refuse a record, even if no feature reads what it makes. */
START_TEST(a_decoded_record_keeps_its_origin)
{
    write_numbers();
    struct script script = {.fails_from = 7, .fails_before = 9, .status = HR_MISMATCH};
    struct run run = run_options(
        decoding(make_options("files=data feature=id:int64,from=__record__ on_error=skip %s",
                              _i ? "feature=name:bytes" : ""),
                 &script));
    ck_assert_int_eq(run.status, HR_END);
    ck_assert_uint_eq(run.rows, RECORDS);
    for (int64_t row = 0; row < RECORDS; row++)
        ck_assert_int_eq(run.ids[row], row == 7 || row == 8 ? FILLER_ID : row);
    free_run(&run);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
    write_numbers();
    struct run run = run_options(decoding(make_options("files=data"), NULL));
    assert_fails(run.status, HR_INVALID, "a decoder but no feature");
    assert_fails(hr_options_set_decoder(NULL, decode, NULL, &error), HR_INVALID, "needs options");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, threads_and_memory_change_no_batch, 0, 2);
    tcase_add_test(tests, a_rows_stream_follows_the_seed_and_not_the_world_size);
    tcase_add_loop_test(tests, the_first_failure_stops_the_run_and_is_placed, 0,
                        HR_COUNT_OF(failures));
    tcase_add_loop_test(tests, a_bad_record_can_be_skipped, 0, 2);
    tcase_add_loop_test(tests, a_decoded_record_keeps_its_origin, 0, 2);
    tcase_add_test(tests, bad_arguments_are_refused);
}
