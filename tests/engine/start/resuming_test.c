/* Every way to start at a step gives the unbroken run's rows, and epochs are the same on all ranks.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "tests/engine/start/trials.h"

enum { STEPS_MAX = 24 };

/* Jobs that would take many steps get larger ones, so that every step can be tried. */
static struct trace run_small_job(struct job *job, uint64_t *steps)
{
    *steps = job->ending == ENDLESS ? STEPS_MAX : 0;
    for (;; job->split_rows *= 2) {
        struct trace trace = run_job(job, (struct launch){draw_ranks(job), *steps, NULL, NULL});
        if (end_step(&trace) <= STEPS_MAX)
            return trace;
        free_trace(&trace);
    }
}

/* From the start of the run, or from any position of it. */
static void assert_jumps_to(const struct job *job, const struct trace *whole, uint64_t step)
{
    char jump[32];
    (void)snprintf(jump, sizeof jump, "start_step=%lu", step);
    char *position = step && roll(2) ? position_before(whole, roll(STEPS_MAX), ALL_RANKS) : NULL;
    uint64_t stop = hr_min(step + 3, end_step(whole));
    struct trace rest = run_job(job, (struct launch){draw_ranks(job), stop, position, jump});
    assert_part_of(&rest, whole, step, stop);
    free(position);
    free_trace(&rest);
}

START_TEST(every_step_can_be_resumed_and_jumped_to)
{
    struct job job = draw_job(_i);
    uint64_t steps;
    struct trace whole = run_small_job(&job, &steps);
    struct trace last = {0};
    for (uint64_t step = 0; step <= end_step(&whole); step++) {
        /* The run that was resumed at the step before may be resumed in its turn. */
        char *position = position_before(last.ranks && roll(2) ? &last : &whole, step,
                                         (enum saving)((step + job.seed) % SAVINGS));
        free_trace(&last);
        last = run_job(&job, (struct launch){draw_ranks(&job), steps, position, NULL});
        assert_part_of(&last, &whole, step, 0);
        free(position);
        if (step < end_step(&whole))
            assert_jumps_to(&job, &whole, step);
    }
    free_trace(&last);
    free_trace(&whole);
}
END_TEST

static uint64_t count_records(const struct job *job)
{
    uint64_t records = 0;
    for (unsigned shard = 0; shard < SHARDS; shard++)
        records += job->shards[0] >> shard & 1 ? corpus.record_count[0][shard] : 0;
    return records;
}

/* Of a job with one source. Where batches span epochs, the run counts as one. */
static void check_items(const struct job *job, const struct trace *trace, uint64_t epoch)
{
    static uint32_t counts[ITEMS_MAX];
    memset(counts, 0, sizeof counts);
    for (const struct row *row = trace->rows; row < trace->rows + trace->row_count; row++) {
        for (uint32_t i = 0; row->epoch == epoch && i < row->item_count; i++)
            counts[trace->items[row->first_item + i]]++;
    }
    for (uint32_t item = 1; item < corpus.item_end; item++) {
        uint32_t due = !has_item(job, item) ? 0 : job->span_epochs ? job->epochs : 1;
        if (job->ending == DROP ? counts[item] > due : counts[item] != due)
            fail_trial("item %u came %u times in epoch %lu", item, counts[item], epoch);
    }
}

static void check_lengths(const struct job *job, const struct trace *trace)
{
    for (unsigned rank = 0; rank < trace->ranks; rank++) {
        uint64_t sum = 0;
        for (unsigned epoch = 0; epoch < job->epochs; epoch++) {
            char jump[32];
            (void)snprintf(jump, sizeof jump, "start_epoch=%u", epoch);
            struct hr_options *options =
                job_options(job, (struct launch){trace->ranks, 0, NULL, jump}, rank);
            uint64_t batches;
            if (hr_epoch_length(options, NULL, &batches, &error) != HR_OK)
                fail_trial("%s", error.message);
            hr_options_destroy(options);
            sum += batches;
        }
        if (sum != trace->batches[rank])
            fail_trial("%lu batches were promised, but %lu came", sum, trace->batches[rank]);
    }
}

/* A trainer asks for the length of a run that is over, too. */
static void check_beyond_the_end(const struct job *job, const struct trace *trace)
{
    char *position = position_at_end(trace, ALL_RANKS);
    struct hr_options *options = job_options(job, (struct launch){1, 0, position, NULL}, 0);
    if (hr_epoch_length(options, NULL, &(uint64_t){0}, &error) != HR_OK)
        fail_trial("%s", error.message);
    hr_options_destroy(options);
    free(position);
    char jump[32];
    (void)snprintf(jump, sizeof jump, "start_step=%lu", end_step(trace) + 1 + roll(50));
    struct trace rest = try_job(job, (struct launch){1, 0, NULL, jump});
    if (rest.row_count > 0 || (rest.status != HR_END && trace->row_count > 0))
        fail_trial("a start after the end gave %zu rows: %s", rest.row_count, error.message);
    free_trace(&rest);
}

START_TEST(epochs_are_whole_and_as_long_as_promised)
{
    struct job job = draw_job(_i);
    job.ending = job.ending == ENDLESS ? PAD : job.ending;
    job.epochs = job.epochs ? job.epochs : 2;
    struct trace trace = run_job(&job, (struct launch){draw_ranks(&job), 0, NULL, NULL});
    for (unsigned rank = 1; job.ending != SHORT && rank < trace.ranks; rank++) {
        if (trace.batches[rank] != trace.batches[0])
            fail_trial("rank %u has %lu batches, and rank 0 has %lu", rank, trace.batches[rank],
                       trace.batches[0]);
    }
    if (!job.span_epochs) {
        check_lengths(&job, &trace);
        check_beyond_the_end(&job, &trace);
    }
    if (count_sources(&job) == 1) {
        for (unsigned epoch = 0; epoch < (job.span_epochs ? 1 : job.epochs); epoch++)
            check_items(&job, &trace, epoch);
        if (trace.records + trace.records_dropped != job.epochs * count_records(&job))
            fail_trial("%lu records came and %lu were dropped, of %u x %lu", trace.records,
                       trace.records_dropped, job.epochs, count_records(&job));
    }
    free_trace(&trace);
}
END_TEST

/* A source whose records are all empty never fills a row, and would give padding for ever. */
START_TEST(records_with_no_token_end_an_endless_run)
{
    static const char *const inputs[] = {"files=empty", "files=empty splits=2",
                                         "files=empty shuffle=full", "source=empty source=some",
                                         "source=empty source=empty weight_unit=records"};
    make_even_shards("some", 1, 5, "none", 0);
    struct hr_writer *writer;
    assert_ok(hr_writer_open("empty", "none", &writer, &error));
    struct hr_tensor none = {HR_INT64, 1, &(int64_t){0}, &(int64_t){0}};
    struct hr_feature feature = {{(const uint8_t *)"values", 6}, false, 1, &none};
    for (size_t i = 0; i < 5; i++)
        assert_ok(hr_writer_write_example(writer, &feature, 1, &error));
    assert_ok(hr_writer_commit(writer, &error));
    hr_writer_destroy(writer);
    struct run run = run_pipeline(
        "%s feature=values:int32[-1] pack=%s pack_length=8 batch_size=2 epochs=0 steps=3",
        inputs[_i / 2], _i % 2 ? "split" : "best_fit");
    ck_assert_int_eq(run.status, HR_MISMATCH);
    ck_assert_ptr_nonnull(strstr(error.message, "nothing but padding"));
    free_run(&run);
}
END_TEST

/* With no index, nothing but the open groups shows that the data has any record. */
START_TEST(records_that_fill_no_group_in_an_epoch_still_come)
{
    make_even_shards("data", 1, 2, "none", 0);
    struct run run = run_pipeline("files=data feature=id:int64 feature=values:int32[-1] "
                                  "bucket_boundaries=50 batch_size=5 span_epochs=true epochs=3");
    ck_assert_int_eq(run.status, HR_END);
    ck_assert_uint_eq(run.rows, 6);
    free_run(&run);
}
END_TEST

START_TEST(ranks_that_ended_at_different_steps_resume_together)
{
    struct job job = draw_job(BUCKETS);
    job.ending = SHORT;
    job.epochs = 2;
    job.span_epochs = true;
    job.splits = RANKS_MAX;
    job.split_rows = 1;
    job.shards[0] = (1U << SHARDS) - 1;
    struct trace whole = run_job(&job, (struct launch){RANKS_MAX, 0, NULL, NULL});
    ck_assert(memcmp(whole.batches, whole.batches + 1, (RANKS_MAX - 1) * sizeof *whole.batches) !=
              0);
    char *position = position_at_end(&whole, ALL_RANKS);
    struct trace rest = run_job(&job, (struct launch){1, 0, position, NULL});
    ck_assert_uint_eq(rest.row_count, 0);
    free(position);
    free_trace(&rest);
    free_trace(&whole);
}
END_TEST

void add_tests(TCase *tests)
{
    skip_suite_if_quick();
    tcase_add_test(tests, records_that_fill_no_group_in_an_epoch_still_come);
    tcase_add_test(tests, ranks_that_ended_at_different_steps_resume_together);
    tcase_add_loop_test(tests, records_with_no_token_end_an_endless_run, 0, 10);
    add_trials(tests, every_step_can_be_resumed_and_jumped_to, 40);
    add_trials(tests, epochs_are_whole_and_as_long_as_promised, 160);
}
