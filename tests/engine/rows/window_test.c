/* A row of a window named its parcel in 20 bits, so with more parcels it named the wrong one. */
#include <stdlib.h>

#include "engine/rows/window.h"
#include "tests/support/suite.h"

START_TEST(a_window_may_have_over_a_million_parcels)
{
    /* A ring of three stands for the long list. 3 does not divide 2^20, so a wrap would show. */
    enum { RING = 3, ROWS = 5 << 18 };
    struct hr_memory *memory;
    assert_ok(hr_memory_create(UINT32_MAX, false, &memory, &error));
    struct hr_parcel *parcels[RING];
    for (size_t i = 0; i < RING; i++) {
        assert_ok(hr_parcel_create(memory, 1, HR_NEED_NOW, &parcels[i]));
        parcels[i]->count = 1;
    }
    for (size_t i = 0; i < RING; i++)
        parcels[i]->next = parcels[(i + 1) % RING];

    struct hr_window *window;
    assert_ok(hr_window_create(parcels[0], 0, ROWS, NULL, HR_NEED_NOW, &window));
    uint32_t row = 0;
    while (row < ROWS && hr_window_row(window, row).parcel == parcels[row % RING] &&
           hr_window_row(window, row).index == 0)
        row++;
    ck_assert_uint_eq(row, ROWS);
    hr_window_release(window);
    for (size_t i = 0; i < RING; i++)
        hr_parcel_release(parcels[i]);
    hr_memory_close(memory);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_window_may_have_over_a_million_parcels);
}
