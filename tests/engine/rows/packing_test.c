/* Packed rows hold every token of every record once, with the right labels around them. */
#include <stdlib.h>

#include "tests/support/runs.h"

#define PACKED                                                                                     \
    "files=data feature=values:int32[-1],pad=-1,mask=mask,lengths=used feature=id:int64 "          \
    "segment_ids=segments position_ids=positions batch_size=5 "

enum { RECORDS = 900, END_TOKEN = 100001 };

struct unpacked {
    size_t tokens[RECORDS];        /* Seen so far, of each record. */
    uint32_t places_seen[RECORDS]; /* A bit for each of those tokens. */
    size_t segments[RECORDS];
    size_t places, padding, filler_rows;
    enum hr_status status;
    struct hr_stats stats;
};

static const void *items(const struct hr_batch *batch, const char *name)
{
    return hr_batch_column(batch, name)->values.data;
}

static void require(bool condition, const char *what)
{
    if (!condition)
        ck_abort_msg("wrong %s", what);
}

static void unpack_row(const struct hr_batch *batch, size_t row, struct unpacked *seen)
{
    size_t length = (size_t)hr_batch_column(batch, "values")->values.shape[1];
    const int32_t *values = (const int32_t *)items(batch, "values") + row * length;
    const int64_t *ids = (const int64_t *)items(batch, "id") + row * length;
    const int32_t *segments = (const int32_t *)items(batch, "segments") + row * length;
    const int32_t *positions = (const int32_t *)items(batch, "positions") + row * length;
    const bool *mask = (const bool *)items(batch, "mask") + row * length;
    int64_t used = 0;
    int32_t segment = 0;
    size_t place = 0;
    for (size_t i = 0; i < length; i++) {
        require(mask[i] == (values[i] != -1), "mask");
        if (!mask[i]) {
            require(ids[i] == 0 && segments[i] == 0, "padding");
            require(positions[i] == (i == 0 || mask[i - 1] ? 0 : positions[i - 1] + 1), "position");
            continue;
        }
        bool begins = i == 0 || ids[i] != ids[i - 1];
        segment += begins;
        seen->segments[ids[i]] += begins;
        require(segments[i] == segment, "segment id");
        require(positions[i] == (begins ? 0 : positions[i - 1] + 1), "position");
        int64_t expected[VALUES_MAX + 1] = {0};
        expected[record_values(ids[i], expected)] = END_TOKEN;
        /* Rows are shuffled, so a segment may be any part of its record that has not come. */
        uint32_t *places = &seen->places_seen[ids[i]];
        place = begins ? 0 : place + 1;
        while (begins && place < VALUES_MAX &&
               (expected[place] != values[i] || *places >> place & 1))
            place++;
        require(place <= VALUES_MAX && values[i] == expected[place] && !(*places >> place & 1),
                "token");
        *places |= 1U << place;
        seen->tokens[ids[i]]++;
        used++;
    }
    require(used == ((const int64_t *)items(batch, "used"))[row], "length");
    seen->places += length;
    seen->padding += length - (size_t)used;
}

static struct unpacked unpack(struct hr_pipeline *pipeline)
{
    struct unpacked seen = {.stats.size = sizeof seen.stats};
    struct hr_batch *batch;
    while ((seen.status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error)) == HR_OK) {
        const struct hr_batch_info *info = hr_batch_info(batch);
        for (size_t row = 0; row < info->rows; row++) {
            bool valid = row < info->valid_rows;
            if (hr_batch_column(batch, "__valid__"))
                require(((const bool *)items(batch, "__valid__"))[row] == valid, "__valid__");
            if (valid)
                unpack_row(batch, row, &seen);
        }
        seen.filler_rows += info->rows - info->valid_rows;
        hr_batch_release(batch);
    }
    hr_pipeline_stats(pipeline, &seen.stats);
    hr_pipeline_close(pipeline);
    return seen;
}

static size_t length_of(size_t id)
{
    int64_t values[VALUES_MAX];
    return record_values((int64_t)id, values);
}

START_TEST(every_token_comes_once)
{
    static const char *const shuffles[] = {"none", "stream", "blocks", "full"};
    static const int split_lengths[] = {1, 3, 7, 64};
    make_even_shards("data", 3, RECORDS / 3, "none", 4);
    bool whole = _i & 1;
    bool ends = _i & 2;
    int length = whole ? 21 + _i : split_lengths[_i / 4 % 4];
    struct unpacked seen = unpack(open_pipeline(
        PACKED "pack=%s pack_length=%d shuffle=%s shuffle_buffer=200 remainder=%s threads=%d %s",
        whole ? "best_fit" : "split", length, shuffles[_i % 7 % 4], _i % 3 ? "pad" : "short",
        1 + _i % 3, ends ? "end_of_document=100001" : ""));
    ck_assert_msg(seen.status == HR_END, "%s", error.message);
    for (size_t id = 0; id < RECORDS; id++) {
        require(seen.tokens[id] == length_of(id) + ends, "number of tokens");
        require(!whole || seen.segments[id] <= 1, "number of segments");
    }
    ck_assert_uint_eq(seen.stats.records, RECORDS);
    ck_assert_uint_le(seen.padding, whole ? seen.places / 20 : (size_t)(length - 1));
    ck_assert_uint_lt(seen.filler_rows, _i % 3 ? 5 : 1);
}
END_TEST

START_TEST(best_fit_cuts_only_the_records_that_are_longer_than_a_row)
{
    make_even_shards("data", 1, RECORDS, "none", 4);
    struct unpacked seen = unpack(open_pipeline(PACKED "pack=best_fit pack_length=7"));
    ck_assert_int_eq(seen.status, HR_END);
    for (size_t id = 0; id < RECORDS; id++) {
        require(seen.tokens[id] == length_of(id), "number of tokens");
        require(seen.segments[id] == (length_of(id) + 6) / 7, "number of segments");
    }
    ck_assert_uint_eq(seen.stats.records, RECORDS);
}
END_TEST

START_TEST(damage_takes_no_room)
{
    make_even_shards("data", 1, RECORDS, "none", 4);
    flip_bit("data/part-000", record_offset("data/part-000", 17) + 20);
    struct unpacked seen = unpack(open_pipeline(PACKED "pack=split pack_length=8 on_error=skip"));
    ck_assert_int_eq(seen.status, HR_END);
    for (size_t id = 0; id < RECORDS; id++)
        require(seen.tokens[id] == (id == 17 ? 0 : length_of(id)), "number of tokens");
    ck_assert_uint_lt(seen.padding, 8);
    ck_assert_uint_eq(seen.stats.records_skipped, 1);
    seen = unpack(open_pipeline(PACKED "pack=split pack_length=8"));
    assert_fails(seen.status, HR_DAMAGED, "record 17");
}
END_TEST

START_TEST(unfit_records_say_why)
{
    static const char *const cases[][2] = {
        {"feature=valuse:int32[-1]", "did you mean \"values\""},
        {"feature=values:int8[-1]", "does not fit int8"},
        {"feature=values:int32[-1] feature=id:int64[-1]", "has 1 value, but is packed beside"},
    };
    make_even_shards("data", 1, 50, "none", 4);
    struct run run = run_pipeline("files=data pack=split pack_length=8 %s", cases[_i][0]);
    assert_fails(run.status, HR_MISMATCH, cases[_i][1]);
    assert_says("data/part-000");
    free_run(&run);
}
END_TEST

START_TEST(unfit_options_are_refused_at_open)
{
    static const char *const cases[][2] = {
        {"pack=split", "pack needs pack_length"},
        {"pack_length=8", "need pack=split"},
        {"pack=split pack_length=8 token_budget=9", "only one of"},
        {"pack=split pack_length=8 length_feature=id", "name a feature with a -1"},
        {"pack=split pack_length=8 feature=text:bytes", "'text:bytes' cannot be packed"},
        {"pack=split pack_length=8 feature=x:int32[-1],ragged", "drop ragged"},
        {"pack=split pack_length=8 end_of_document=4294967296", "does not fit"},
        {"pack=split pack_length=8 position_ids=id", "two columns are named"},
        {"pack=split pack_length=8 epochs=0 start_epoch=3", "use start_step"},
        {"pack=split pack_length=8 rank=0 world_size=2", "set remainder"},
        {"weight_unit=tokens", "needs pack, bucket_boundaries or token_budget"},
    };
    make_even_shards("data", 1, 5, "none", 4);
    struct run run =
        run_pipeline("files=data feature=id:int64 feature=values:int32[-1] %s", cases[_i][0]);
    assert_fails(run.status, HR_INVALID, cases[_i][1]);
    free_run(&run);
}
END_TEST

START_TEST(an_endless_run_on_no_records_fails)
{
    make_even_shards("data", 2, 0, "none", 4);
    struct unpacked seen =
        unpack(open_pipeline(PACKED "pack=split pack_length=8 epochs=0 splits=%d", _i ? 5 : 1));
    assert_fails(seen.status, HR_MISMATCH, "yields no batch");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_token_comes_once, 0, 32);
    tcase_add_test(tests, best_fit_cuts_only_the_records_that_are_longer_than_a_row);
    tcase_add_test(tests, damage_takes_no_room);
    tcase_add_loop_test(tests, unfit_records_say_why, 0, 3);
    tcase_add_loop_test(tests, unfit_options_are_refused_at_open, 0, 11);
    tcase_add_loop_test(tests, an_endless_run_on_no_records_fails, 0, 2);
}
