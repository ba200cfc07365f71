#include "tests/ops/building.h"

struct pair {
    const char *feature;
    const char *expected;
};

static const struct pair shapes[] = {
    {"a:int64", "a[8]"},
    {" a b : float [ 2, 3 ] , present = p ", "a b[8,2,3]; p[8]"},
    {"image/class/label:int64[]", "image/class/label[8]"},
    {"'a\\'\\t':bytes", "a'\t[8]"},
    {"a:int64[1],squeeze", "a[8]"},
    {"a:int64[1,2,1],squeeze=-1", "a[8,1,2]"},
    {"a:int64[1,2,1],squeeze=0,squeeze=2", "a[8,2]"},
    {"a:int64[1,-1],squeeze", "a[8,-1]"},
    {"a:int64[-1,3],present=p,mask=m,lengths=n", "a[8,-1,3]; n[8]; m[8,-1]; p[8]"},
    {"a:int64[-1],pad_to=5", "a[8,5]"},
    {"a:int64[-1],multiple=8,truncate=5", "a[8,-1]"},
    {"a:int64[-1,-1],list,pad_to=5,mask=m", "a[8,5,-1]; m[8,5,-1]"},
    {"a:int64[-1,3],ragged", "a[9] / [-1,3]"},
    {"a:bytes[-1],ragged", "a[9] / [-1] / [-1]"},
};

static const struct pair refusals[] = {
    {"", "expected a name"},
    {"a", "write NAME:TYPE[SHAPE]"},
    {"a:", "a type is missing; choose from bool, int8"},
    {"a:itn64", "unknown type 'itn64'; did you mean 'int64'?"},
    {"a:int[2]", "did you mean 'int64'?"},
    {"a:int64[None]", "a dimension that varies is -1"},
    {"a:b:int64", "quote a name"},
    {"\"a:int64", "expected a closing quote"},
    {"\"a\\q\":int64", "\\xNN"},
    {"\"a\\", "\\xNN"},
    {"\"a\\x00\":int64", "zero byte"},
    {"a:int64[", "expected a number"},
    {"a:int64[1", "expected ',' or ']'"},
    {"a:int64[-2]", "a dimension must be from -1"},
    {"a:int64[None]", "'None' is not a value of type int64"},
    {"a:int64[1,1,1,1,1,1,1,1,1]", "at most 8"},
    {"a:int64[2000000000,2000000000,2000000000]", "too large"},
    {"a:int64[-1,-1]", "only one dimension can be -1"},
    {"a:int64[-1,0]", "beside a dimension of 0"},
    {"a:int64[1]squeeze", "expected ',' and a modifier at 'squeeze'"},
    {"a:int64,", "a modifier is missing"},
    {"a:int64[1],sqeeze", "did you mean 'squeeze'?"},
    {"a:int64,default", "default needs a value"},
    {"a:int64[-1],ragged=1", "ragged takes no value"},
    {"a:int64,default=1,default=2", "default is given twice"},
    {"a:int64,default=1.5", "'1.5' is not a value of type int64"},
    {"a:int64,default=9223372036854775808", "not a value"},
    {"a:uint64,default=18446744073709551616", "not a value"},
    {"a:uint8[-1],pad=-100", "'-100' is not a value of type uint8"},
    {"a:float16,default=1e9", "not a value"},
    {"a:float64,default=1e999", "not a value"},
    {"a:int64[2],default=[1,2,3]", "the default has 3 values, but the shape takes 2"},
    {"a:int64[-1,2],default=[1]", "takes a multiple of 2"},
    {"a:int64[-1],default=[1,2],pad_to=1", "longer than pad_to"},
    {"a:int64,empty_is_missing", "needs a default"},
    {"a:int64[3],pad=1", "pad needs a dimension of -1"},
    {"a:int64,lengths=n", "lengths needs a dimension of -1"},
    {"a:int64,ragged", "ragged needs a dimension of -1"},
    {"a:int64[-1],ragged,mask=m", "drop ragged or mask"},
    {"a:int64[-1],pad_to=4,multiple=2", "drop one"},
    {"a:int64[-1],pad_to=4,truncate=5", "must not be above pad_to"},
    {"a:int64[-1],truncate=0", "truncate must be from 1"},
    {"a:int64[-1],pad_side=lfet", "did you mean 'left'?"},
    {"a:int64,list", "needs a shape"},
    {"a:bytes,raw=uint8", "both types must be numeric"},
    {"a:int32,raw=float32", "needs a float column"},
    {"a:int64[2],squeeze=0", "batch dimension"},
    {"a:int64[1],squeeze=1", "batch dimension"},
    {"a:int64[-1],mask=a", "two columns are named \"a\""},
    {"__valid__:int64", "is kept for"},
};

START_TEST(shapes_are_known_before_any_batch)
{
    struct hr_schema_config config = {
        .features = &shapes[_i].feature, .feature_count = 1, .rows = 8};
    struct hr_schema *schema;
    assert_ok(hr_schema_create(&config, &schema, &error));
    hr_schema_retain(schema);
    hr_schema_release(schema);
    size_t count;
    const struct hr_column *columns = hr_schema_columns(schema, &count);
    struct text shown;
    show_columns(text_open(&shown), columns, count);
    text_close(&shown);
    ck_assert_str_eq(shown.data, shapes[_i].expected);
    free(shown.data);
    hr_schema_release(schema);
}
END_TEST

START_TEST(a_bad_feature_is_refused_with_its_cause)
{
    assert_fails(hr_feature_check(refusals[_i].feature, &error), HR_INVALID, refusals[_i].expected);
    ck_assert_int_eq(hr_feature_check(refusals[_i].feature, NULL), HR_INVALID);
}
END_TEST

START_TEST(features_cannot_share_a_column_name)
{
    const char *features[] = {"a:int64[-1],lengths=n", "b:int64", "n:int64"};
    struct hr_schema_config config = {.features = features,
                                      .feature_count = HR_COUNT_OF(features),
                                      .rows = -1,
                                      .valid_column = true};
    struct hr_schema *schema;
    assert_fails(hr_schema_create(&config, &schema, &error), HR_INVALID, "named \"n\"");
    ck_assert_ptr_null(schema);
}
END_TEST

START_TEST(any_text_is_taken_or_refused)
{
    static const char *const pieces[] = {
        ",",  ",default=", ",pad=",  "[",     "]",        "1", "-1", "\"",
        "\\", "x",         ",from=", ",list", ",squeeze", "=", " ",  "1,1,1,1,"};
    struct hr_random random = {1};
    for (int trial = 0; trial < 20000; trial++) {
        struct text text;
        fputs(trial % 2 ? "a:bytes" : "a:int8[-1]", text_open(&text));
        for (int i = trial % 9; i > 0; i--)
            fputs(pieces[hr_random_below(&random, HR_COUNT_OF(pieces))], text.file);
        enum hr_status status = hr_feature_check(text_close(&text), &error);
        require(status == HR_OK || (status == HR_INVALID && strstr(error.message, text.data)));
        free(text.data);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, shapes_are_known_before_any_batch, 0, HR_COUNT_OF(shapes));
    tcase_add_loop_test(tests, a_bad_feature_is_refused_with_its_cause, 0, HR_COUNT_OF(refusals));
    tcase_add_test(tests, features_cannot_share_a_column_name);
    tcase_add_test(tests, any_text_is_taken_or_refused);
}
