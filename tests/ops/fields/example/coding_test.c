#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "ops/fields/example/encode.h"
#include "tests/support/suite.h"

#define TEXT(text) ((struct hr_bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define TENSOR(type, item, ...)                                                                    \
    ((struct hr_tensor){type, 1, &(int64_t){HR_COUNT_OF(((item[]){__VA_ARGS__}))},                 \
                        (item[]){__VA_ARGS__}})

static struct hr_encoded encoded;

static enum hr_status encode(const struct hr_feature *features, size_t count)
{
    free(encoded.allocation);
    return hr_example_encode(features, count, &encoded, &error);
}

static struct hr_feature *decode(struct hr_bytes record, size_t expected_count)
{
    struct hr_feature *features;
    size_t count;
    assert_ok(hr_example_decode(record.data, record.size, &features, &count, &error));
    ck_assert_uint_eq(count, expected_count);
    return features;
}

static void assert_stored_as(struct hr_tensor given, struct hr_tensor stored)
{
    assert_ok(encode(&(struct hr_feature){TEXT("a"), false, 1, &given}, 1));
    struct hr_feature *feature = decode(encoded.record, 1);
    ck_assert(feature->values->type == stored.type && *feature->values->shape == *stored.shape);
    size_t size = (size_t)*stored.shape * hr_type_size(stored.type);
    ck_assert(memcmp(feature->values->data, stored.data, size) == 0);
    hr_features_free(feature);
}

START_TEST(the_bytes_are_those_of_protobuf)
{
    struct hr_feature feature = {TEXT("a"), false, 1, &TENSOR(HR_INT32, int32_t, 1, 300)};
    struct hr_bytes expected = TEXT("\x0a\x0e\x0a\x0c\x0a\1a\x12\7\x1a\5\x0a\3\1\xac\2");
    assert_ok(encode(&feature, 1));
    ck_assert_uint_eq(encoded.record.size, expected.size);
    ck_assert_mem_eq(encoded.record.data, expected.data, expected.size);
}
END_TEST

START_TEST(numbers_keep_their_values)
{
    struct hr_tensor extremes = TENSOR(HR_INT64, int64_t, INT64_MIN, INT64_MAX, 127, 128);
    assert_stored_as(extremes, extremes);
    assert_stored_as(TENSOR(HR_BOOL, uint8_t, 0, 9), TENSOR(HR_INT64, int64_t, 0, 1));
    assert_stored_as(TENSOR(HR_INT8, int8_t, 1, -2), TENSOR(HR_INT64, int64_t, 1, -2));
    assert_stored_as(TENSOR(HR_INT16, int16_t, 1, -2), TENSOR(HR_INT64, int64_t, 1, -2));
    assert_stored_as(TENSOR(HR_UINT32, uint32_t, 1, ~0U), TENSOR(HR_INT64, int64_t, 1, ~0U));
    assert_stored_as(TENSOR(HR_FLOAT64, double, .1, INFINITY),
                     TENSOR(HR_FLOAT32, float, .1F, INFINITY));
    assert_stored_as(TENSOR(HR_FLOAT16, uint16_t, 0xbe00, 1, 0x7c00),
                     TENSOR(HR_FLOAT32, float, -1.5F, 0x1p-24F, INFINITY));
}
END_TEST

START_TEST(lists_and_kindless_features_come_back_in_name_order)
{
    struct hr_tensor steps[] = {TENSOR(HR_BYTES, struct hr_bytes, TEXT(""), TEXT("xy")),
                                {HR_BYTES, 1, &(int64_t){0}, NULL}};
    struct hr_feature given[] = {
        {TEXT("b"), true, 2, steps}, {TEXT("b"), false, 0, NULL}, {TEXT("a"), true, 0, NULL}};
    assert_ok(encode(given, 3));
    struct hr_feature *features = decode(encoded.record, 3);
    ck_assert(*features[0].name.data == 'a' && features[0].is_list && !features[0].count);
    ck_assert(*features[1].name.data == 'b' && !features[1].is_list && !features[1].count);
    ck_assert(features[2].count == 2 && *features[2].values[1].shape == 0);
    const struct hr_bytes *strings = features[2].values[0].data;
    ck_assert(strings[0].size == 0 && strings[1].size == 2 && strings[1].data[1] == 'y');
    hr_features_free(features);
}
END_TEST

START_TEST(the_last_of_a_repeated_key_counts)
{
    uint8_t record[200 * 20];
    uint8_t *end = record;
    for (int64_t i = 0; i < 200; i++) {
        assert_ok(
            encode(&(struct hr_feature){TEXT("a"), false, 1, &TENSOR(HR_INT64, int64_t, i)}, 1));
        end = mempcpy(end, encoded.record.data, encoded.record.size);
    }
    struct hr_feature *feature = decode((struct hr_bytes){record, (size_t)(end - record)}, 1);
    ck_assert_int_eq(*(int64_t *)feature->values->data, 199);
    hr_features_free(feature);
}
END_TEST

START_TEST(what_would_be_lost_is_refused)
{
    struct hr_tensor tensors[] = {TENSOR(HR_INT8, int8_t, 1), TENSOR(HR_FLOAT32, float, 1),
                                  TENSOR(HR_UINT64, uint64_t, UINT64_MAX),
                                  TENSOR(HR_FLOAT64, double, 1e300)};
    struct hr_feature features[] = {
        {TEXT("a"), false, 1, tensors},     {TEXT("a"), false, 1, tensors},
        {TEXT("b"), false, 2, tensors},     {TEXT("c"), true, 2, tensors},
        {TEXT("d"), false, 1, tensors + 2}, {TEXT("e"), false, 1, tensors + 3}};
    assert_fails(encode(features, 2), HR_INVALID, "\"a\" is given twice");
    assert_fails(encode(features + 2, 1), HR_INVALID, "not a list");
    assert_fails(encode(features + 3, 1), HR_INVALID, "different kinds");
    assert_fails(encode(features + 4, 1), HR_INVALID, "does not fit int64");
    assert_fails(encode(features + 5, 1), HR_INVALID, "does not fit float32");
}
END_TEST

START_TEST(other_messages_are_no_examples)
{
    struct hr_feature *features;
    size_t count;
    assert_fails(hr_example_decode("\x10\5", 2, &features, &count, &error), HR_MISMATCH, "neither");
    assert_fails(hr_example_decode("\x0a\5", 2, &features, &count, &error), HR_MISMATCH, "neither");
    hr_features_free(decode(TEXT(""), 0));
    assert_ok(encode(NULL, 0));
    hr_features_free(decode(encoded.record, 0));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_bytes_are_those_of_protobuf);
    tcase_add_test(tests, numbers_keep_their_values);
    tcase_add_test(tests, lists_and_kindless_features_come_back_in_name_order);
    tcase_add_test(tests, the_last_of_a_repeated_key_counts);
    tcase_add_test(tests, what_would_be_lost_is_refused);
    tcase_add_test(tests, other_messages_are_no_examples);
}
