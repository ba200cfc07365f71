/* Saving, resuming, jumping, and refusing a position that does not fit. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "tests/support/runs.h"

#define JOB "files=data " ALL_FEATURES " shuffle=stream seed=3 shuffle_buffer=90 batch_size=20 "

static char position[HR_POSITION_BYTES];

/* The position after so many batches, while more have been prefetched. */
static void save_after(const char *settings, size_t batches)
{
    struct hr_pipeline *pipeline = open_pipeline("%s", settings);
    char of_batch[HR_POSITION_BYTES];
    for (size_t i = 0; i < batches; i++) {
        struct hr_batch *batch;
        assert_ok(hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error));
        hr_batch_position(batch, of_batch, sizeof of_batch);
        hr_batch_release(batch);
    }
    hr_pipeline_position(pipeline, position, sizeof position);
    if (batches > 0)
        ck_assert_str_eq(position, of_batch);
    hr_pipeline_close(pipeline);
}

static struct run resume(const char *settings)
{
    struct hr_options *options = make_options("%s", settings);
    assert_ok(hr_options_set(options, "resume", position, &error));
    struct hr_pipeline *pipeline;
    struct run run = {.status = hr_pipeline_open(options, &pipeline, &error)};
    if (pipeline)
        run = drain(pipeline);
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);
    return run;
}

/* Frees the run. */
static void assert_goes_on_from(struct run run, const struct run *whole, size_t first)
{
    ck_assert_msg(run.status == HR_END, "%s", error.message);
    ck_assert_uint_eq(first + run.batch_count, whole->batch_count);
    for (size_t i = 0; i < run.batch_count; i++) {
        const struct seen_batch *expected = &whole->batches[first + i];
        if (run.batches[i].digest != expected->digest || run.batches[i].step != expected->step ||
            run.batches[i].epoch != expected->epoch)
            ck_abort_msg("from batch %zu, batch %zu differs", first, first + i);
    }
    free_run(&run);
}

START_TEST(a_run_can_jump_to_a_step_or_an_epoch)
{
    make_even_shards("data", 3, 70, "none", 0);
    struct run whole = run_pipeline(JOB "epochs=3");
    assert_goes_on_from(run_pipeline(JOB "epochs=3 start_step=15"), &whole, 15);
    assert_goes_on_from(run_pipeline(JOB "epochs=3 start_step=999"), &whole, 33);
    assert_goes_on_from(run_pipeline(JOB "epochs=3 start_epoch=2"), &whole, 22);
    save_after(JOB "epochs=3", 15);
    assert_goes_on_from(resume(JOB "epochs=3 start_epoch=1"), &whole, 11);
    assert_goes_on_from(resume(JOB "epochs=3 start_epoch=0"), &whole, 0);
    assert_fails(resume(JOB "start_epoch=1 start_step=1").status, HR_INVALID, "not both");
    free_run(&whole);
}
END_TEST

START_TEST(the_latest_start_step_is_saved_or_refused)
{
#define LATE "files=data batch_size=65536 epochs=0 start_step=281474976710656 "
    make_even_shards("data", 3, 70, "none", 0);
    save_after(LATE, 2);
    ck_assert_ptr_nonnull(strstr(position, " step=281474976710658 epoch=281474976710657 "));
    assert_fails(run_pipeline(LATE "span_epochs=1").status, HR_LIMIT,
                 "step 70368744177664 at the latest");
}
END_TEST

START_TEST(one_split_goes_from_epoch_to_epoch_without_an_index)
{
    make_even_shards("data", 3, 70, "none", 0);
    struct run whole = run_pipeline(JOB "epochs=2");
    struct hr_pipeline *pipeline = open_pipeline(JOB "index_dir=index");
    struct run first = drain(pipeline);
    hr_pipeline_position(pipeline, position, sizeof position);
    hr_pipeline_close(pipeline);
    assert_goes_on_from(resume(JOB "epochs=2 index_dir=index"), &whole, 11);
    ck_assert_int_ne(access("index", F_OK), 0);
    free_run(&first);
    free_run(&whole);
}
END_TEST

START_TEST(a_moved_dataset_and_a_saved_line_end_change_nothing)
{
    make_even_shards("old", 3, 70, "none", 0);
    save_after("files=old batch_size=20 shuffle=blocks", 4);
    ck_assert_int_eq(rename("old", "new"), 0);
    memcpy(position + strlen(position), "\r\n", 3);
    struct run run = resume("files=new batch_size=20 shuffle=blocks threads=3 file_parallelism=2");
    ck_assert_uint_eq(run.rows, 130);
    free_run(&run);
}
END_TEST

START_TEST(a_refusal_names_what_differs)
{
    static const char *const cases[][2] = {
        {JOB "seed=4", "seed=3, but this run has 4"},
        {JOB "shuffle=blocks", "shuffle=stream, but this run has blocks"},
        {JOB "shuffle_buffer=91", "shuffle_buffer=90"},
        {JOB "file_parallelism=2", "file_parallelism=3"},
        {JOB "file_shift_ratio=0.5", "file_shift_ratio"},
        {JOB "span_epochs=1", "span_epochs=false"},
        {JOB "remainder=drop", "remainder=short"},
        {JOB "splits=2", "splits=1"},
        {JOB "rank=0 world_size=2 remainder=short", "batch_size=10 keeps it"},
        {JOB "rank=0 world_size=3 remainder=short", "3 ranks cannot share 20 rows"},
        {JOB "files=other/part-000", "saved with 3 shards"},
    };
    make_even_shards("data", 3, 70, "none", 0);
    make_even_shards("other", 1, 70, "none", 0);
    save_after(JOB, 2);
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++)
        assert_fails(resume(cases[i][0]).status, HR_MISMATCH, cases[i][1]);
    ck_assert_int_eq(rename("data/part-000", "data/part-003"), 0);
    assert_fails(resume(JOB).status, HR_MISMATCH, "other data");
}
END_TEST

START_TEST(a_position_inside_a_step_needs_the_same_ranks)
{
    make_even_shards("data", 3, 70, "none", 0);
    save_after(JOB "global_batch_size=80 remainder=pad", 1);
    assert_fails(resume(JOB "global_batch_size=80 remainder=pad rank=0 world_size=2").status,
                 HR_MISMATCH, "middle of a step");
}
END_TEST

START_TEST(a_cut_edited_or_newer_position_is_refused)
{
    make_even_shards("data", 3, 70, "none", 0);
    save_after(JOB, 2);
    char *step = strstr(position, "step=2") + 5;
    *step = '3';
    assert_fails(resume(JOB).status, HR_DAMAGED, "checksum");
    *step = '2';
    char *version = strstr(position, "version=2") + 8;
    *version = '3';
    assert_fails(resume(JOB).status, HR_UNSUPPORTED, "newer");
    *version = '2';
    for (size_t size = strlen(position); size-- > 0;) {
        position[size] = '\0';
        assert_fails(resume(JOB).status, HR_DAMAGED, "truncated");
    }
    memcpy(position, "{}", 3);
    assert_fails(resume(JOB).status, HR_MISMATCH, "not a position");
}
END_TEST

START_TEST(windows_that_cannot_fit_are_refused_with_the_figure)
{
    make_even_shards("data", 2, 2000, "none", 4000);
    save_after("files=data shuffle=blocks batch_size=2 rank=0 world_size=16 remainder=drop", 1);
    assert_fails(resume("files=data shuffle=blocks remainder=drop memory_limit=8MiB").status,
                 HR_LIMIT, "16 of the 16 splits, whose windows of 250 records take 15.");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_run_can_jump_to_a_step_or_an_epoch);
    tcase_add_test(tests, the_latest_start_step_is_saved_or_refused);
    tcase_add_test(tests, one_split_goes_from_epoch_to_epoch_without_an_index);
    tcase_add_test(tests, a_moved_dataset_and_a_saved_line_end_change_nothing);
    tcase_add_test(tests, a_refusal_names_what_differs);
    tcase_add_test(tests, a_position_inside_a_step_needs_the_same_ranks);
    tcase_add_test(tests, a_cut_edited_or_newer_position_is_refused);
    tcase_add_test(tests, windows_that_cannot_fit_are_refused_with_the_figure);
}
