#include "ops/filter/filter.h"

#include "io/codec/codec.h"
#include "tests/ops/building.h"

static struct hr_filter *make_filter(const char *condition, const char *subset)
{
    struct hr_filter *filter;
    assert_ok(hr_filter_create(&condition, condition != NULL, subset, &filter, &error));
    return filter;
}

/* ---- Conditions ---- */

/* outcome is "kept", "dropped", or a part of the message. The record is freed. */
static void assert_outcome(const char *condition, struct hr_record record, const char *outcome)
{
    struct hr_filter *filter = make_filter(condition, NULL);
    struct hr_condition_tester *tester = hr_condition_tester_create(filter);
    bool hold;
    if (hr_conditions_test(tester, record, &hold, &error) == HR_OK)
        ck_assert_msg(strcmp(hold ? "kept" : "dropped", outcome) == 0, "%s: not %s", condition,
                      outcome);
    else
        assert_says(outcome);
    hr_condition_tester_destroy(tester);
    hr_filter_destroy(filter);
    free_records(&record, 1);
}

static struct hr_record line_of(const char *text)
{
    return record_of(HR_RECORD_LINE, text, strlen(text));
}

/* A condition, the value of "a" in a line of JSON, and the outcome. */
static const char *const json_cases[][3] = {
    {"a>=3", "3", "kept"},
    {"a > 3", "3.0", "dropped"},
    {"a == 3.0", "3", "kept"},
    {"a < -2.5", "-3", "kept"},
    {"a == 0", "-0.0", "kept"},
    {"a == 9007199254740993", "9007199254740992", "dropped"},
    {"a > 18446744073709551614", "18446744073709551615", "kept"},
    {"a < 18446744073709551616", "18446744073709551615", "kept"},
    {"a > -9223372036854775809", "-9223372036854775808", "kept"},
    {"a < inf", "1e999", "dropped"},
    {"a == True", "true", "kept"},
    {"a != false", "0", "dropped"},
    {"a != 3", "null", "dropped"},
    {"a != 3", "NaN", "dropped"},
    {"a == null", "NaN", "kept"},
    {"b == null", "1", "kept"},
    {"b not in [1]", "1", "dropped"},
    {"a != NULL", "[]", "kept"},
    {"a != null", "\"\"", "kept"},
    {"a == nan", "\"nan\"", "kept"},
    {"a in [en, 'de', null]", "null", "kept"},
    {"a in (en, 'd e',)", "\"d e\"", "kept"},
    {"a not in [en, null]", "\"de\"", "kept"},
    {"a in [unknown, 4]", "4", "kept"},
    {"a == 12", "\"12.0\"", "kept"},
    {"a == \"12\"", "\"12.0\"", "dropped"},
    {"a != 12", "\"abc\"", "kept"},
    {"a > 9", "\"10\"", "kept"},
    {"a > '9'", "\"10\"", "dropped"},
    {"a > 9", "\"\"", "dropped"},
    {"a == 01234", "\"01234\"", "kept"},
    {"a == 01234", "\"1234\"", "dropped"},
    {"a == 01234", "1234", "kept"},
    {"a == 123456789012345678901234", "\"123456789012345678901235\"", "dropped"},
    {"a >= 2024-01-02", "\"2024-01-02T03:00\"", "kept"},
    {"a == \"\\xc3\\xa9\\n\"", "\"\\u00e9\\n\"", "kept"},
    {"a.b c == O'Neil", "{\"b c\": \"O\\u0027Neil\"}", "kept"},
    {"'a.x=\"y' == 1", "{\"x=\\\"y\": 1}", "kept"},
    {"a > 9", "\"ten\"", "\"a\" holds the text \"ten\", which is no number"},
    {"a == \"3\"", "3", "holds the number 3, but \"3\" is text; drop its quotes"},
    {"a == en", "2.5", "holds the number 2.5, but \"en\" is text"},
    {"a == nan", "1", "compare with null"},
    {"a == 1", "[1]", "holds a list"},
    {"a.b == 1", "[{\"b\": 1}]", "holds a list"},
    {"a == 1", "{}", "holds an object; name one of its fields"},
    {"a == 1", "1,", "not valid JSON"},
};

START_TEST(values_of_json_are_compared)
{
    char line[200];
    (void)snprintf(line, sizeof line, "{\"a\": %s}", json_cases[_i][1]);
    assert_outcome(json_cases[_i][0], line_of(line), json_cases[_i][2]);
}
END_TEST

static const char *const example_cases[][3] = {
    {"a == 0.3", "a=f0.3", "kept"},
    {"a > 0.3", "a=f0.3", "dropped"},
    {"a < 1e60", "a=f3e38", "kept"},
    {"a >= 1e-60", "a=f0", "dropped"},
    {"a < -1", "a=i-2", "kept"},
    {"a > 2.5", "a=i3", "kept"},
    {"a > -2.5", "a=i-3", "dropped"},
    {"a == 9007199254740993", "a=i9007199254740992", "dropped"},
    {"a == cat", "b=i1 a=bcat", "kept"},
    {"a >= 10", "a=b9", "dropped"},
    {"a == null", "a=", "kept"},
    {"a == null", "a=i", "kept"},
    {"a == 1", "a=i1,1", "holds a list"},
    {"a == cat", "a=bcat,dog", "holds a list"},
    {"a == 1", "a[=i1", "holds a list"},
};

START_TEST(an_example_is_compared_however_it_is_encoded)
{
    const char *const *each = example_cases[_i];
    assert_outcome(each[0], make_record(each[1], NULL), each[2]);
    for (uint64_t seed = 0; seed < 20; seed++)
        assert_outcome(each[0], make_record(each[1], &(struct hr_random){seed}), each[2]);
}
END_TEST

START_TEST(members_of_a_sample_are_compared)
{
    static const char array[] = "\x93NUMPY\x01\x00\x31\x00"
                                "{'descr':'>i2','fortran_order':False,'shape':()}\n"
                                "\x01\x02";
    assert_outcome("cls == 7", sample_of("x.cls", "7\n", 2), "kept");
    assert_outcome("cls < 7", sample_of("x.cls", "10", 2), "dropped");
    assert_outcome("npy == 258", sample_of("x.npy", array, sizeof array - 1), "kept");
    assert_outcome("json.s > 0.3", sample_of("x.json", "{\"s\":0.4}", 9), "kept");
    assert_outcome("jpg != null", sample_of("x.png", "", 0), "dropped");
    assert_outcome("json.s > 0.3", sample_of("x.json", "[]", 2), "no JSON object (sample \"x\")");
}
END_TEST

START_TEST(a_long_string_with_escapes_is_compared_by_its_start)
{
    struct text text;
    FILE *out = text_open(&text);
    (void)fputs("{\"a\": {\"b\": \"", out);
    for (int i = 0; i < 100000; i++)
        (void)fputs("\\u20ac", out);
    (void)fputs("\"}}", out);
    char *line = text_close(&text);
    assert_outcome("a.b > '\xe2\x82\xac\xe2\x82\xac'", line_of(line), "kept");
    assert_outcome("a.b > '\xe2\x82\xac\xe2\x82\xad'", line_of(line), "dropped");
    assert_outcome("a.b == '\xe2\x82\xac'", line_of(line), "dropped");
    free(line);
}
END_TEST

static const char *const slips[][2] = {
    {"language = en", "write 'language == en'"},
    {"a <> 1", "write 'a != 1'"},
    {"a => 1", "write 'a >= 1'"},
    {"a >> 1", ">> is no operator"},
    {"score", "put the whole condition in quotes"},
    {"score 3", "it has no operator"},
    {"", "it has no key"},
    {">= 3", "it has no key"},
    {"a >=", "a value is missing"},
    {"'a == 1'", "drop the quotes"},
    {"a == 1 and b < 2", "as 'a == 1' and 'b < 2'"},
    {"a==1&&b<2", "as 'a==1' and 'b<2'"},
    {"a in [1], b<2", "as 'a in [1]' and 'b<2'"},
    {"a == x OR a == y", "write 'a in [A, B]'"},
    {"0 < a < 1", "a range is two conditions"},
    {"3 < a", "The key comes first"},
    {"a > 1k", "1k is no number"},
    {"a > 0,5", "with a decimal point"},
    {"a is not null", "write 'a != null'"},
    {"a == None", "write null"},
    {"a < null", "null has no order"},
    {"a == New York", "'a == \"New York\"'"},
    {"a == en,de", "write 'a in [en,de]'"},
    {"a != [1, 2]", "write 'a not in [1, 2]'"},
    {"a not in en, de", "write 'a not in [en, de]'"},
    {"a in []", "the list is empty"},
    {"a in [1", "a closing ] is missing"},
    {"a in [1 2]", "expected ',' or ']'"},
    {"a == 'x", "a closing quote is missing"},
    {"a == '\\q'", "the escapes inside quotes"},
    {"__record__ < 10", "stored keys only"},
    {"__shard__ == a", "stored keys only"},
};

START_TEST(a_slip_is_told_what_to_write)
{
    assert_fails(hr_where_check(slips[_i][0], &error), HR_INVALID, slips[_i][1]);
}
END_TEST

START_TEST(a_list_has_a_limit)
{
    char text[4096] = "a in [";
    char *end = text + strlen(text);
    for (int i = 0; i < 1024; i++)
        end = stpcpy(end, "1,");
    memcpy(end, "]", sizeof "]");
    assert_ok(hr_where_check(text, &error));
    memcpy(end, "1]", sizeof "1]");
    assert_fails(hr_where_check(text, &error), HR_INVALID, "at most 1024 values");
}
END_TEST

static uint64_t digest_of(const char *condition, const char *subset)
{
    struct hr_filter *filter = make_filter(condition, subset);
    uint64_t digest = hr_filter_digest(filter);
    hr_filter_destroy(filter);
    return digest;
}

START_TEST(the_digest_goes_by_meaning)
{
    ck_assert_uint_eq(digest_of("a==3", "0:0.07"), digest_of(" 'a' in [3.0] ", ":7%"));
    ck_assert_uint_eq(digest_of("a in [x, y]", NULL), digest_of("a in ('y', x, x)", "0:1"));
    static const char *const others[] = {"a == 3", "a == '3'",       "a == 03", "a != 3",  "a >= 3",
                                         "b == 3", "a in [3, null]", "a == -3", "a == 3.5"};
    for (size_t i = 0; i < HR_COUNT_OF(others); i++) {
        ck_assert_uint_ne(digest_of(others[i], NULL), digest_of(others[i], "0:0.5"));
        for (size_t k = 0; k < i; k++)
            ck_assert_uint_ne(digest_of(others[i], NULL), digest_of(others[k], NULL));
    }
}
END_TEST

/* ---- Subsets ---- */

START_TEST(a_bad_subset_is_refused)
{
    static const char *const cases[][2] = {
        {"0.1", "write FROM:TO"},    {"0:0,9", "write FROM:TO"}, {"0:0.5:1", "write FROM:TO"},
        {"0:true", "write FROM:TO"}, {"0:90", "0:90%"},          {"-0.1:", "from 0 to 1"},
        {"0:+nan", "from 0 to 1"},   {"0.9:0.1", "it is empty"}, {"1:", "it is empty"}};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++)
        assert_fails(hr_subset_check(cases[i][0], &error), HR_INVALID, cases[i][1]);
}
END_TEST

START_TEST(subsets_share_out_every_run_of_places_evenly)
{
    struct hr_filter *parts[] = {make_filter(NULL, ":7%"), make_filter(NULL, "0.07:0.99"),
                                 make_filter(NULL, "99%:")};
    static const int expected[] = {70, 920, 10};
    uint64_t key = hr_subset_shard_key("train.jsonl");
    for (uint64_t first = 0; first < 100000; first += 1000) {
        int counts[3] = {0};
        for (uint64_t place = first; place < first + 1000; place++) {
            for (size_t i = 0; i < 3; i++)
                counts[i] += hr_filter_has_place(parts[i], key, place);
            require((uint64_t)(counts[0] + counts[1] + counts[2]) == place - first + 1);
        }
        for (size_t i = 0; i < 3; i++)
            require(abs(counts[i] - expected[i]) <= 3);
    }
    for (size_t i = 0; i < 3; i++)
        hr_filter_destroy(parts[i]);
}
END_TEST

START_TEST(shards_of_one_record_are_shared_out_too)
{
    struct hr_filter *filter = make_filter(NULL, "0.9:1");
    int count = 0;
    for (int i = 0; i < 10000; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "%d.json", i);
        count += hr_filter_has_place(filter, hr_subset_shard_key(name), 0);
    }
    ck_assert_int_lt(abs(count - 1000), 120);
    hr_filter_destroy(filter);
}
END_TEST

START_TEST(a_shard_keeps_its_key_when_moved_or_compressed)
{
    static const char *const same[][2] = {
        {"my data.jsonl", "/else/where/my data.jsonl.GZ"},
        {"my data.jsonl", "https://host/a%2Fmy%20data.jsonl.zst?signature=a/b#c"},
        {"a.tar", "s3://bucket/a.tgz"},
        {"c4-train.00003-of-01024.json.gz", "part-00003-of-01024.json.zst"},
        {"shard-000003.tar", "part-00003-of-00016.tar.zst"},
        {"shard-000.tar.bz2", "part-00000-of-00016.tar"}};
    static const char *const different[][2] = {
        {"a.jsonl", "b.jsonl"}, {"a?x", "a?y"}, {"000_001.tar", "001_001.tar"}, {"a_1", "b_1"}};
    for (size_t i = 0; i < HR_COUNT_OF(same); i++)
        ck_assert_uint_eq(hr_subset_shard_key(same[i][0]), hr_subset_shard_key(same[i][1]));
    for (size_t i = 0; i < HR_COUNT_OF(different); i++)
        ck_assert_uint_ne(hr_subset_shard_key(different[i][0]),
                          hr_subset_shard_key(different[i][1]));
}
END_TEST

START_TEST(the_key_passes_over_the_ending_of_every_codec)
{
    const struct hr_codec *codec;
    for (size_t i = 0; (codec = hr_codec_at(i)); i++) {
        for (size_t k = 0; k < HR_COUNT_OF(codec->endings) && codec->endings[k]; k++) {
            char name[32];
            (void)snprintf(name, sizeof name, "a.txt%s", codec->endings[k]);
            ck_assert_uint_eq(hr_subset_shard_key(name), hr_subset_shard_key("a.txt"));
        }
    }
}
END_TEST

/* Validation sets and stored positions rest on these. */
START_TEST(keys_and_digests_never_change)
{
    ck_assert_uint_eq(hr_subset_shard_key("train.jsonl"), 6725610565633652629U);
    ck_assert_uint_eq(hr_subset_shard_key("shard-000003.tar"), 2501589951532251611U);
    ck_assert_uint_eq(digest_of("a in [x, 007, 1, -1, 0.5, null]", "0.25:0.99"),
                      8828143876178847553U);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, values_of_json_are_compared, 0, HR_COUNT_OF(json_cases));
    tcase_add_loop_test(tests, an_example_is_compared_however_it_is_encoded, 0,
                        HR_COUNT_OF(example_cases));
    tcase_add_test(tests, members_of_a_sample_are_compared);
    tcase_add_test(tests, a_long_string_with_escapes_is_compared_by_its_start);
    tcase_add_loop_test(tests, a_slip_is_told_what_to_write, 0, HR_COUNT_OF(slips));
    tcase_add_test(tests, a_list_has_a_limit);
    tcase_add_test(tests, the_digest_goes_by_meaning);
    tcase_add_test(tests, a_bad_subset_is_refused);
    tcase_add_test(tests, subsets_share_out_every_run_of_places_evenly);
    tcase_add_test(tests, shards_of_one_record_are_shared_out_too);
    tcase_add_test(tests, a_shard_keeps_its_key_when_moved_or_compressed);
    tcase_add_test(tests, the_key_passes_over_the_ending_of_every_codec);
    tcase_add_test(tests, keys_and_digests_never_change);
}
