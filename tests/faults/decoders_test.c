/*
 * A zstd decoder counts almost 9 MiB. Lanes kept theirs after they had read what a batch needed,
 * and were evicted only once for each batch, so a run failed for memory that it had no use for.
 */
#include "base/numbers.h"
#include "tests/support/runs.h"

#define IDS " feature=id:int64 epochs=2 "
#define PACKED " feature=values:int32[-1] pack=best_fit pack_length=64 batch_size=4 "

/* Under limits that hold from one decoder to three, with and without room for much beside them. */
static void check_limits(const char *job, unsigned least_mib)
{
    struct run reference = run_pipeline("%s", job);
    ck_assert_msg(reference.status == HR_END && reference.batch_count > 4, "%s", error.message);
    for (unsigned mib = least_mib; mib < 32; mib += UNDER_TSAN ? 7 : 2) {
        for (unsigned threads = 1; threads <= 4; threads *= 4) {
            struct run run = run_pipeline("%s threads=%u memory_limit=%uMiB", job, threads, mib);
            ck_assert_msg(run.status == HR_END, "%u threads: %s", threads, error.message);
            assert_same_batches(&run, &reference);
            ck_assert_uint_le(run.stats.memory_bytes_peak, mib * HR_MIB);
            free_run(&run);
        }
    }
    free_run(&reference);
}

START_TEST(lanes_take_turns_with_one_decoder)
{
    static const char *const turn_jobs[] = {
        "source=a,weight=3 source=plain" PACKED "shuffle=stream shuffle_buffer=70",
        "files=a" IDS "shuffle=stream shuffle_buffer=500",
        "files=a" IDS "shuffle=none splits=4",
        "files=a" IDS "shuffle=full splits=4",
        "source=a source=b source=c" IDS "shuffle=blocks shuffle_buffer=70",
    };
    make_even_shards("a", 8, 100, "zstd", 1000);
    make_even_shards("b", 1, 100, "zstd", 1000);
    make_even_shards("c", 1, 100, "zstd", 1000);
    make_even_shards("plain", 3, 100, "none", 200);
    check_limits(turn_jobs[_i], 14);
}
END_TEST

/* Two lanes each get a decoder, and then neither finds room for its records. */
START_TEST(lanes_that_block_each_other_go_one_by_one)
{
    make_even_shards("data", 8, 2, "zstd", 400000);
    check_limits("files=data" IDS "shuffle=stream shuffle_buffer=16 batch_size=2", 21);
}
END_TEST

/* To take turns, each lane would decompress its shard again for every parcel. */
START_TEST(long_shards_that_are_interleaved_need_a_decoder_each)
{
    make_even_shards("data", 4, 4000, "zstd", 1000);
    struct run run = run_pipeline("files=data" IDS "shuffle=stream shuffle_buffer=500 "
                                  "memory_limit=14MiB");
    assert_fails(run.status, HR_LIMIT, "would do");
    ck_assert_uint_eq(run.batch_count, 0);
    free_run(&run);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lanes_take_turns_with_one_decoder, 0, 5);
    tcase_add_test(tests, lanes_that_block_each_other_go_one_by_one);
    tcase_add_test(tests, long_shards_that_are_interleaved_need_a_decoder_each);
}
