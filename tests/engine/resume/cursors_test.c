/* Packed, bucketed and mixed runs give the same steps when resumed on other numbers of ranks. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/runs.h"

enum { STEPS_MAX = 4096, POSITIONS_BYTES = 16384, GLOBAL_ROWS = 24 };

struct history {
    uint64_t digests[STEPS_MAX]; /* Of each step's rows, in order. */
    uint64_t records;
    char position[POSITIONS_BYTES];
};

static void note_rows(struct history *history, const struct hr_batch_info *batch)
{
    uint64_t *digest = &history->digests[batch->step % STEPS_MAX];
    for (size_t row = 0; row < batch->rows; row++) {
        for (size_t i = 0; i < batch->column_count; i++) {
            const struct hr_tensor *values = &batch->columns[i].values;
            size_t size =
                hr_type_size(values->type) * (values->rank > 1 ? (size_t)values->shape[1] : 1);
            *digest = hr_derive_bytes(*digest, (const uint8_t *)values->data + row * size, size);
        }
    }
}

/* Each rank goes on from the history's position, for so many batches or with 0 to the end. */
static void run_ranks(const char *job, uint64_t world_size, uint64_t batch_size, uint64_t batches,
                      struct history *history)
{
    static char positions[POSITIONS_BYTES];
    size_t size = 0;
    for (uint64_t rank = 0; rank < world_size; rank++) {
        struct hr_options *options =
            make_options("%s rank=%lu world_size=%lu batch_size=%lu threads=%lu", job, rank,
                         world_size, batch_size, 1 + rank % 3);
        if (*history->position)
            assert_ok(hr_options_set(options, "resume", history->position, &error));
        struct hr_pipeline *pipeline;
        assert_ok(hr_pipeline_open(options, &pipeline, &error));
        for (uint64_t taken = 0; !batches || taken < batches; taken++) {
            struct hr_batch *batch;
            if (hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error) != HR_OK) {
                ck_assert_msg(error.status == HR_END, "%s: %s", job, error.message);
                break;
            }
            note_rows(history, hr_batch_info(batch));
            hr_batch_release(batch);
        }
        struct hr_stats stats = {.size = sizeof stats};
        hr_pipeline_stats(pipeline, &stats);
        history->records += stats.records;
        size += hr_pipeline_position(pipeline, positions + size, sizeof positions - size);
        size += (size_t)snprintf(positions + size, sizeof positions - size, "\r\n");
        hr_pipeline_close(pipeline);
        hr_options_destroy(options);
    }
    memcpy(history->position, positions, size + 1);
}

static const char *const groupings[] = {
    "pack=split pack_length=16 end_of_document=1 global_batch_size=24",
    "pack=best_fit pack_length=32 position_ids=at global_batch_size=24",
    "global_batch_size=24",
    "bucket_boundaries=5,12 bucket_batch_sizes=5,3,2",
    "token_budget=48",
};

static const char *const inputs[] = {
    "files=data",
    "files=data shuffle=stream file_parallelism=2",
    "files=data shuffle=blocks",
    "files=data shuffle=full",
    "source=data/part-00[01],weight=3,shuffle=auto source=data/part-00[23] shuffle=stream",
};

START_TEST(other_ranks_see_the_same_steps)
{
    struct hr_random random = {(uint64_t)_i};
    size_t counts[4];
    for (size_t i = 0; i < 4; i++)
        counts[i] = 1 + hr_random_below(&random, _i % 4 ? 900 : 3);
    size_t total = make_shards("data", counts, 4, "none", 4);
    size_t kind = (size_t)_i % 5;
    bool endless = _i / 25 % 2 == 0;
    char job[1024];
    (void)snprintf(job, sizeof job,
                   "feature=id:int64 feature=values:int32[-1]%s %s %s splits=6 seed=%d "
                   "shuffle_buffer=%lu %s",
                   kind == 2 ? ",pad_to=20" : "", groupings[kind], inputs[_i / 5 % 5], _i,
                   1 + hr_random_below(&random, 100),
                   endless ? "epochs=0 span_epochs=true steps=60" : "remainder=short");
    static struct history unbroken;
    static struct history resumed;
    run_ranks(job, 1, GLOBAL_ROWS, 0, &unbroken);

    /* A step is six rows or batches at least, and the third stop is inside one. */
    uint64_t step = kind < 3 ? GLOBAL_ROWS : 6;
    uint64_t rows = kind < 3 ? 4 : 1;
    run_ranks(job, 2, rows, (1 + hr_random_below(&random, 5)) * step / 2 / rows, &resumed);
    if (endless) {
        run_ranks(job, 3, rows, 7 * step / 3 / rows, &resumed);
        run_ranks(job, 1, rows, 1, &resumed);
        run_ranks(job, 1, rows, step / rows - 1, &resumed);
        run_ranks(job, 6, rows, 3 * step / 6 / rows, &resumed);
    }
    run_ranks(job, endless ? 1 : 2, rows, 0, &resumed);
    ck_assert_mem_eq(resumed.digests, unbroken.digests, sizeof resumed.digests);
    ck_assert_uint_eq(resumed.records, unbroken.records);
    /* An epoch of a packed mix is counted in rows. */
    if (!endless && (kind > 1 || _i / 5 % 5 != 4))
        ck_assert_uint_eq(unbroken.records, _i / 5 % 5 == 4 ? hr_round_up(total, 6) : total);
}
END_TEST

#define PACKING "feature=values:int32[-1] pack=split epochs=0 shuffle_buffer=50 "

START_TEST(a_position_that_does_not_fit_is_refused)
{
    make_even_shards("data", 2, 300, "none", 4);
    static struct history early;
    static struct history late;
    run_ranks("files=data pack_length=16 " PACKING, 2, 2, 3, &early);
    run_ranks("files=data pack_length=16 " PACKING, 2, 2, 4, &late);
    const char *second = strstr(late.position + 1, "headrace-position");
    char mixed[POSITIONS_BYTES];
    (void)snprintf(mixed, sizeof mixed, "%.*s%s",
                   (int)(strstr(early.position + 1, "headrace-position") - early.position),
                   early.position, second);
    const char *const cases[][3] = {
        {"pack_length=16", mixed, "split 0 was saved at step 3, but the position at step 4"},
        {"pack_length=17", late.position, "it has pack_length=16, but this run has 17"},
        {"pack_length=16 end_of_document=0", late.position, "end_of_document=unset"},
        {"pack_length=16 shuffle_buffer=51", late.position, "shuffle_buffer=50"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        struct hr_options *options =
            make_options("files=data batch_size=4 steps=9 " PACKING "%s", cases[i][0]);
        assert_ok(hr_options_set(options, "resume", cases[i][1], &error));
        struct run run = run_options(options);
        assert_fails(run.status, HR_MISMATCH, cases[i][2]);
        free_run(&run);
    }
}
END_TEST

/* Stopping once more changes nothing, whether the old weights' window is still open or not. */
START_TEST(new_weights_resume_exactly_under_packing)
{
    make_even_shards("data", 2, 300, "none", 4);
    const char *before =
        "source=data/part-000 source=data/part-001 weight_unit=records pack_length=16 " PACKING;
    const char *after =
        "source=data/part-000,weight=4 source=data/part-001 pack_length=16 " PACKING;
    static struct history once;
    static struct history twice;
    static struct history unchanged;
    run_ranks(before, 2, 3, 5, &once);
    twice = unchanged = once;
    run_ranks(after, 3, 2, 40, &once);
    run_ranks(after, 1, 6, 1 + (uint64_t)_i * 4, &twice);
    run_ranks(after, 2, 3, 39 - (uint64_t)_i * 4, &twice);
    run_ranks(before, 2, 3, 40, &unchanged);
    ck_assert_mem_eq(once.digests, twice.digests, sizeof once.digests);
    ck_assert_uint_eq(once.digests[5], unchanged.digests[5]);
    ck_assert_uint_ne(once.digests[30], unchanged.digests[30]);
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, other_ranks_see_the_same_steps, 100);
    tcase_add_test(tests, a_position_that_does_not_fit_is_refused);
    tcase_add_loop_test(tests, new_weights_resume_exactly_under_packing, 0, 4);
}
