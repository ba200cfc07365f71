#include <math.h>

#include "base/numbers.h"
#include "ops/tensor/convert.h"
#include "tests/support/suite.h"

static const struct {
    enum hr_type type;
    __int128 lowest, highest;
} integers[] = {
    {HR_BOOL, 0, 1},
    {HR_INT8, INT8_MIN, INT8_MAX},
    {HR_INT16, INT16_MIN, INT16_MAX},
    {HR_INT32, INT32_MIN, INT32_MAX},
    {HR_INT64, INT64_MIN, INT64_MAX},
    {HR_UINT8, 0, UINT8_MAX},
    {HR_UINT16, 0, UINT16_MAX},
    {HR_UINT32, 0, UINT32_MAX},
    {HR_UINT64, 0, UINT64_MAX},
};

static bool holds(size_t type, __int128 value)
{
    return value >= integers[type].lowest && value <= integers[type].highest;
}

START_TEST(an_integer_fits_exactly_the_types_that_hold_it)
{
    for (size_t to = 0; to < HR_COUNT_OF(integers); to++) {
        __int128 lowest = integers[to].lowest, highest = integers[to].highest;
        __int128 edges[] = {lowest - 1, lowest, -1, 0, highest, highest + 1, integers[_i].highest};
        for (size_t i = 0; i < HR_COUNT_OF(edges); i++) {
            if (!holds(_i, edges[i]))
                continue;
            uint8_t out[8];
            size_t fitted = hr_convert(integers[_i].type, &edges[i], 1, integers[to].type, out);
            ck_assert_uint_eq(fitted, holds(to, edges[i]));
            ck_assert_mem_eq(out, &edges[i], fitted * hr_type_size(integers[to].type));
        }
    }
}
END_TEST

START_TEST(a_long_array_converts_as_its_items_do)
{
    enum { COUNT = 100, ODD = 70 };
    enum hr_type from = integers[_i].type;
    size_t from_size = hr_type_size(from);
    for (size_t to = 0; to < HR_COUNT_OF(integers); to++) {
        size_t size = hr_type_size(integers[to].type);
        __int128 highest = integers[to].highest;
        __int128 edges[] = {integers[_i].lowest, -1, highest, highest + 1, integers[_i].highest};
        for (size_t i = 0; i < HR_COUNT_OF(edges); i++) {
            uint8_t items[COUNT * 8 + 1], out[COUNT * 8 + 1], expected[COUNT * 8];
            for (size_t k = 0; k < COUNT; k++) {
                __int128 value = k == ODD && holds(_i, edges[i]) ? edges[i] : k % 3 == 0;
                memcpy(items + 1 + k * from_size, &value, from_size);
                memcpy(expected + k * size, &value, size);
            }
            size_t fitted = hr_convert(from, items + 1, COUNT, integers[to].type, out + 1);
            ck_assert_uint_eq(fitted, holds(_i, edges[i]) && !holds(to, edges[i]) ? ODD : COUNT);
            ck_assert_mem_eq(out + 1, expected, fitted * size);
        }
    }
}
END_TEST

START_TEST(the_first_misfit_of_a_long_array_is_named)
{
    int16_t items[1000] = {[700] = 128, [900] = 128};
    int8_t out[1000];
    ck_assert_uint_eq(hr_convert(HR_INT16, items, 1000, HR_INT8, out), 700);
}
END_TEST

START_TEST(an_integer_becomes_a_float_only_if_it_stays_exact)
{
    int64_t items[] = {-3, 1 << 24, INT64_MIN, (1 << 24) + 1};
    float out[4];
    ck_assert_uint_eq(hr_convert(HR_INT64, items, 4, HR_FLOAT32, out), 3);
    ck_assert(out[0] == -3 && out[1] == 0x1p24F && out[2] == -0x1p63F);
    ck_assert_uint_eq(hr_convert(HR_INT64, items, 4, HR_FLOAT16, out), 1);
}
END_TEST

static double from_half(uint16_t half)
{
    double value;
    hr_convert(HR_FLOAT16, &half, 1, HR_FLOAT64, &value);
    return value;
}

/* -1 if it does not fit. */
static int to_half(double value)
{
    uint16_t half;
    return hr_convert(HR_FLOAT64, &value, 1, HR_FLOAT16, &half) ? half : -1;
}

START_TEST(halves_round_to_the_nearest_and_ties_to_even)
{
    ck_assert(from_half(1) == 0x1p-24 && from_half(0x3c00) == 1 && from_half(0xfbff) == -65504);
    for (int half = 0; half < 0x7bff; half++) {
        double tie = (from_half(half) + from_half(half + 1)) / 2;
        if (to_half(-from_half(half)) != (half | 0x8000) || to_half(tie) != half + half % 2 ||
            to_half(nextafter(tie, 0)) != half || to_half(nextafter(tie, INFINITY)) != half + 1)
            ck_abort_msg("wrong near %#x", half);
    }
    ck_assert_int_eq(to_half(65519), 0x7bff);
    ck_assert_int_eq(to_half(65520), -1);
    ck_assert_int_eq(to_half(INFINITY), 0x7c00);
    ck_assert(isnan(from_half(to_half(NAN))));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_integer_fits_exactly_the_types_that_hold_it, 0,
                        HR_COUNT_OF(integers));
    tcase_add_loop_test(tests, a_long_array_converts_as_its_items_do, 0, HR_COUNT_OF(integers));
    tcase_add_test(tests, the_first_misfit_of_a_long_array_is_named);
    tcase_add_test(tests, an_integer_becomes_a_float_only_if_it_stays_exact);
    tcase_add_test(tests, halves_round_to_the_nearest_and_ties_to_even);
}
