/* Jumping about in shards gives what a scan gives, on any machine and around any damage. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/runs.h"

#define JOB "files=data " ALL_FEATURES " batch_size=12 shuffle_buffer=8192 "

static const char *const orders[] = {"shuffle=blocks", "shuffle=full", "shuffle=none splits=3",
                                     "shuffle=stream splits=4"};

/* Compress a plain shard as another tool might: in frames that pay no heed to records. */
static void compress_in_frames(const char *path, size_t frame_bytes)
{
    struct stat facts;
    ck_assert_int_eq(stat(path, &facts), 0);
    size_t size = (size_t)facts.st_size;
    uint8_t *plain = malloc(size);
    uint8_t *frame = malloc(ZSTD_compressBound(frame_bytes));
    FILE *file = fopen(path, "r");
    ck_assert(fread(plain, 1, size, file) == size && freopen(path, "w", file));
    for (size_t at = 0; at < size; at += frame_bytes) {
        size_t stored = ZSTD_compress(frame, ZSTD_compressBound(frame_bytes), plain + at,
                                      hr_min(frame_bytes, size - at), 1);
        (void)fwrite(frame, 1, stored, file);
    }
    ck_assert_int_eq(fclose(file), 0);
    free(plain);
    free(frame);
}

/* One shard of each kind that can seek. */
static size_t make_data(size_t count, size_t text_bytes, size_t frame_bytes)
{
    make_even_shards("packed", 3, count, "zstd", text_bytes);
    size_t records = make_even_shards("data", 3, count, "none", text_bytes);
    ck_assert_int_eq(rename("packed/part-001", "data/part-001"), 0);
    compress_in_frames("data/part-002", frame_bytes);
    return records;
}

START_TEST(the_machine_changes_no_batch)
{
    static const char *const machines[] = {"threads=1", "threads=5 io_engine=pread", "direct=1",
                                           "direct=1 io_engine=pread threads=3"};
    static const size_t sizes[][3] = {{2500, 40, 700}, {400, 5000, 30000}, {9, 400000, 100000}};
    const size_t *size = sizes[_i / 4];
    size_t records = make_data(size[0], size[1], size[2]);
    struct run first = run_pipeline(JOB "%s", orders[_i % 4]);
    ck_assert_msg(first.status == HR_END, "%s", error.message);
    assert_distinct(first.ids, first.rows, records, records);
    for (size_t i = 0; i < HR_COUNT_OF(machines); i++) {
        /* The last has room for few files. */
        if (i + 1 == HR_COUNT_OF(machines))
            ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 20}), 0);
        struct run run = run_pipeline(JOB "%s %s", orders[_i % 4], machines[i]);
        assert_same_batches(&run, &first);
        free_run(&run);
    }
    free_run(&first);
}
END_TEST

START_TEST(a_limit_changes_no_batch_and_is_never_passed)
{
    const char *job = _i % 2 ? JOB "shuffle=full" : JOB "shuffle=blocks shuffle_buffer=300";
    make_even_shards("data", 3, 700, _i / 2 ? "zstd" : "none", 3000);
    struct run unlimited = run_pipeline("%s", job);
    for (uint64_t limit = 128 * HR_KIB; limit < 64 * HR_MIB;
         limit += UNDER_TSAN ? 2 * limit : limit / 2) {
        struct run run =
            run_pipeline("%s memory_limit=%lu threads=4 index_dir=%lu", job, limit, limit);
        ck_assert_uint_le(run.stats.memory_bytes_peak, limit);
        if (run.status == HR_LIMIT) {
            assert_says("memory_limit");
            ck_assert_uint_lt(limit, (_i / 2 ? 16 : 4) * HR_MIB);
        } else {
            assert_same_batches(&run, &unlimited);
        }
        free_run(&run);
    }
    free_run(&unlimited);
}
END_TEST

static int compare_ids(const void *left, const void *right)
{
    return (int)(*(const int64_t *)left - *(const int64_t *)right);
}

static struct run run_and_sort(const char *order, size_t record_size_limit)
{
    struct run run = run_pipeline(JOB "%s on_error=skip skip_limit=9999 record_size_limit=%zu",
                                  order, record_size_limit);
    ck_assert_msg(run.status == HR_END, "%s: %s", order, error.message);
    qsort(run.ids, run.rows, sizeof *run.ids, compare_ids);
    return run;
}

START_TEST(every_order_skips_the_places_that_a_scan_skips)
{
    struct hr_random random = {(uint64_t)_i};
    size_t text_bytes = hr_random_below(&random, _i % 3 ? 20 : 900);
    make_data(1 + hr_random_below(&random, 1200), text_bytes, 1 + 500 * (size_t)(_i + 1));
    for (uint64_t harms = 1 + hr_random_below(&random, 12); harms > 0; harms--) {
        char path[32];
        (void)snprintf(path, sizeof path, "data/part-00%lu", hr_random_below(&random, 6) % 4 % 3);
        struct stat facts;
        ck_assert_int_eq(stat(path, &facts), 0);
        uint64_t offset = hr_random_below(&random, (uint64_t)facts.st_size);
        if (harms % 5)
            flip_bit(path, offset);
        else
            ck_assert_int_eq(truncate(path, (off_t)offset + 1), 0);
    }
    size_t limit = _i % 4 ? HR_MIB : text_bytes + 100;
    struct run scan = run_and_sort("shuffle=none", limit);
    for (size_t i = 0; i < HR_COUNT_OF(orders); i++) {
        struct run run = run_and_sort(orders[i], limit);
        ck_assert_uint_eq(run.rows, scan.rows);
        ck_assert_msg(!memcmp(run.ids, scan.ids, run.rows * sizeof *run.ids), "%s", orders[i]);
        free_run(&run);
    }
    free_run(&scan);
}
END_TEST

START_TEST(shards_that_cannot_seek_get_stream_or_the_way_out)
{
    static const char *const kinds[] = {"gzip", "zlib", "zstd in frames of over 1.0 MiB"};
    /* The sample of the first records never reaches the second shard. */
    make_even_shards("data", 2, 400, "none", 4000);
    make_even_shards("packed", 2, 400, _i < 2 ? kinds[_i] : "none", 4000);
    if (_i == 2)
        compress_in_frames("packed/part-001", 8 * HR_MIB);
    ck_assert_int_eq(rename("packed/part-001", "data/part-001"), 0);
    for (size_t i = 0; i < 2; i++) {
        assert_fails(run_pipeline(JOB "%s", orders[i]).status, HR_INVALID, kinds[_i]);
        assert_says("data/part-001");
        assert_says("shuffle=stream");
        assert_says("headrace convert");
    }
    struct run stream = run_pipeline(JOB "shuffle=stream");
    struct run chosen = run_pipeline(JOB "shuffle=auto");
    assert_same_batches(&chosen, &stream);
    ck_assert_str_eq(chosen.stats.shuffle, "stream");
    free_run(&stream);
    free_run(&chosen);
}
END_TEST

START_TEST(gzip_is_not_indexed_just_to_learn_that_it_cannot_seek)
{
    make_even_shards("data", 2, 50, "gzip", 0);
    struct run run = run_pipeline(JOB "shuffle=auto index_dir=index");
    ck_assert_int_eq(run.status, HR_END);
    ck_assert_int_eq(run_pipeline(JOB "shuffle=full index_dir=index").status, HR_INVALID);
    ck_assert_int_ne(access("index", F_OK), 0);
    free_run(&run);
}
END_TEST

START_TEST(what_is_dropped_differs_from_epoch_to_epoch)
{
    enum { RECORDS = 1007, EPOCHS = 6 };
    make_shards("data", (size_t[]){RECORDS}, 1, "none", 0);
    struct run run = run_pipeline(JOB "%s epochs=%d remainder=drop shuffle_buffer=100",
                                  orders[_i == 2 ? 3 : _i], EPOCHS);
    ck_assert_uint_eq(run.stats.records_dropped, (uint64_t)EPOCHS * (RECORDS % 12));
    size_t times[RECORDS] = {0};
    for (size_t row = 0; row < run.rows; row++)
        times[run.ids[row]]++;
    for (size_t id = 0; id < RECORDS; id++)
        ck_assert_uint_gt(times[id], 0);
    free_run(&run);
}
END_TEST

START_TEST(shards_with_no_records_give_no_batch)
{
    make_even_shards("data", 2, 0, _i / 4 ? "zstd" : "none", 0);
    struct run run = run_pipeline(JOB "%s epochs=2", orders[_i % 4]);
    ck_assert_msg(run.status == HR_END && run.batch_count == 0, "%s", error.message);
    assert_fails(run_pipeline(JOB "%s epochs=0", orders[_i % 4]).status, HR_MISMATCH, "endless");
}
END_TEST

static _Atomic unsigned decoders_made;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
ZSTD_DCtx *__real_ZSTD_createDCtx(void);
ZSTD_DCtx *__wrap_ZSTD_createDCtx(void);

ZSTD_DCtx *__wrap_ZSTD_createDCtx(void)
{
    decoders_made++;
    return __real_ZSTD_createDCtx();
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

START_TEST(decoders_are_kept_from_epoch_to_epoch)
{
    make_even_shards("data", 2, 100, "zstd", 0);
    struct run run = run_pipeline(JOB "%s epochs=50 threads=2", orders[_i]);
    ck_assert_uint_eq(run.rows, 10000);
    ck_assert(decoders_made > 0 && decoders_made < 25);
    free_run(&run);
}
END_TEST

void add_tests(TCase *tests)
{
    /* Every fifth still takes each size of record. */
    for (int i = 0; i < 12; i += UNDER_TSAN ? 5 : 1)
        tcase_add_loop_test(tests, the_machine_changes_no_batch, i, i + 1);
    tcase_add_loop_test(tests, a_limit_changes_no_batch_and_is_never_passed, 0, 4);
    add_seeded_test(tests, every_order_skips_the_places_that_a_scan_skips, 40);
    tcase_add_loop_test(tests, shards_that_cannot_seek_get_stream_or_the_way_out, 0, 3);
    tcase_add_test(tests, gzip_is_not_indexed_just_to_learn_that_it_cannot_seek);
    tcase_add_loop_test(tests, what_is_dropped_differs_from_epoch_to_epoch, 0, 3);
    tcase_add_loop_test(tests, shards_with_no_records_give_no_batch, 0, 8);
    tcase_add_loop_test(tests, decoders_are_kept_from_epoch_to_epoch, 0, 4);
}
