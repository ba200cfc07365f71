#include <math.h>

#include "tests/support/runs.h"

static struct run take_batches(const struct hr_record_input *input, size_t count)
{
    struct hr_pipeline *pipeline;
    assert_ok(hr_record_input_open(input, &pipeline, &error));
    struct run run = {.status = HR_END};
    for (size_t i = 0; i < count; i++) {
        struct hr_batch *batch;
        assert_ok(hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error));
        note_batch(&run, batch);
        const struct hr_bytes *records = hr_batch_column(batch, "record")->values.data;
        for (int64_t row = 0; row < input->batch_size; row++) {
            struct hr_feature *features;
            size_t feature_count;
            assert_ok(hr_example_decode(records[row].data, records[row].size, &features,
                                        &feature_count, &error));
            run.ids[run.batches[i].first_row + row] = *(int64_t *)features[0].values->data;
            hr_features_free(features);
        }
        hr_batch_release(batch);
    }
    hr_pipeline_close(pipeline);
    return run;
}

START_TEST(batches_are_full_for_ever_and_epochs_do_not_mix)
{
    size_t total = make_shards("data", (size_t[]){9, 0, 11}, 3, _i ? "gzip" : "none", 0);
    struct hr_record_input input = HR_RECORD_INPUT_DEFAULTS;
    input.file_pattern = "data/part-00[01],data/part-002";
    input.compression_type = _i ? "GZIP" : "";
    struct run run = take_batches(&input, 10);
    ck_assert_uint_eq(run.rows, 320);
    for (size_t row = 0; row < run.rows; row += total)
        assert_distinct(run.ids + row, total, total, total);
    free_run(&run);
}
END_TEST

START_TEST(the_attributes_are_also_option_names)
{
    make_even_shards("data", 20, 30, "zlib", 0);
    struct hr_record_input input = HR_RECORD_INPUT_DEFAULTS;
    input.file_pattern = "data/*";
    input.file_shuffle_shift_ratio = 0.5;
    struct run run = take_batches(&input, 40);
    struct run by_options = run_pipeline(
        "file_pattern=data/* file_random_seed=301 file_shuffle_shift_ratio=0.5 batch_size=32 "
        "file_buffer_size=10000 file_parallelism=16 compression_type=ZLIB "
        "shuffle=stream epochs=0 span_epochs=true steps=40");
    assert_same_batches(&run, &by_options);
    free_run(&run);
    free_run(&by_options);
}
END_TEST

START_TEST(what_hangs_or_passes_unnoticed_in_tensorflow_is_an_error)
{
    make_even_shards("empty", 2, 0, "none", 0);
    struct hr_record_input good = HR_RECORD_INPUT_DEFAULTS;
    struct hr_pipeline *pipeline;
    assert_fails(hr_record_input_open(&good, &pipeline, &error), HR_INVALID, "file_pattern");
    good.file_pattern = "empty";
    struct hr_record_input bad[] = {good, good, good, good, good, good};
    bad[0].file_buffer_size = 0;
    bad[1].file_parallelism = 0;
    bad[2].batch_size = -1;
    bad[3].file_shuffle_shift_ratio = NAN;
    bad[4].compression_type = "LZMA";
    bad[5].size = 0;
    static const char *const named[] = {"file_buffer_size", "file_parallelism", "batch_size",
                                        "shift_ratio",      "compression_type", "DEFAULTS"};
    for (size_t i = 0; i < 6; i++)
        assert_fails(hr_record_input_open(&bad[i], &pipeline, &error), HR_INVALID, named[i]);
    assert_ok(hr_record_input_open(&good, &pipeline, &error));
    assert_fails(drain(pipeline).status, HR_MISMATCH, "0 records");
    hr_pipeline_close(pipeline);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, batches_are_full_for_ever_and_epochs_do_not_mix, 0, 2);
    tcase_add_test(tests, the_attributes_are_also_option_names);
    tcase_add_test(tests, what_hangs_or_passes_unnoticed_in_tensorflow_is_an_error);
}
