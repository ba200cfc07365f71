/* A memory_limit that is too small is refused with a figure, and that figure does. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "tests/faults/jobs.h"

/* Cuts "12.5 MiB" out of the last error, without its space. */
static void read_advice(char figure[32])
{
    const char *words = strstr(error.message, "a memory_limit of ");
    char number[16];
    char unit[8];
    ck_assert_msg(words && sscanf(words, "a memory_limit of %15s %7s would do", number, unit) == 2,
                  "no figure in: %s", error.message);
    (void)snprintf(figure, 32, "%s%s", number, unit);
}

/* As a loop in Python does, it holds each batch until it has the next. */
static struct run run_holding_batches(struct hr_options *options)
{
    struct run run = {0};
    struct hr_pipeline *pipeline;
    run.status = hr_pipeline_open(options, &pipeline, &error);
    hr_options_destroy(options);
    if (run.status != HR_OK)
        return run;
    struct hr_batch *held = NULL;
    for (struct hr_batch *batch;
         (run.status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error)) == HR_OK;
         held = batch) {
        note_batch(&run, batch);
        hr_batch_release(held);
    }
    hr_batch_release(held);
    run.stats.size = sizeof run.stats;
    hr_pipeline_stats(pipeline, &run.stats);
    hr_pipeline_close(pipeline);
    return run;
}

static void check_advice(const char *job)
{
    struct run reference = run_pipeline("%s", job);
    ck_assert_msg(reference.status == HR_END, "%s", error.message);
    uint64_t most_advised = 0;
    uint64_t limit = 48 * HR_KIB;
    for (;; limit *= 3) {
        struct run run =
            run_pipeline("%s threads=4 memory_limit=%lu index_dir=%lu", job, limit, limit);
        ck_assert(follows(&run, &reference, 0));
        free_run(&run);
        if (run.status == HR_END)
            break;
        ck_assert_msg(run.status == HR_LIMIT, "%s", error.message);
        char figure[32];
        read_advice(figure);
        struct run advised = run_holding_batches(
            make_options("%s threads=4 memory_limit=%s index_dir=%lu", job, figure, limit));
        ck_assert_msg(advised.status == HR_END, "%s, advised at %lu: %s", job, limit,
                      error.message);
        ck_assert(follows(&advised, &reference, 0));
        most_advised = hr_max(most_advised, advised.stats.memory_limit_bytes);
        free_run(&advised);
    }
    ck_assert_uint_gt(most_advised, 0);
    /* Below this, a few buffers more or less decide. What a filter, map or tokenizer leaves of the
     * records is not known ahead. */
    bool is_prepared = strstr(job, "where") || strstr(job, " map ") || strstr(job, "tokenizer");
    if (most_advised > 4 * HR_MIB && !is_prepared) {
        struct run halved = run_holding_batches(
            make_options("%s threads=4 memory_limit=%lu", job, most_advised / 2));
        ck_assert_msg(halved.status == HR_LIMIT, "%s works with half of %lu", job, most_advised);
        free_run(&halved);
    }
    free_run(&reference);
}

START_TEST(the_advised_limit_works_and_is_within_twice_the_least)
{
    const char *job = jobs[_i % job_count];
    bool large = _i >= job_count;
    make_job_data(job, large ? 25 : 200, large ? 40000 : 1000);
    check_advice(job);
}
END_TEST

#define IDS " feature=id:int64 "
#define PACKED " feature=values:int32[-1] pack=best_fit pack_length=256 batch_size=8 "

START_TEST(so_it_is_when_windows_take_most_of_the_memory)
{
    static const char *const wide_jobs[] = {
        "files=plain" IDS "shuffle=stream shuffle_buffer=4000 batch_size=100",
        "files=plain" IDS "shuffle=stream shuffle_buffer=4000 batch_size=96 epochs=2",
        "files=gzip" IDS "shuffle=stream shuffle_buffer=1000000",
        "files=plain" IDS "shuffle=auto splits=64 batch_size=64",
        "files=plain" IDS "shuffle=stream splits=16 shuffle_buffer=200 batch_size=64",
        "files=plain" PACKED "shuffle_buffer=3000",
        "files=plain" PACKED "shuffle=auto shuffle_buffer=3000",
        "source=plain source=one" PACKED "shuffle=auto shuffle_buffer=1000 epochs=0 steps=30",
        "source=gzip source=one" PACKED "shuffle_buffer=1000 epochs=0 steps=30",
        "source=gzip,weight=9 source=plain" IDS "shuffle=auto shuffle_buffer=3000",
    };
    const char *job = wide_jobs[_i];
    if (strstr(job, "plain"))
        make_even_shards("plain", 4, 3000, "none", 1000);
    if (strstr(job, "gzip"))
        make_even_shards("gzip", 4, 3000, "gzip", 1000);
    make_even_shards("one", 1, 1, "none", 1000);
    check_advice(job);
}
END_TEST

/* The figure went by the first records, and was too low again and again. */
START_TEST(so_it_is_when_later_records_are_far_larger)
{
    FILE *file = fopen("lines.txt", "we");
    for (int line = 0; line < 2500; line++)
        (void)fprintf(file, "%*d\n", line < 500 ? 10 : 20000, line);
    ck_assert_int_eq(fclose(file), 0);
    const char *job =
        _i ? "files=lines.txt shuffle=stream shuffle_buffer=500" : "files=lines.txt batch_size=300";
    struct run refused = run_pipeline("%s memory_limit=3MiB", job);
    assert_fails(refused.status, HR_LIMIT, "would do");
    free_run(&refused);
    char figure[32];
    read_advice(figure);
    struct run advised = run_holding_batches(make_options("%s memory_limit=%s", job, figure));
    ck_assert_msg(advised.status == HR_END, "%s", error.message);
    struct run halved = run_holding_batches(
        make_options("%s memory_limit=%lu", job, advised.stats.memory_limit_bytes / 2));
    ck_assert_int_eq(halved.status, HR_LIMIT);
    free_run(&halved);
    free_run(&advised);
}
END_TEST

/*
 * One batch takes most of the limit. Jobs that were assigned ahead of it used to keep their
 * records, so the run failed or not as the threads fell.
 */
START_TEST(a_limit_that_does_for_one_thread_does_for_many)
{
    make_even_shards("data", 4, 1000, _i ? "gzip" : "none", 4000);
    const char *job = "files=data feature=id:int64 feature=values:int64[-1],pad_to=10000 "
                      "batch_size=100 steps=12 memory_limit=11MiB";
    for (int threads = 1; threads <= 8; threads++) {
        struct run run = run_pipeline("%s threads=%d", job, threads);
        ck_assert_msg(run.status == HR_END, "%d threads: %s", threads, error.message);
        free_run(&run);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    skip_suite_if_quick();
    add_seeded_test(tests, the_advised_limit_works_and_is_within_twice_the_least, 2 * job_count);
    add_seeded_test(tests, so_it_is_when_windows_take_most_of_the_memory, 10);
    tcase_add_loop_test(tests, so_it_is_when_later_records_are_far_larger, 0, 2);
    tcase_add_loop_test(tests, a_limit_that_does_for_one_thread_does_for_many, 0, 2);
}
