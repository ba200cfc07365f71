/* How well each shuffle scatters a million records that are sorted into a thousand classes. */
#include <stdio.h>

#include "tests/support/runs.h"

enum { SHARDS = 10, CLASSES = 1000, CLASS_RECORDS = 1000, BATCH = 256 };

static void write_sorted_classes(void)
{
    for (int shard = 0; shard < SHARDS; shard++) {
        char path[32];
        (void)snprintf(path, sizeof path, "sorted-%d", shard);
        struct hr_writer *writer;
        assert_ok(hr_writer_open(path, NULL, &writer, &error));
        for (int i = 0; i < CLASSES / SHARDS * CLASS_RECORDS; i++) {
            uint16_t class = (uint16_t)(shard * (CLASSES / SHARDS) + i / CLASS_RECORDS);
            if (hr_writer_write(writer, &class, sizeof class, &error) != HR_OK)
                ck_abort_msg("%s", error.message);
        }
        assert_ok(hr_writer_commit(writer, &error));
        hr_writer_destroy(writer);
    }
}

/* The mean number of classes in a batch, as a share of what a uniform shuffle gives. */
static double measure(const char *shuffle, bool *warned)
{
    struct hr_pipeline *pipeline =
        open_pipeline("files=sorted-* shuffle=%s shuffle_buffer=50000 batch_size=%d remainder=drop",
                      shuffle, BATCH);
    double classes = 0;
    struct hr_batch *batch;
    while (hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error) == HR_OK) {
        const struct hr_bytes *records = hr_batch_column(batch, "record")->values.data;
        bool seen[CLASSES] = {0};
        for (size_t row = 0; row < BATCH; row++) {
            size_t class = records[row].data[0] | (size_t)records[row].data[1] << 8;
            classes += !seen[class];
            seen[class] = true;
        }
        hr_batch_release(batch);
    }
    ck_assert_int_eq(error.status, HR_END);
    struct hr_stats stats = {.size = sizeof stats};
    hr_pipeline_stats(pipeline, &stats);
    *warned = stats.shuffle_warning != NULL;
    hr_pipeline_close(pipeline);

    double absent = 1;
    for (int row = 0; row < BATCH; row++)
        absent *= 1 - CLASS_RECORDS / ((double)CLASSES * CLASS_RECORDS - row);
    double share = classes / (double)stats.batches / (CLASSES * (1 - absent));
    printf("%s: %.1f%% of a uniform shuffle's classes, from %lu places\n", shuffle, 100 * share,
           stats.window_places);
    return share;
}

START_TEST(blocks_and_full_mix_sorted_data_and_stream_is_warned_of)
{
    write_sorted_classes();
    bool warned;
    ck_assert_double_ge(measure("blocks", &warned), 0.90);
    ck_assert(!warned);
    ck_assert_double_ge(measure("full", &warned), 0.99);
    ck_assert(!warned);
    ck_assert_double_lt(measure("stream", &warned), 0.5);
    ck_assert(warned);
}
END_TEST

void add_tests(TCase *tests)
{
    if (UNDER_TSAN)
        skip_suite("ThreadSanitizer changes no order, and seeking_test takes the same paths");
    tcase_add_test(tests, blocks_and_full_mix_sorted_data_and_stream_is_warned_of);
}
