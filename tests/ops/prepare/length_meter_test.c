#include "ops/prepare/prepare.h"
#include "tests/ops/building.h"

enum { UNTOUCHED = 12345 };

/* It frees the record. */
static uint32_t length_of(const char *feature, bool measures, struct hr_record record)
{
    struct hr_schema_config config = {.features = &feature,
                                      .feature_count = 1,
                                      .rows = -1,
                                      .measures = measures,
                                      .length_feature = "x"};
    struct hr_schema *schema;
    assert_ok(hr_schema_create(&config, &schema, &error));
    struct hr_grouping grouping = {.kind = HR_GROUPING_BUCKETS,
                                   .unit = hr_schema_length_unit(schema)};
    struct hr_preparation preparation = {.schema = schema, .grouping = &grouping};
    struct hr_preparer *preparer = hr_preparer_create(&preparation, 0);
    require(preparer);
    uint32_t length = UNTOUCHED;
    struct hr_prepared prepared = {
        .records = &record, .count = 1, .arena = &(struct hr_arena){0}, .lengths = &length};
    assert_ok(hr_prepare(preparer, &prepared, &error));
    hr_preparer_destroy(preparer);
    hr_schema_release(schema);
    free_records(&record, 1);
    return length;
}

START_TEST(every_kind_of_record_is_measured)
{
    ck_assert_uint_eq(length_of("x:int64[-1]", true, make_record("x=i7,8,9", NULL)), 3);
    ck_assert_uint_eq(length_of("x:int64", true, sample_of("a.x", "41", 2)), 41);
    ck_assert_uint_eq(length_of("x:bytes,from=line", true, record_of(HR_RECORD_LINE, "word", 4)),
                      4);
    struct hr_record tokens = record_of(HR_RECORD_TOKENS + HR_UINT16, (uint16_t[]){1, 2}, 4);
    ck_assert_uint_eq(length_of("x:int32[-1],from=tokens", true, tokens), 2);
}
END_TEST

START_TEST(a_bad_record_has_no_length)
{
    ck_assert_uint_eq(length_of("x:int64[-1]", true, make_record("!0a05", NULL)), HR_NO_LENGTH);
    ck_assert_uint_eq(length_of("x:int64[-1]", true, make_record("x=f1", NULL)), HR_NO_LENGTH);
    ck_assert_uint_eq(length_of("x:int64[-1]", true, make_record(NULL, NULL)), HR_NO_LENGTH);
}
END_TEST

/* Its bytes used to be read in the machine's order, so that 3 was taken for 768. */
START_TEST(a_stored_length_may_be_big_endian)
{
    static const char array[] = "\x93NUMPY\x01\x00\x33\x00"
                                "{'descr':'>u2','fortran_order':False,'shape':(1,)}\n"
                                "\x00\x03";
    ck_assert_uint_eq(length_of("x:int32", true, sample_of("a.x", array, sizeof array - 1)), 3);
}
END_TEST

START_TEST(nothing_is_measured_unless_records_are_grouped)
{
    ck_assert_uint_eq(length_of("x:int64[-1]", false, make_record("x=i1", NULL)), UNTOUCHED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_kind_of_record_is_measured);
    tcase_add_test(tests, a_bad_record_has_no_length);
    tcase_add_test(tests, a_stored_length_may_be_big_endian);
    tcase_add_test(tests, nothing_is_measured_unless_records_are_grouped);
}
