/* Sources are mixed by weight, each gives its records once an epoch, and weights may change. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "engine/order/schedule.h"
#include "tests/support/runs.h"

enum { SOURCES = 3, RECORDS = 1207, SPAN = 10000 };

static const int64_t firsts[SOURCES + 1] = {0, 1000, 1200, RECORDS};

static void make_sources(void)
{
    make_shards("data", (size_t[]){600, 400, 200, 7}, 4, "none", 4);
}

/* Take so many steps of 48 rows, and put the position after them in place of the one before. */
static struct run run_mix(const double *weights, uint64_t splits, uint64_t steps, char *position)
{
    struct hr_options *options = make_options(
        "feature=id:int64 source=data/part-000,data/part-001,weight=%f,shuffle=blocks "
        "source=data/part-002,weight=%f source=\"data/part-003\",weight=%f,shuffle=none "
        "shuffle=stream "
        "shuffle_buffer=64 batch_size=48 splits=%lu epochs=0 span_epochs=true steps=%lu",
        weights[0], weights[1], weights[2], splits, steps);
    if (*position)
        assert_ok(hr_options_set(options, "resume", position, &error));
    struct hr_pipeline *pipeline;
    assert_ok(hr_pipeline_open(options, &pipeline, &error));
    struct run run = drain(pipeline);
    ck_assert_msg(run.status == HR_END, "%s", error.message);
    ck_assert_uint_lt(hr_pipeline_position(pipeline, position, HR_POSITION_BYTES),
                      HR_POSITION_BYTES);
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);
    return run;
}

static void assert_shares(const struct run *run, const double *weights)
{
    double total = weights[0] + weights[1] + weights[2];
    for (size_t start = 0; start + SPAN <= run->rows; start += 480) {
        for (size_t source = 0; source < SOURCES; source++) {
            double count = 0;
            for (size_t i = start; i < start + SPAN; i++)
                count += run->ids[i] >= firsts[source] && run->ids[i] < firsts[source + 1];
            ck_assert_double_le(fabs(count / SPAN - weights[source] / total), 0.001);
        }
    }
}

START_TEST(shares_follow_the_weights_and_change_on_resume)
{
    static const double weights[][SOURCES] = {{5, 3, 2}, {0.013, 7, 0.4}, {1, 0, 1}};
    static const uint64_t splits[] = {1, 4, 16};
    make_sources();
    char position[HR_POSITION_BYTES] = "";
    size_t seen[RECORDS] = {0};
    for (uint64_t era = 0; era < 3; era++) {
        struct run run = run_mix(weights[era], splits[_i], (era + 1) * 251, position);
        ck_assert_uint_eq(run.rows, 251 * (size_t)48);
        assert_shares(&run, weights[era]);
        for (size_t i = 0; i < run.rows; i++)
            seen[run.ids[i]]++;
        free_run(&run);
    }
    /* In one split no record comes again before all of its source's have. */
    for (size_t source = 0; source < SOURCES && splits[_i] == 1; source++) {
        size_t least = SIZE_MAX;
        size_t most = 0;
        for (int64_t id = firsts[source]; id < firsts[source + 1]; id++) {
            least = hr_min(least, seen[id]);
            most = hr_max(most, seen[id]);
        }
        ck_assert_uint_le(most - least, 1);
    }
}
END_TEST

static size_t list_source(const struct run *run, uint64_t split, int64_t *ids)
{
    size_t count = 0;
    for (size_t i = 0; i < run->rows; i++) {
        if (i % 48 / 12 == split && run->ids[i] >= firsts[1] && run->ids[i] < firsts[2])
            ids[count++] = run->ids[i];
    }
    return count;
}

START_TEST(a_source_goes_on_where_it_was_whatever_the_weights)
{
    make_sources();
    char position[HR_POSITION_BYTES] = "";
    struct run alone = run_mix((double[]){0, 1, 0}, 4, 40, position);
    *position = '\0';
    struct run parts[] = {run_mix((double[]){1, 2, 3}, 4, 11, position),
                          run_mix((double[]){7, 9, 1}, 4, 12, position),
                          run_mix((double[]){1, 5, 0}, 4, 40, position)};
    for (uint64_t split = 0; split < 4; split++) {
        int64_t expected[480];
        int64_t ids[480];
        list_source(&alone, split, expected);
        size_t count = 0;
        for (size_t i = 0; i < HR_COUNT_OF(parts); i++)
            count += list_source(&parts[i], split, ids + count);
        ck_assert_uint_gt(count, 300);
        ck_assert_mem_eq(ids, expected, count * sizeof *ids);
    }
    free_run(&alone);
    for (size_t i = 0; i < HR_COUNT_OF(parts); i++)
        free_run(&parts[i]);
}
END_TEST

START_TEST(an_epoch_has_as_many_records_as_the_sources)
{
    make_sources();
    struct hr_options *options = make_options(
        "feature=id:int64 source=data/part-00[01] source=data/part-00[23],weight=9 epochs=2");
    uint64_t records;
    uint64_t batches;
    assert_ok(hr_epoch_length(options, &records, &batches, &error));
    struct run run = run_options(options);
    ck_assert_uint_eq(records, RECORDS);
    ck_assert_uint_eq(run.rows, 2 * (size_t)RECORDS);
    ck_assert_uint_eq(run.batch_count, 2 * batches);
    free_run(&run);
}
END_TEST

START_TEST(the_schedule_counts_as_it_deals)
{
    struct hr_random random = {(uint64_t)_i};
    uint32_t count = 2 + (uint32_t)hr_random_below(&random, _i % 2 ? HR_SOURCES_MAX - 1 : 8);
    static uint32_t weights[2 * HR_SOURCES_MAX];
    for (uint32_t i = 0; i < 2 * count; i++)
        weights[i] =
            i % 5 == 4 ? 0 : 1 + (uint32_t)hr_random_below(&random, HR_WEIGHT_TOTAL / count);
    uint64_t start = hr_random_below(&random, (uint64_t)1 << 50);
    struct hr_eras eras = {count, 2, (uint32_t[]){count, count}, weights,
                           (uint64_t[]){0, start + 777}};
    static struct hr_halving halvings[HR_SOURCES_MAX];
    static uint64_t counts[HR_SOURCES_MAX];
    static uint64_t expected[HR_SOURCES_MAX];
    hr_schedule_count(&eras, (uint64_t)_i, start, counts);
    struct hr_schedule schedule = hr_schedule_start(&eras, (uint64_t)_i, start, halvings);
    for (size_t row = 0; row < SPAN; row++)
        counts[hr_schedule_next(&schedule)]++;
    hr_schedule_count(&eras, (uint64_t)_i, start + SPAN, expected);
    ck_assert_mem_eq(counts, expected, count * sizeof *counts);
}
END_TEST

START_TEST(bad_sources_are_named)
{
    static const char *const settings[][2] = {
        {"data,wieght=2", "did you mean weight?"},
        {"data,weight=-1", "0 or above"},
        {"data,batch_size=2", "no setting \"batch_size\""},
        {"data,shuffle=blokcs", "did you mean blocks?"},
        {"weight=2", "must start with its files"},
        {"data,weight=2,more", "\"more\" is out of place"},
        {"\"data,weight=2", "must end with a quote"},
    };
    struct hr_options *options = make_options("seed=1");
    for (size_t i = 0; i < HR_COUNT_OF(settings); i++)
        assert_fails(hr_options_set(options, "source", settings[i][0], &error), HR_INVALID,
                     settings[i][1]);
    hr_options_destroy(options);

    make_shards("year=2024", (size_t[]){5, 0}, 2, "none", 4);
    static const char *const runs[][2] = {
        {"source=year=2024/part-000 files=year=2024", "both files and sources"},
        {"source=year=2024/,weight=0", "every source has weight=0"},
        {"source=year=2024/part-000 source=year=2024/part-001", "part-001\" holds no record"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(runs); i++) {
        struct run run = run_pipeline("%s", runs[i][0]);
        assert_says(runs[i][1]);
        free_run(&run);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, shares_follow_the_weights_and_change_on_resume, 0, 3);
    tcase_add_test(tests, a_source_goes_on_where_it_was_whatever_the_weights);
    tcase_add_test(tests, an_epoch_has_as_many_records_as_the_sources);
    tcase_add_loop_test(tests, the_schedule_counts_as_it_deals, 0, 20);
    tcase_add_test(tests, bad_sources_are_named);
}
