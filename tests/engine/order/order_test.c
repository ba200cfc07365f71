/* The order follows from the data and the order options, and holds every record once. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/runs.h"

static const char *const codecs[] = {"none", "gzip", "zlib", "zstd"};

START_TEST(without_a_shuffle_records_come_in_file_order)
{
    size_t total = make_shards("data", (size_t[]){700, 0, 1, 9000, 0}, 5, codecs[_i], 10);
    struct run run = run_pipeline("files=data feature=id:int64 batch_size=100");
    ck_assert_int_eq(run.status, HR_END);
    ck_assert_uint_eq(run.rows, total);
    for (size_t row = 0; row < total; row++)
        ck_assert_int_eq(run.ids[row], row);
    ck_assert_uint_eq(run.batches[run.batch_count - 1].rows, 1);
    free_run(&run);
}
END_TEST

START_TEST(the_machine_changes_no_byte_and_each_epoch_has_every_record)
{
    struct hr_random random = {(uint64_t)_i};
    size_t counts[24];
    size_t shards = 1 + hr_random_below(&random, HR_COUNT_OF(counts));
    for (size_t i = 0; i < shards; i++)
        counts[i] = hr_random_below(&random, (uint64_t)1 << hr_random_below(&random, 12));
    size_t total = make_shards("data", counts, shards, codecs[_i % 4], 100);
    char job[512];
    (void)snprintf(job, sizeof job,
                   "files=data " ALL_FEATURES " epochs=3 shuffle=%s seed=%d batch_size=%lu "
                   "shuffle_buffer=%lu file_parallelism=%lu",
                   _i % 5 ? "stream" : "none", _i, 1 + hr_random_below(&random, 300),
                   1 + hr_random_below(&random, (uint64_t)1 << hr_random_below(&random, 14)),
                   1 + hr_random_below(&random, 20));

    struct run first = run_pipeline("%s threads=1 io_engine=pread", job);
    ck_assert_int_eq(first.status, HR_END);
    ck_assert_uint_eq(first.rows, 3 * total);
    for (size_t epoch = 0; epoch < 3; epoch++)
        assert_distinct(first.ids + epoch * total, total, total, total);
    for (size_t i = 0; i < first.batch_count; i++) {
        ck_assert_uint_eq(first.batches[i].step, i);
        ck_assert_uint_eq(first.batches[i].epoch, first.batches[i].first_row / total);
    }

    static const char *const machines[] = {"threads=2", "threads=16", "threads=16 io_engine=pread",
                                           "threads=3 direct=true", "memory_limit=200MiB"};
    for (size_t i = 0; i < HR_COUNT_OF(machines); i++) {
        ck_assert_int_eq(setenv("HEADRACE_CPU", i % 2 ? "portable" : "avx512", 1), 0);
        struct run other = run_pipeline("%s %s", job, machines[i]);
        assert_same_batches(&other, &first);
        free_run(&other);
    }
    free_run(&first);
}
END_TEST

static size_t count_equal(const int64_t *a, const int64_t *b, size_t rows)
{
    size_t equal = 0;
    for (size_t row = 0; row < rows; row++)
        equal += a[row] == b[row];
    return equal;
}

START_TEST(each_seed_and_each_epoch_has_its_own_order)
{
    size_t total = make_even_shards("data", 4, 500, "none", 0);
    struct run one = run_pipeline("files=data feature=id:int64 shuffle=stream seed=1 epochs=2");
    struct run two = run_pipeline("files=data feature=id:int64 shuffle=stream seed=2");
    ck_assert_uint_lt(count_equal(one.ids, one.ids + total, total), 10);
    ck_assert_uint_lt(count_equal(one.ids, two.ids, total), 10);
    ck_assert_uint_lt(count_equal(one.ids + total, two.ids, total), 10);
    free_run(&one);
    free_run(&two);
}
END_TEST

START_TEST(a_window_draws_on_file_parallelism_shards)
{
    make_even_shards("data", 8, 1000, "none", 0);
    struct run run = run_pipeline(
        "files=data feature=id:int64 shuffle=stream shuffle_buffer=300 file_parallelism=3");
    size_t drawn[8] = {0};
    for (size_t row = 0; row < 300; row++)
        drawn[run.ids[row] / 1000]++;
    for (size_t shard = 0; shard < 8; shard++)
        ck_assert(drawn[shard] == 0 || drawn[shard] == 100);
    free_run(&run);
}
END_TEST

START_TEST(the_shift_ratio_rotates_the_shuffled_shards)
{
    make_even_shards("data", 8, 1, "none", 0);
    const char *job = "files=data feature=id:int64 shuffle=stream shuffle_buffer=1";
    struct run plain = run_pipeline("%s file_shift_ratio=0.124", job);
    struct run shifted = run_pipeline("%s file_shift_ratio=0.3", job);
    for (size_t row = 0; row < 8; row++)
        ck_assert_int_eq(shifted.ids[row], plain.ids[(row + 2) % 8]);
    free_run(&plain);
    free_run(&shifted);
}
END_TEST

START_TEST(a_buffer_in_bytes_is_a_window_of_about_that_size)
{
    make_even_shards("data", 1, 1000, "none", 10000);
    struct run run = run_pipeline("files=data feature=id:int64 shuffle=stream shuffle_buffer=1MB");
    ck_assert_int_eq(run.status, HR_END);
    assert_distinct(run.ids, 99, 99, 99);
    int64_t greatest = 0;
    for (size_t row = 0; row < 30; row++)
        greatest = run.ids[row] > greatest ? run.ids[row] : greatest;
    ck_assert_int_gt(greatest, 80);
    free_run(&run);
}
END_TEST

START_TEST(the_remainder_is_short_dropped_or_padded)
{
    make_even_shards("data", 2, 53, "none", 0);
    const char *job = "files=data feature=id:int64 batch_size=25 epochs=2";
    struct run dropped = run_pipeline("%s drop_remainder=true", job);
    ck_assert_uint_eq(dropped.rows, 200);
    ck_assert_uint_eq(dropped.stats.records_dropped, 12);
    struct run padded = run_pipeline("%s remainder=pad", job);
    ck_assert_uint_eq(padded.rows, 250);
    ck_assert_uint_eq(padded.stats.records, 212);
    assert_distinct(padded.ids + 125, 125, 106, 106);
    struct run spanning = run_pipeline("%s span_epochs=true", job);
    ck_assert_uint_eq(spanning.batch_count, 9);
    ck_assert_uint_eq(spanning.batches[8].rows, 12);
    ck_assert_uint_eq(spanning.batches[4].epoch, 0);
    ck_assert_uint_eq(spanning.batches[5].epoch, 1);
    ck_assert_int_eq(spanning.ids[106], 0);
    free_run(&dropped);
    free_run(&padded);
    free_run(&spanning);
}
END_TEST

/* The last window has 3 records, and the remainder is 5. */
START_TEST(no_record_is_dropped_in_every_epoch)
{
    size_t total = make_even_shards("data", 1, 1003, "none", 0);
    struct run run = run_pipeline("files=data feature=id:int64 shuffle=stream shuffle_buffer=500 "
                                  "batch_size=499 remainder=drop epochs=4");
    bool seen[1003] = {0};
    for (size_t row = 0; row < run.rows; row++)
        seen[run.ids[row]] = true;
    ck_assert_ptr_null(memchr(seen, 0, total));
    free_run(&run);
}
END_TEST

START_TEST(steps_end_an_endless_run)
{
    make_even_shards("data", 1, 3, "none", 0);
    struct run run = run_pipeline(
        "files=data feature=id:int64 shuffle=stream epochs=0 span_epochs=1 batch_size=10 steps=6");
    ck_assert_int_eq(run.status, HR_END);
    ck_assert_uint_eq(run.rows, 60);
    for (size_t row = 0; row < 60; row += 3)
        assert_distinct(run.ids + row, 3, 3, 3);
    free_run(&run);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, without_a_shuffle_records_come_in_file_order, 0, 4);
    add_seeded_test(tests, the_machine_changes_no_byte_and_each_epoch_has_every_record, 24);
    tcase_add_test(tests, each_seed_and_each_epoch_has_its_own_order);
    tcase_add_test(tests, a_window_draws_on_file_parallelism_shards);
    tcase_add_test(tests, the_shift_ratio_rotates_the_shuffled_shards);
    tcase_add_test(tests, a_buffer_in_bytes_is_a_window_of_about_that_size);
    tcase_add_test(tests, the_remainder_is_short_dropped_or_padded);
    tcase_add_test(tests, no_record_is_dropped_in_every_epoch);
    tcase_add_test(tests, steps_end_an_endless_run);
}
