/* On a large machine every strand has many lanes, and still no batch changes. The CPUs are made up.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "engine/run/pipeline.h"
#include "tests/support/runs.h"

#define IDS "feature=id:int64 batch_size=48 "
#define VALUES "feature=values:int32[-1] batch_size=4 shuffle_buffer=300 "

enum { TEXT_BYTES = 20000 };

static uint64_t cpus = 256;

uint64_t __wrap_hr_machine_cpus(void);

uint64_t __wrap_hr_machine_cpus(void)
{
    return cpus;
}

/* Each shard is longer than a segment, or is empty or tiny, so segments begin and end anywhere. */
static void make_data(const char *folder, const char *compression)
{
    const size_t counts[] = {500, 0, 410, 1, 230, 700, 3, 320};
    make_shards(folder, counts, HR_COUNT_OF(counts), compression, TEXT_BYTES);
}

static const struct {
    const char *compression;
    const char *job;
} cases[] = {
    {"gzip", "files=data " IDS "epochs=2"},
    {"gzip", "files=data " IDS "epochs=2 shuffle=stream file_parallelism=2 shuffle_buffer=300"},
    {"gzip", "files=data " IDS "epochs=2 start_step=11 span_epochs=1"},
    {"none", "files=data " IDS "epochs=2 splits=3 remainder=pad"},
    {"none", "files=data " IDS
             "epochs=2 start_step=17 shuffle=stream file_parallelism=3 shuffle_buffer=250"},
    {"zstd", "files=data " IDS "shuffle=blocks shuffle_buffer=500"},
    {"none", "files=data " VALUES "pack=best_fit pack_length=64 epochs=2"},
    {"none", "source=data,weight=3 source=data,shuffle=stream " VALUES "pack=split pack_length=64"},
    {"gzip", "files=data " IDS "epochs=2 memory_limit=24MiB"},
};

static size_t count_lanes(const char *job, int threads)
{
    struct hr_pipeline *pipeline = open_pipeline("%s threads=%d", job, threads);
    size_t lanes = pipeline->dispatch.assigner.supply.lane_count;
    hr_pipeline_close(pipeline);
    return lanes;
}

static void assert_threads_change_nothing(const char *job, enum hr_status status)
{
    struct run alone = run_pipeline("%s threads=1", job);
    ck_assert_msg(alone.status == status, "%s", error.message);
    ck_assert_uint_gt(alone.batch_count, 10);
    struct hr_error expected = error;
    for (int threads = 64; threads <= 256; threads *= 4) {
        struct run many = run_pipeline("%s threads=%d", job, threads);
        assert_same_batches(&many, &alone);
        ck_assert_str_eq(error.message, expected.message);
        free_run(&many);
    }
    free_run(&alone);
}

START_TEST(many_threads_give_the_batches_of_one)
{
    make_data("data", cases[_i].compression);
    ck_assert_uint_gt(count_lanes(cases[_i].job, 64), count_lanes(cases[_i].job, 1) - (_i == 5));
    assert_threads_change_nothing(cases[_i].job, HR_END);
}
END_TEST

/* Lanes that are far ahead meet the damage first, but every batch before it still comes. */
START_TEST(damage_is_reported_in_its_turn)
{
    make_data("data", "none");
    flip_bit("data/part-005", record_offset("data/part-005", 300) + 100);
    flip_bit("data/part-007", record_offset("data/part-007", 2) + 100);
    assert_threads_change_nothing("files=data " IDS, HR_DAMAGED);
    assert_says("part-005");
    assert_threads_change_nothing("files=data " IDS "on_error=skip", HR_END);
}
END_TEST

START_TEST(one_large_shard_has_many_lanes_once_it_is_indexed)
{
    const char *job = "files=data " IDS "epochs=2";
    make_even_shards("data", 1, 2000, _i ? "zstd" : "none", TEXT_BYTES);
    struct run unindexed = run_pipeline("%s threads=64", job);
    ck_assert_uint_eq(count_lanes(job, 64), 1);
    struct hr_options *options = make_options("%s", job);
    assert_ok(hr_index_build(options, &error));
    hr_options_destroy(options);
    ck_assert_uint_gt(count_lanes(job, 64), 1);
    struct run indexed = run_pipeline("%s threads=64", job);
    assert_same_batches(&indexed, &unindexed);
    free_run(&indexed);
    free_run(&unindexed);
}
END_TEST

/* A mixed window is many batches long, and a source's failure must not take those before it along.
 */
START_TEST(a_mix_gives_every_batch_before_a_failure)
{
    FILE *first = fopen("first.txt", "we");
    FILE *second = fopen("second.txt", "we");
    for (int line = 0; line < 1000; line++) {
        (void)fprintf(first, "a%d\n", line);
        (void)fprintf(second, "b%*d\n", line == 703 ? 5000 : 1, line);
    }
    ck_assert(fclose(first) == 0 && fclose(second) == 0);
    struct run run =
        run_pipeline("source=first.txt source=second.txt batch_size=10 record_size_limit=1000");
    assert_says("record_size_limit");
    /* The sources alternate, so the long line is row 1406 or 1407. */
    ck_assert_uint_eq(run.batch_count, 140);
    free_run(&run);
}
END_TEST

/* The stream once waited for the short strands to give as many parcels as the long one. */
START_TEST(strands_that_end_early_are_not_waited_for)
{
    size_t counts[16];
    for (size_t i = 0; i < HR_COUNT_OF(counts); i++)
        counts[i] = i == 0 ? 100000 : 10;
    size_t total = make_shards("data", counts, HR_COUNT_OF(counts), "gzip", 0);
    for (int seed = 0; seed < 8; seed++) {
        struct run run = run_pipeline("files=data feature=id:int64 batch_size=4096 shuffle=stream "
                                      "shuffle_buffer=100000 threads=2 seed=%d",
                                      seed);
        ck_assert_uint_eq(run.rows, total);
        free_run(&run);
    }
}
END_TEST

/* Threads beyond the CPUs stand by, and must not be missed when memory runs out or the run ends. */
START_TEST(surplus_threads_change_nothing)
{
    cpus = 2;
    make_data("data", "gzip");
    assert_threads_change_nothing("files=data " IDS "epochs=2 memory_limit=4MiB", HR_END);
    assert_fails(
        run_pipeline("files=data " IDS "shuffle=stream memory_limit=4MiB threads=64").status,
        HR_LIMIT, "would do");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, many_threads_give_the_batches_of_one, 0, HR_COUNT_OF(cases));
    tcase_add_test(tests, strands_that_end_early_are_not_waited_for);
    tcase_add_test(tests, surplus_threads_change_nothing);
    tcase_add_test(tests, damage_is_reported_in_its_turn);
    tcase_add_loop_test(tests, one_large_shard_has_many_lanes_once_it_is_indexed, 0, 2);
    tcase_add_test(tests, a_mix_gives_every_batch_before_a_failure);
}
