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

START_TEST(the_advised_limit_is_enough_and_not_extravagant)
{
    const char *job = jobs[_i % JOB_COUNT];
    bool large = _i >= JOB_COUNT;
    make_job_data(job, large ? 25 : 200, large ? 40000 : 1000);
    struct run reference = run_pipeline("%s", job);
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
        struct run advised = run_pipeline("%s threads=4 memory_limit=%s", job, figure);
        ck_assert_msg(advised.status == HR_END, "advised at %lu: %s", limit, error.message);
        ck_assert(follows(&advised, &reference, 0));
        most_advised = hr_max(most_advised, advised.stats.memory_limit_bytes);
        free_run(&advised);
    }
    ck_assert_uint_gt(most_advised, 0);
    ck_assert_uint_le(most_advised, 16 * limit);
    free_run(&reference);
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
    add_seeded_test(tests, the_advised_limit_is_enough_and_not_extravagant, 2 * JOB_COUNT);
    tcase_add_loop_test(tests, a_limit_that_does_for_one_thread_does_for_many, 0, 2);
}
