#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/read/file_table.h"
#include "tests/support/reading.h"
#include "tests/support/suite.h"

static struct hr_io_counters counters;

static uint64_t reads_in(const hr_counter *histogram)
{
    uint64_t reads = 0;
    for (size_t i = 0; i < HR_LATENCY_BUCKETS; i++)
        reads += hr_counter_read(&histogram[i]);
    return reads;
}

static double total_ns(const hr_counter *histogram)
{
    double ns = 0;
    for (size_t i = 0; i < HR_LATENCY_BUCKETS; i++)
        ns += (double)(hr_counter_read(&histogram[i]) * hr_latency_middle_ns(i));
    return ns;
}

START_TEST(a_bucket_is_near_the_times_that_it_counts)
{
    size_t before = 0;
    for (uint64_t ns = 0; ns < UINT64_C(1) << HR_LATENCY_BITS; ns += ns / 200 + 1) {
        size_t bucket = hr_latency_bucket_of(ns);
        uint64_t middle_ns = hr_latency_middle_ns(bucket);
        ck_assert(bucket == before || bucket == before + 1);
        ck_assert_uint_le(hr_max(ns, middle_ns) - hr_min(ns, middle_ns), ns / 64);
        before = bucket;
    }
    ck_assert_uint_eq(before, HR_LATENCY_BUCKETS - 1);
    ck_assert_uint_eq(hr_latency_bucket_of(UINT64_MAX), HR_LATENCY_BUCKETS - 1);
}
END_TEST

START_TEST(each_request_is_timed_once)
{
    static _Alignas(HR_READ_ALIGNMENT) uint8_t bytes[64 * HR_KIB];
    struct hr_shard shard = store_shard("shard", bytes, sizeof bytes);
    evict_shard(&shard);
    counters = (struct hr_io_counters){0};
    struct hr_reader *reader = open_reader(_i, 1, &counters);
    uint64_t start_ns = hr_now_ns();
    for (size_t at = 0; at < sizeof bytes; at += HR_READ_ALIGNMENT) {
        struct hr_read read = {
            .shard = &shard, .data = bytes + at, .offset = at, .size = HR_READ_ALIGNMENT};
        hr_reader_submit(reader, &read);
        while (!read.done)
            hr_reader_wait(reader);
    }
    double elapsed_ns = (double)(hr_now_ns() - start_ns);
    hr_reader_close(reader);
    ck_assert_uint_eq(reads_in(counters.latency.seen), sizeof bytes / HR_READ_ALIGNMENT);
    ck_assert_uint_eq(reads_in(counters.latency.least), sizeof bytes / HR_READ_ALIGNMENT);
    ck_assert(0 < total_ns(counters.latency.least));
    ck_assert(total_ns(counters.latency.least) <= total_ns(counters.latency.seen));
    ck_assert(total_ns(counters.latency.seen) <= 1.02 * elapsed_ns);
}
END_TEST

/* A read of a pipe ends just when the test writes to it. */
START_TEST(the_true_latency_lies_between_the_two_that_are_counted)
{
    enum { PENDING_US = 20000, UNSEEN_US = 40000 };
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    struct hr_file_table *table = hr_file_table_create(1);
    struct hr_file *file = hr_file_table_claim(table);
    file->descriptor = ends[0];
    hr_file_table_publish(table, file, 1);
    counters = (struct hr_io_counters){0};
    struct hr_reader *reader = open_reader(WAY_URING, 1, &counters);
    uint8_t byte;
    struct hr_shard shard = store_shard("shard", "x", 1);
    struct hr_read read = {.shard = &shard, .data = &byte, .size = 1};

    hr_reader_submit_auxiliary(reader, &read, file);
    ck_assert_uint_eq(hr_reader_poll(reader), 0);
    usleep(PENDING_US);
    ck_assert_uint_eq(hr_reader_poll(reader), 0);
    ck_assert_int_eq(write(ends[1], "x", 1), 1);
    usleep(UNSEEN_US);
    ck_assert_uint_eq(hr_reader_wait(reader), 1);

    double least_ns = total_ns(counters.latency.least);
    ck_assert(1.02 * least_ns >= 1e3 * PENDING_US);
    ck_assert(1.02 * total_ns(counters.latency.seen) >= 0.98 * least_ns + 1e3 * UNSEEN_US);
    hr_reader_close(reader);
    hr_file_unpin(file);
    hr_file_table_destroy(table);
    close(ends[1]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_bucket_is_near_the_times_that_it_counts);
    tcase_add_loop_test(tests, each_request_is_timed_once, 0, WAY_AWKWARD);

    struct hr_reader_choice choice;
    if (hr_reader_choose("io_uring", &choice, &error) == HR_OK)
        tcase_add_test(tests, the_true_latency_lies_between_the_two_that_are_counted);
    else
        printf("the test of io_uring itself is skipped: %s\n", choice.reason);
}
