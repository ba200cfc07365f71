/*
 * Small random runs are stopped after every batch. The oracles are the unbroken run and counting:
 * no record of a source comes again before all its others have.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/runs.h"

enum { SOURCES = 3, JOB_BYTES = 1024, POSITION_BYTES = 4096, BATCHES_MAX = 256 };

static struct hr_random dice;

/* Source i is the shards 2i and 2i + 1, and holds the ids from firsts[i] to firsts[i + 1]. */
static size_t firsts[SOURCES + 1];

static uint64_t roll(uint64_t bound)
{
    return hr_random_below(&dice, bound);
}

#define PICK(...)                                                                                  \
    (((const char *[]){__VA_ARGS__})[roll(HR_COUNT_OF(((const char *[]){__VA_ARGS__})))])

static void make_data(int seed, const char *compression)
{
    dice = (struct hr_random){(uint64_t)seed};
    size_t counts[2 * SOURCES];
    for (size_t i = 0; i < SOURCES; i++) {
        counts[2 * i] = 5 + roll(25);
        counts[2 * i + 1] = roll(2) * roll(15);
        firsts[i + 1] = firsts[i] + counts[2 * i] + counts[2 * i + 1];
    }
    make_shards("data", counts, HR_COUNT_OF(counts), compression, 3);
}

static const char *roll_sources(char text[JOB_BYTES], bool may_leave_out)
{
    (void)snprintf(text, JOB_BYTES,
                   "source=data/part-00[01],weight=%lu source=data/part-00[23],weight=%lu "
                   "source=data/part-00[45],weight=%lu",
                   1 + roll(9), !may_leave_out + roll(4), !may_leave_out + roll(2));
    return text;
}

static struct hr_pipeline *open_at(const char *data, const char *job, const char *position)
{
    struct hr_options *options = make_options("%s %s", data, job);
    if (position)
        assert_ok(hr_options_set(options, "resume", position, &error));
    struct hr_pipeline *pipeline;
    ck_assert_msg(hr_pipeline_open(options, &pipeline, &error) == HR_OK, "%s %s: %s", data, job,
                  error.message);
    hr_options_destroy(options);
    return pipeline;
}

/* A whole run, with its position before each batch, after the last, and after its end. */
struct trace {
    struct run run;
    size_t stops;
    char positions[BATCHES_MAX + 2][POSITION_BYTES];
};

static void take_trace(struct trace *trace, const char *data, const char *job, const char *position)
{
    struct hr_pipeline *pipeline = open_at(data, job, position);
    free_run(&trace->run);
    trace->run = (struct run){0};
    trace->stops = 0;
    struct hr_batch *batch = NULL;
    do {
        char *saved = trace->positions[trace->stops++];
        hr_pipeline_position(pipeline, saved, POSITION_BYTES);
        if (batch) {
            char of_batch[POSITION_BYTES];
            hr_batch_position(batch, of_batch, sizeof of_batch);
            ck_assert_str_eq(saved, of_batch);
            note_batch(&trace->run, batch);
            hr_batch_release(batch);
        }
        trace->run.status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error);
    } while (batch && trace->stops <= BATCHES_MAX);
    ck_assert_msg(trace->run.status == HR_END, "%s %s: %s", data, job, error.message);
    hr_pipeline_position(pipeline, trace->positions[trace->stops++], POSITION_BYTES);
    hr_pipeline_close(pipeline);
}

static struct run resume(const char *data, const char *job, const char *position)
{
    struct hr_pipeline *pipeline = open_at(data, job, position);
    struct run run = drain(pipeline);
    ck_assert_msg(run.status == HR_END, "%s %s: %s", data, job, error.message);
    hr_pipeline_close(pipeline);
    return run;
}

static void assert_every_stop_resumes(const struct trace *trace, const char *data, const char *job)
{
    for (size_t stop = 0; stop < trace->stops; stop++) {
        size_t first = hr_min(stop, trace->run.batch_count);
        struct run rest = resume(data, job, trace->positions[stop]);
        bool is_same = first + rest.batch_count == trace->run.batch_count;
        for (size_t i = 0; is_same && i < rest.batch_count; i++) {
            const struct seen_batch *expected = &trace->run.batches[first + i];
            is_same = rest.batches[i].digest == expected->digest &&
                      rest.batches[i].step == expected->step &&
                      rest.batches[i].epoch == expected->epoch;
        }
        ck_assert_msg(is_same, "%s %s goes on otherwise from %s", data, job,
                      trace->positions[stop]);
        free_run(&rest);
    }
}

static struct trace whole;
static struct trace reweighted;

START_TEST(a_run_goes_on_from_every_batch_as_if_unbroken)
{
    make_data(_i, _i % 5 ? "none" : "gzip");
    char sources[JOB_BYTES];
    const char *data = _i % 3 ? roll_sources(sources, true) : "files=data";
    const char *grouping = PICK("batch_size=6", "batch_size=6", "batch_size=3 global_batch_size=12",
                                "batch_size=2 pack=split pack_length=32", "token_budget=100",
                                "bucket_boundaries=10 bucket_batch_sizes=4,2");
    bool is_grouped = strstr(grouping, "pack") || strncmp(grouping, "batch_size", 10) != 0;
    const char *ranks = PICK("", "splits=2", "rank=1 world_size=2", "rank=0 world_size=2 splits=2");
    char job[JOB_BYTES];
    (void)snprintf(job, sizeof job,
                   "feature=id:int64 feature=values:int32[-1] threads=2 seed=%d shuffle_buffer=17 "
                   "shuffle=%s %s %s %s remainder=%s",
                   _i, _i % 5 ? PICK("none", "stream", "blocks", "full") : PICK("none", "auto"),
                   grouping, ranks,
                   PICK("epochs=2", "epochs=2", "epochs=2 span_epochs=1", "epochs=0 steps=25",
                        "epochs=0 steps=25 span_epochs=1"),
                   is_grouped && *ranks ? "short" : PICK("short", "drop", "pad"));
    take_trace(&whole, data, job, NULL);
    assert_every_stop_resumes(&whole, data, job);

    if (data != sources)
        return;
    /* Weights change between steps only. */
    size_t stop = roll(whole.stops);
    while (!strstr(whole.positions[stop], " rank_rows=0 "))
        stop--;
    take_trace(&reweighted, roll_sources(sources, true), job, whole.positions[stop]);
    assert_every_stop_resumes(&reweighted, sources, job);
}
END_TEST

/* Count in some rows. Within a source, no id may get two ahead of another. */
static void assert_in_turn(const int64_t *ids, size_t rows, size_t *seen, const char *position)
{
    for (size_t i = 0; i < rows; i++) {
        if (ids[i] == FILLER_ID)
            continue;
        size_t id = (size_t)ids[i];
        size_t source = (id >= firsts[1]) + (id >= firsts[2]);
        for (size_t other = firsts[source]; other < firsts[source + 1]; other++) {
            if (seen[other] < seen[id])
                ck_abort_msg("%zu came again before %zu, across %s", id, other, position);
        }
        seen[id]++;
    }
}

START_TEST(new_weights_at_any_step_lose_and_repeat_nothing)
{
    make_data(_i, "none");
    char before[JOB_BYTES];
    char after[JOB_BYTES];
    char job[JOB_BYTES];
    (void)snprintf(job, sizeof job,
                   "feature=id:int64 threads=2 shuffle_buffer=17 shuffle=%s batch_size=%lu %s "
                   "remainder=%s",
                   PICK("none", "stream", "blocks", "full"), 7 + roll(6),
                   PICK("epochs=3", "epochs=3 span_epochs=1", "epochs=0 steps=30"),
                   PICK("short", "pad"));
    take_trace(&whole, roll_sources(before, false), job, NULL);
    roll_sources(after, true);
    for (size_t stop = 0; stop < whole.stops; stop++) {
        size_t rows =
            stop < whole.run.batch_count ? whole.run.batches[stop].first_row : whole.run.rows;
        struct run rest = resume(after, job, whole.positions[stop]);
        ck_assert_uint_eq(rows + rest.rows, whole.run.rows);
        size_t seen[200] = {0};
        assert_in_turn(whole.run.ids, rows, seen, whole.positions[stop]);
        assert_in_turn(rest.ids, rest.rows, seen, whole.positions[stop]);
        free_run(&rest);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, a_run_goes_on_from_every_batch_as_if_unbroken, 60);
    add_seeded_test(tests, new_weights_at_any_step_lose_and_repeat_nothing, 20);
}
