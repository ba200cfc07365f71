#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "ops/tensor/pad.h"
#include "tests/support/suite.h"

enum { RANK_MAX = 7, DIMENSION_MAX = 3, SLOT_ITEMS_MAX = 2187, ITEM_BYTES_MAX = 16 };
enum { UNTOUCHED = 0xee, LONG_FILL_ITEMS = 70000 };

static const size_t item_sizes[] = {1, 2, 4, 8, ITEM_BYTES_MAX};
static const uint8_t zeros[ITEM_BYTES_MAX];
static const char *const pad_values[] = {NULL, "################", "0123456789abcdef"};

static void expect_item(const uint8_t *item, const void *expected, size_t item_size)
{
    if (memcmp(item, expected ? expected : zeros, item_size) != 0)
        ck_abort_msg("a wrong item of %zu bytes", item_size);
}

static void check_fill(size_t start, size_t count, const void *value, size_t item_size)
{
    static _Alignas(HR_CACHE_LINE) uint8_t out[HR_CACHE_LINE + LONG_FILL_ITEMS * ITEM_BYTES_MAX];
    size_t end = start + count * item_size;
    memset(out, UNTOUCHED, end + 1);
    hr_pad_fill(out + start, count, value, item_size);
    for (size_t at = start; at < end; at += item_size)
        expect_item(out + at, value, item_size);
    if (out[start - 1] != UNTOUCHED || out[end] != UNTOUCHED)
        ck_abort_msg("%zu items of %zu bytes were overrun", count, item_size);
}

/* The kernel is chosen at the first fill, and each run of a test has a process of its own. */
START_TEST(fill_sets_its_items_and_no_more)
{
    size_t item_size = item_sizes[_i / 2];
    if (_i % 2)
        setenv("HEADRACE_CPU", "portable", true);
    for (size_t value = 0; value < HR_COUNT_OF(pad_values); value++) {
        for (size_t start = 1; start < HR_CACHE_LINE; start++) {
            for (size_t count = 0; count < 200; count++)
                check_fill(start, count, pad_values[value], item_size);
        }
        check_fill(1, LONG_FILL_ITEMS, pad_values[value], item_size);
    }
}
END_TEST

static bool is_padding(const struct hr_padded_row *padded, const int64_t *shape, int64_t item)
{
    for (uint32_t axis = padded->rank; axis-- > 0; item /= padded->shape[axis]) {
        int64_t index = item % padded->shape[axis];
        if ((padded->left ? padded->shape[axis] - 1 - index : index) >= shape[axis])
            return true;
    }
    return false;
}

START_TEST(a_slot_holds_the_items_in_order_and_padding_elsewhere)
{
    static uint8_t items[SLOT_ITEMS_MAX * ITEM_BYTES_MAX];
    static uint8_t out[sizeof items + 1];
    struct hr_random random = {(uint64_t)_i};
    for (size_t i = 0; i < sizeof items; i++)
        items[i] = (uint8_t)hr_random_bits(&random);

    for (unsigned round = 0; round < 2000; round++) {
        int64_t padded_shape[RANK_MAX];
        int64_t shape[RANK_MAX];
        struct hr_padded_row padded = {item_sizes[_i], round % (RANK_MAX + 1), padded_shape,
                                       pad_values[round % HR_COUNT_OF(pad_values)],
                                       hr_random_bits(&random) & 1};
        int64_t padded_items = 1;
        for (uint32_t axis = 0; axis < padded.rank; axis++) {
            padded_shape[axis] = 1 + (int64_t)hr_random_below(&random, DIMENSION_MAX);
            shape[axis] = padded_shape[axis] - (hr_random_below(&random, 3) == 0);
            padded_items *= padded_shape[axis];
        }
        memset(out, UNTOUCHED, sizeof out);
        hr_pad_copy(out, &padded, items, shape);

        size_t copied = 0;
        for (int64_t i = 0; i < padded_items; i++) {
            const void *expected =
                is_padding(&padded, shape, i) ? padded.value : items + copied++ * padded.item_size;
            expect_item(out + i * padded.item_size, expected, padded.item_size);
        }
        ck_assert_uint_eq(out[padded_items * padded.item_size], UNTOUCHED);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, fill_sets_its_items_and_no_more, 0, 2 * HR_COUNT_OF(item_sizes));
    tcase_add_loop_test(tests, a_slot_holds_the_items_in_order_and_padding_elsewhere, 0,
                        HR_COUNT_OF(item_sizes));
}
