/* A default or a -1 used to turn a mistyped key into a column of made-up values. */
#include "base/numbers.h"
#include "base/text.h"
#include "tests/support/runs.h"

static const struct {
    const char *typed, *stored;
    bool is_misspelling;
} pairs[] = {
    {"lable", "label", true},
    {"lables", "label", true},
    {"Label", "label", true},
    {"labe1", "label", true},
    {"id", "ids", true},
    {"jpeg", "jpg", true},
    {"inputIds", "input_ids", true},
    {"image.class.label.id", "image/class/label/id", true},
    {"X", "x", true},
    {"f01", "f1", true},
    {"f_1", "f1", true},
    {"featur_12", "feature_12", true},
    {"x", "y", false},
    {"f1", "f2", false},
    {"f10", "f1", false},
    {"f100", "f10", false},
    {"feature_12", "feature_21", false},
    {"featur_12", "feature_13", false},
    {"grid_1_12", "grid_11_2", false},
    {"caption_2", "caption", false},
    {"cls2", "cls", false},
    {"text_b", "text_a", false},
    {"x_offset", "y_offset", false},
    {"png", "jpg", false},
    {"label", "label_text", false},
    {"image/class/text", "image/class/label", false},
};

START_TEST(a_misspelling_is_told_from_a_sibling)
{
    const char *names[] = {pairs[_i].typed, pairs[_i].stored};
    for (size_t i = 0; i < 2; i++) {
        struct hr_suggestion suggestion = {.typed = names[i]};
        hr_misspelling_consider(&suggestion, names[!i], strlen(names[!i]));
        ck_assert_msg((suggestion.best != NULL) == pairs[_i].is_misspelling, "%s", names[i]);
    }
}
END_TEST

START_TEST(opening_fails_and_names_the_key_that_was_meant)
{
    make_even_shards("data", 2, 10, "none", 4);
    struct hr_options *options = make_options("files=data feature=valeus:int32[-1]");
    struct hr_pipeline *pipeline;
    assert_fails(hr_pipeline_open(options, &pipeline, &error), HR_MISMATCH,
                 "did you mean \"values\"?");
    ck_assert_ptr_null(pipeline);
    ck_assert_str_eq(error.shard, "data/part-000");
    hr_options_destroy(options);
}
END_TEST

START_TEST(a_near_key_that_is_asked_for_leaves_a_warning)
{
    make_even_shards("data", 2, 10, "none", 4);
    struct hr_pipeline *pipeline =
        open_pipeline("files=data " ALL_FEATURES " feature=value:int32,default=0");
    ck_assert(hr_pipeline_take_warning(pipeline, &error));
    assert_says("none of the first 20 records has \"value\"");
    ck_assert(!hr_pipeline_take_warning(pipeline, &error));
    hr_pipeline_close(pipeline);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_misspelling_is_told_from_a_sibling, 0, HR_COUNT_OF(pairs));
    tcase_add_test(tests, opening_fails_and_names_the_key_that_was_meant);
    tcase_add_test(tests, a_near_key_that_is_asked_for_leaves_a_warning);
}
