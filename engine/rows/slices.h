/* Rows on their way to a batch, as ranges of windows. */
#ifndef HR_ENGINE_ROWS_SLICES_H
#define HR_ENGINE_ROWS_SLICES_H

#include "engine/rows/window.h"

/* Consecutive rows of a window, which it retains; or, with no window, filler rows. */
struct hr_slice {
    struct hr_window *window;
    uint32_t first;
    uint32_t count;
};

/* Zeroed, it is empty. It keeps its array when cleared, so a steady state allocates nothing. */
struct hr_slices {
    struct hr_slice *items;
    size_t count;
    size_t capacity;
    uint64_t rows;
};

/* Takes over the slice's reference, even when it fails for want of memory. */
HR_MUST_CHECK bool hr_slices_add(struct hr_slices *slices, struct hr_slice slice);

/* Move rows from the front of one list to the end of another, or with no other, drop them. */
HR_MUST_CHECK bool hr_slices_move(struct hr_slices *from, uint64_t rows, struct hr_slices *to);

/* Empty the list, and leave its references to a window that was drawn from it. */
void hr_slices_become_parents(struct hr_slices *slices, struct hr_window *drawn);

/* The rows of one of a window's groups. */
struct hr_slice hr_group_slice(struct hr_window *window, uint32_t number);

/* Where a row that is no filler comes from. */
struct hr_row hr_slices_row(const struct hr_slices *slices, uint64_t row);

void hr_slices_clear(struct hr_slices *slices);
void hr_slices_destroy(struct hr_slices *slices);

#endif
