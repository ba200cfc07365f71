#include "base/random.h"
#include "tests/support/suite.h"

enum { ITEMS = 4, ORDERS = 24, TRIES_EACH = 2000, CODES = 256 };

START_TEST(a_permutation_reaches_every_index_once)
{
    static const uint64_t counts[] = {1, 2, 3, 16, 17, 1000, 4097, 65536};
    static bool reached[65536];
    struct hr_permutation permutation = hr_permutation(counts[_i], 5);
    for (uint64_t index = 0; index < counts[_i]; index++)
        reached[hr_permute(&permutation, index)] = true;
    ck_assert_ptr_null(memchr(reached, 0, counts[_i]));
}
END_TEST

START_TEST(every_order_is_about_equally_likely)
{
    double times[CODES] = {0};
    for (uint64_t key = 0; key < (uint64_t)ORDERS * TRIES_EACH; key++) {
        uint32_t items[ITEMS] = {0, 1, 2, 3};
        hr_shuffle_items(items, ITEMS, hr_derive(1, key));
        struct hr_permutation permutation = hr_permutation(ITEMS, hr_derive(2, key));
        uint64_t code = 0;
        for (uint64_t i = 0; i < ITEMS; i++)
            code = code * ITEMS + (_i ? items[i] : hr_permute(&permutation, i));
        times[code]++;
    }
    size_t orders = 0;
    double chi_squared = 0;
    for (size_t code = 0; code < CODES; code++) {
        orders += times[code] > 0;
        if (times[code] > 0)
            chi_squared += (times[code] - TRIES_EACH) * (times[code] - TRIES_EACH) / TRIES_EACH;
    }
    ck_assert_uint_eq(orders, ORDERS);
    /* With 23 degrees of freedom, chance passes 50 once in a thousand. */
    ck_assert_double_lt(chi_squared, 50);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_permutation_reaches_every_index_once, 0, 8);
    tcase_add_loop_test(tests, every_order_is_about_equally_likely, 0, 2);
}
