/* Ranks stay in step, see every record once, and resume on any number of machines. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/runs.h"

enum { EPOCHS = 3, STEPS_MAX = 1024, GLOBAL_BATCH = 96 };

/* The global batches of a run, as they are put together from its ranks. */
struct history {
    int64_t ids[STEPS_MAX][GLOBAL_BATCH];
    size_t rows[STEPS_MAX];
    uint64_t end_step;
    char position[HR_POSITION_BYTES];
    uint64_t read_bytes;
};

struct job {
    char options[512];
    size_t records;
    bool spans;
    const char *remainder;
};

/* Run on from the history's position, up to a step or with 0 to the end. */
static void run_ranks(const struct job *job, uint64_t world_size, uint64_t batch_size,
                      uint64_t steps, struct history *history)
{
    char start[HR_POSITION_BYTES];
    memcpy(start, history->position, sizeof start);
    size_t batch_count = 0;
    for (uint64_t rank = 0; rank < world_size; rank++) {
        struct hr_options *options =
            make_options("%s rank=%lu world_size=%lu batch_size=%lu steps=%lu threads=%lu",
                         job->options, rank, world_size, batch_size, steps, 1 + rank % 3);
        if (*start)
            assert_ok(hr_options_set(options, "resume", start, &error));
        struct hr_pipeline *pipeline;
        assert_ok(hr_pipeline_open(options, &pipeline, &error));
        struct run run = drain(pipeline);
        ck_assert_msg(run.status == HR_END, "%s", error.message);
        for (size_t i = 0; i < run.batch_count; i++) {
            struct seen_batch *batch = &run.batches[i];
            memcpy(history->ids[batch->step] + history->rows[batch->step],
                   run.ids + batch->first_row, batch->rows * sizeof *run.ids);
            history->rows[batch->step] += batch->rows;
            history->end_step = hr_max(history->end_step, batch->step + 1);
        }
        history->read_bytes += run.stats.read_bytes;

        char position[HR_POSITION_BYTES];
        ck_assert_uint_lt(hr_pipeline_position(pipeline, position, sizeof position), 1024);
        if (rank > 0)
            ck_assert_str_eq(position, history->position);
        if (rank > 0 && strcmp(job->remainder, "short") != 0)
            ck_assert_uint_eq(run.batch_count, batch_count);
        memcpy(history->position, position, sizeof position);
        batch_count = run.batch_count;
        if (!*start && !steps && !job->spans) {
            uint64_t records;
            uint64_t batches;
            assert_ok(hr_epoch_length(options, &records, &batches, &error));
            ck_assert_uint_eq(records, job->records);
            ck_assert_uint_eq(batches * EPOCHS, run.batch_count);
        }
        hr_pipeline_close(pipeline);
        hr_options_destroy(options);
        free_run(&run);
    }
}

static struct job make_job(struct hr_random *random, int number)
{
    static const char *const shuffles[] = {"none", "stream", "blocks", "full", "auto"};
    static const char *const codecs[] = {"none", "zstd", "gzip", "zlib"};
    static const char *const remainders[] = {"drop", "pad", "short"};
    const char *shuffle = shuffles[number % 5];
    bool seeks = number % 5 == 2 || number % 5 == 3;

    size_t counts[20];
    size_t shards = 1 + hr_random_below(random, HR_COUNT_OF(counts));
    uint64_t size_bits = number % 8 == 7 ? 2 : 11;
    for (size_t i = 0; i < shards; i++)
        counts[i] = hr_random_below(random, (uint64_t)2 << hr_random_below(random, size_bits));
    struct job job = {
        .records =
            make_shards("data", counts, shards, codecs[hr_random_below(random, seeks ? 2 : 4)],
                        hr_random_below(random, 300)),
        .spans = hr_random_below(random, 4) == 0,
        .remainder = remainders[number % 3],
    };
    (void)snprintf(job.options, sizeof job.options,
                   "files=data feature=id:int64 epochs=%d global_batch_size=%d shuffle=%s seed=%d "
                   "remainder=%s span_epochs=%d shuffle_buffer=%lu file_parallelism=%lu",
                   EPOCHS, GLOBAL_BATCH, shuffle, number, job.remainder, job.spans,
                   1 + hr_random_below(random, (uint64_t)2 << hr_random_below(random, 12)),
                   1 + hr_random_below(random, 6));
    return job;
}

static void assert_every_record_once(const struct job *job, const struct history *history)
{
    size_t passes = job->spans ? EPOCHS : 1;
    size_t records = passes * job->records;
    bool drops = strcmp(job->remainder, "drop") == 0;
    size_t steps = drops ? records / GLOBAL_BATCH : hr_divide_up(records, GLOBAL_BATCH);
    ck_assert_uint_eq(history->end_step, steps * EPOCHS / passes);
    for (size_t first = 0; first < history->end_step; first += steps) {
        size_t *times = calloc(job->records, sizeof *times);
        size_t seen = 0;
        for (size_t step = first; step < first + steps; step++) {
            for (size_t row = 0; row < history->rows[step]; row++) {
                int64_t id = history->ids[step][row];
                if (id != FILLER_ID && ++times[id] > passes)
                    ck_abort_msg("step %zu repeats id %ld", step, id);
                seen += id != FILLER_ID;
            }
        }
        ck_assert_uint_eq(seen, drops ? steps * GLOBAL_BATCH : records);
        free(times);
    }
}

static void assert_same_history(const struct history *history, const struct history *expected)
{
    for (size_t step = 0; step < STEPS_MAX; step++) {
        if (history->rows[step] != expected->rows[step] ||
            memcmp(history->ids[step], expected->ids[step], sizeof history->ids[step]) != 0)
            ck_abort_msg("step %zu differs", step);
    }
    ck_assert_str_eq(history->position, expected->position);
}

START_TEST(a_job_that_changes_its_size_sees_the_batches_of_an_unbroken_one)
{
    static struct history unbroken;
    static struct history broken;
    static const uint64_t world_sizes[][4] = {
        {8, 6, 16, 1}, {1, 3, 1, 2}, {2, 2, 3, 1}, {3, 1, 4, 3}};
    struct hr_random random = {(uint64_t)_i};
    struct job job = make_job(&random, _i);
    const uint64_t *sizes = world_sizes[_i % 4];
    run_ranks(&job, sizes[0], GLOBAL_BATCH / sizes[0], 0, &unbroken);
    assert_every_record_once(&job, &unbroken);

    uint64_t step = 0;
    for (size_t leg = 0; leg < 4; leg++) {
        step += 1 + hr_random_below(&random, unbroken.end_step / 2 + 1);
        uint64_t accumulation = 1 + hr_random_below(&random, 2);
        run_ranks(&job, sizes[leg], GLOBAL_BATCH / sizes[leg] / accumulation, leg == 3 ? 0 : step,
                  &broken);
    }
    assert_same_history(&broken, &unbroken);
}
END_TEST

START_TEST(damage_that_is_skipped_leaves_the_ranks_in_step_and_resuming_exact)
{
    static const char *const shuffles[] = {"none", "stream", "blocks", "full"};
    static struct history unbroken;
    static struct history broken;
    struct job job = {.records = make_even_shards("data", 3, 400, "none", 20), .remainder = "pad"};
    flip_bit("data/part-000", record_offset("data/part-000", 7) + 20);
    flip_bit("data/part-002", record_offset("data/part-002", 100) + 1);
    (void)snprintf(job.options, sizeof job.options,
                   "files=data feature=id:int64 epochs=%d global_batch_size=%d shuffle=%s "
                   "shuffle_buffer=100 remainder=pad on_error=skip",
                   EPOCHS, GLOBAL_BATCH, shuffles[_i]);
    run_ranks(&job, 4, 24, 0, &unbroken);
    assert_distinct(unbroken.ids[0], 13 * (size_t)GLOBAL_BATCH, job.records, job.records - 2);
    run_ranks(&job, 4, 24, 5, &broken);
    run_ranks(&job, 3, 32, 0, &broken);
    assert_same_history(&broken, &unbroken);
}
END_TEST

START_TEST(ranks_together_read_the_data_about_once)
{
    static const char *const shuffles[] = {"none", "stream", "blocks", "full"};
    static struct history history;
    struct job job = {.records = make_shards("data", (size_t[]){5000, 300, 2700}, 3, "none", 1000),
                      .remainder = "pad"};
    (void)snprintf(job.options, sizeof job.options,
                   "files=data feature=id:int64 epochs=%d shuffle=%s splits=8 remainder=pad",
                   EPOCHS, shuffles[_i]);
    run_ranks(&job, 4, 24, 0, &history);
    struct run whole = run_pipeline("files=data");
    ck_assert_uint_le(history.read_bytes, EPOCHS * whole.stats.shard_bytes * 11 / 10);
    free_run(&whole);
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, a_job_that_changes_its_size_sees_the_batches_of_an_unbroken_one, 30);
    tcase_add_loop_test(tests, damage_that_is_skipped_leaves_the_ranks_in_step_and_resuming_exact,
                        0, 4);
    tcase_add_loop_test(tests, ranks_together_read_the_data_about_once, 0, 4);
}
