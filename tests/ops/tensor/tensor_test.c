/* What the conformance cases do not reach: ownership, messages and bad arguments. */
#include "base/numbers.h"
#include "ops/tensor/squeeze.h"
#include "ops/tensor/tensor_batch.h"
#include "tests/support/suite.h"

#define LIST(...) ((int64_t[]){__VA_ARGS__})
#define HUGE_DIMENSION ((int64_t)1 << 40)

static int64_t numbers[] = {1, 2, 3, 4, 5, 6};
static struct hr_tensor *made;

static struct hr_tensor vector(size_t length)
{
    static const int64_t lengths[] = {0, 1, 2, 3};
    return (struct hr_tensor){HR_INT64, 1, &lengths[length], numbers};
}

static void expect_shape(const struct hr_tensor *tensor, const char *shape)
{
    struct hr_shape_text actual = hr_format_shape(tensor->shape, tensor->rank);
    ck_assert_str_eq(actual.text, shape);
}

static void expect_string(const struct hr_tensor *tensor, size_t index, const char *text)
{
    const struct hr_bytes *string = (const struct hr_bytes *)tensor->data + index;
    ck_assert_uint_eq(string->size, strlen(text));
    ck_assert_mem_eq(string->data, text, string->size);
}

START_TEST(results_own_their_strings)
{
    uint8_t text[] = "abcde?";
    struct hr_bytes strings[] = {{text, 2}, {NULL, 0}, {text + 2, 3}, {text + 5, 1}};
    struct hr_tensor elements[] = {{HR_BYTES, 1, LIST(3), strings},
                                   {HR_BYTES, 1, LIST(1), strings}};
    struct hr_padding padding = {HR_BYTES, 1, NULL,
                                 &(struct hr_tensor){HR_BYTES, 0, NULL, strings + 3}};
    struct hr_tensor *batch;
    assert_ok(hr_tensor_padded_batch(elements, 2, &padding, &batch, &error));
    memset(text, 0, sizeof text);
    assert_ok(hr_tensor_copy(batch, &made, &error));
    hr_tensor_free(batch);

    expect_shape(made, "[2,3]");
    ck_assert_uint_eq((uintptr_t)made->data % 64, 0);
    static const char *const expected[] = {"ab", "", "cde", "ab", "?", "?"};
    for (size_t i = 0; i < HR_COUNT_OF(expected); i++)
        expect_string(made, i, expected[i]);
    hr_tensor_free(made);
}
END_TEST

START_TEST(unusable_tensors_are_refused_by_every_function)
{
    struct {
        struct hr_tensor tensor;
        const char *message;
    } cases[] = {
        {{(enum hr_type)99, 0, NULL, numbers}, "not an hr_type"},
        {{HR_INT64, 1, NULL, numbers}, "NULL shape"},
        {{HR_INT64, 2, LIST(0, -1), numbers}, "negative dimension"},
        {{HR_INT64, 2, LIST(HUGE_DIMENSION, HUGE_DIMENSION), numbers}, "overflows"},
        {{HR_INT64, 1, LIST((int64_t)1 << 61), numbers}, "overflows"},
        {{HR_INT64, 0, NULL, NULL}, "NULL data"},
        {{HR_BYTES, 0, NULL, &(struct hr_bytes){NULL, 1}}, "has a string"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        struct hr_tensor *tensor = &cases[i].tensor;
        const char *message = cases[i].message;
        struct hr_padding plain = {.type = HR_INT64};
        struct hr_padding with_value = {.type = HR_INT64, .value = tensor};
        assert_fails(hr_tensor_copy(tensor, &made, &error), HR_INVALID, message);
        assert_fails(hr_tensor_batch(tensor, 1, &made, &error), HR_INVALID, message);
        assert_fails(hr_tensor_padded_batch(tensor, 1, &plain, &made, &error), HR_INVALID, message);
        assert_fails(hr_tensor_padded_batch(NULL, 0, &with_value, &made, &error), HR_INVALID,
                     message);
        assert_fails(hr_tensor_squeeze(tensor, NULL, 0, numbers, tensor, &error), HR_INVALID,
                     message);
    }
}
END_TEST

START_TEST(null_and_senseless_arguments_are_named)
{
    struct hr_tensor one = vector(1);
    struct hr_batching batching = {.component_count = 1, .batch_size = 1};
    size_t position = 2;
    made = &one;
    assert_fails(hr_tensor_copy(NULL, &made, &error), HR_INVALID, "tensor is NULL");
    ck_assert_ptr_null(made);
    assert_fails(hr_tensor_copy(&one, NULL, &error), HR_INVALID, "copy is NULL");
    assert_fails(hr_tensor_batch(NULL, 1, &made, &error), HR_INVALID, "elements is NULL");
    assert_fails(hr_tensor_batch(&one, 1, NULL, &error), HR_INVALID, "batch is NULL");
    assert_fails(hr_tensor_batch(&one, 0, &made, &error), HR_INVALID, "no elements");
    assert_fails(hr_tensor_batch(&one, SIZE_MAX, &made, &error), HR_INVALID, "overflows");
    assert_fails(hr_tensor_padded_batch(&one, 1, NULL, &made, &error), HR_INVALID, "padding is");
    assert_fails(hr_tensor_squeeze(&one, NULL, 1, numbers, &one, &error), HR_INVALID, "axes is");
    assert_fails(hr_tensor_squeeze(&one, NULL, 0, NULL, &one, &error), HR_INVALID, "shape is");
    assert_fails(hr_tensor_squeeze(&one, NULL, 0, numbers, NULL, &error), HR_INVALID, "view is");
    assert_fails(hr_tensor_next_batch(NULL, &one, 1, &position, &made, &error), HR_INVALID,
                 "batching is NULL");
    assert_fails(hr_tensor_next_batch(&batching, &one, 1, NULL, &made, &error), HR_INVALID,
                 "position is NULL");
    assert_fails(hr_tensor_next_batch(&batching, &one, 1, &position, &made, &error), HR_INVALID,
                 "position is 2");
    batching.component_count = 0;
    assert_fails(hr_tensor_next_batch(&batching, &one, 1, &position, &made, &error), HR_INVALID,
                 "0 components");
    ck_assert_int_eq(hr_tensor_batch(NULL, 1, &made, NULL), HR_INVALID);
    hr_tensor_free(NULL);
}
END_TEST

START_TEST(wrong_paddings_say_what_is_wrong)
{
    struct hr_tensor elements[] = {vector(1), vector(3)};
    struct {
        struct hr_padding padding;
        enum hr_status status;
        const char *message;
    } cases[] = {
        {{HR_INT64, 1, LIST(2), NULL}, HR_MISMATCH, "element 1 has shape [3], which does not fit"},
        {{HR_INT64, 1, LIST(-2), NULL}, HR_INVALID, "[-2] has a dimension below -1"},
        {{HR_INT64, 1, LIST(INT64_MAX), NULL}, HR_LIMIT, "overflows"},
        {{HR_INT64, 2, NULL, NULL}, HR_INVALID, "is int64[1], but must be int64 of rank 2"},
        {{HR_INT64, UINT32_MAX, NULL, NULL}, HR_INVALID, "rank"},
        {{HR_INT32, 1, NULL, NULL}, HR_INVALID, "must be int32"},
        {{(enum hr_type)99, 1, NULL, NULL}, HR_INVALID, "not an hr_type"},
        {{HR_INT64, 1, NULL, elements}, HR_INVALID, "must be a scalar of int64"},
        {{HR_INT64, 1, NULL, &(struct hr_tensor){HR_BOOL, 0, NULL, numbers}}, HR_INVALID, "bool[]"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        assert_fails(hr_tensor_padded_batch(elements, 2, &cases[i].padding, &made, &error),
                     cases[i].status, cases[i].message);
    }
}
END_TEST

START_TEST(empty_tensors_keep_their_shapes)
{
    struct hr_padding padding = {HR_FLOAT32, 2, LIST(-1, 2), NULL};
    assert_ok(hr_tensor_padded_batch(NULL, 0, &padding, &made, &error));
    expect_shape(made, "[0,0,2]");
    hr_tensor_free(made);

    struct hr_tensor empty = {HR_BYTES, 3, LIST(HUGE_DIMENSION, HUGE_DIMENSION, 0), NULL};
    assert_ok(hr_tensor_batch(&empty, 1, &made, &error));
    expect_shape(made, "[1,1099511627776,1099511627776,0]");
    hr_tensor_free(made);
}
END_TEST

START_TEST(any_rank_is_padded_and_squeezed)
{
    enum { RANK = 100000 };
    static int64_t short_shape[RANK];
    static int64_t long_shape[RANK + 1];
    for (size_t axis = 0; axis < RANK; axis++)
        short_shape[axis] = long_shape[axis] = 1;
    short_shape[0] = long_shape[RANK - 1] = 2;
    struct hr_tensor elements[] = {{HR_INT64, RANK, short_shape, numbers},
                                   {HR_INT64, RANK, long_shape, numbers + 2}};
    assert_fails(hr_tensor_batch(elements, 2, &made, &error), HR_INVALID, "1,1,...]");

    struct hr_padding padding = {.type = HR_INT64, .rank = RANK};
    struct hr_tensor view;
    assert_ok(hr_tensor_padded_batch(elements, 2, &padding, &made, &error));
    assert_ok(hr_tensor_squeeze(made, NULL, 0, long_shape, &view, &error));
    expect_shape(&view, "[2,2,2]");
    ck_assert_mem_eq(view.data, LIST(1, 0, 2, 0, 3, 4, 0, 0), 8 * sizeof(int64_t));
    hr_tensor_free(made);
}
END_TEST

START_TEST(batches_go_on_after_one_that_fails)
{
    struct hr_tensor elements[] = {vector(1), vector(1), vector(1),
                                   vector(2), vector(3), vector(0)};
    struct hr_batching batching = {.component_count = 2, .batch_size = 2};
    struct hr_tensor *batch[2];
    size_t position = 0;
    assert_fails(hr_tensor_next_batch(&batching, elements, 3, &position, batch, &error), HR_INVALID,
                 "element 1 has shape [2], but element 0 of the same batch has [1]");
    assert_says("in component 1");
    ck_assert(!batch[0] && !batch[1]);

    assert_ok(hr_tensor_next_batch(&batching, elements, 3, &position, batch, &error));
    expect_shape(batch[0], "[1,3]");
    expect_shape(batch[1], "[1,0]");
    hr_tensor_free(batch[0]);
    hr_tensor_free(batch[1]);
    ck_assert_int_eq(hr_tensor_next_batch(&batching, elements, 3, &position, batch, NULL), HR_END);
}
END_TEST

START_TEST(an_unknown_dimension_is_squeezed_only_if_listed)
{
    int64_t shape[] = {-1, 1, 3};
    struct hr_tensor out = {.shape = shape};
    assert_fails(hr_squeeze_shape(shape, 3, LIST(1, 2), 2, shape, &out.rank, &error), HR_INVALID,
                 "axis 2: its size is 3");
    assert_fails(hr_squeeze_shape(shape, 3, LIST(INT64_MIN), 1, shape, &out.rank, &error),
                 HR_INVALID, "the axes are -3 to 2");
    assert_ok(hr_squeeze_shape(shape, 3, NULL, 0, shape, &out.rank, &error));
    expect_shape(&out, "[-1,3]");
    assert_ok(hr_squeeze_shape(shape, 2, LIST(0, -2), 2, shape, &out.rank, &error));
    expect_shape(&out, "[3]");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, results_own_their_strings);
    tcase_add_test(tests, unusable_tensors_are_refused_by_every_function);
    tcase_add_test(tests, null_and_senseless_arguments_are_named);
    tcase_add_test(tests, wrong_paddings_say_what_is_wrong);
    tcase_add_test(tests, empty_tensors_keep_their_shapes);
    tcase_add_test(tests, any_rank_is_padded_and_squeezed);
    tcase_add_test(tests, batches_go_on_after_one_that_fails);
    tcase_add_test(tests, an_unknown_dimension_is_squeezed_only_if_listed);
}
