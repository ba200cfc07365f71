/* Consecutive rows of one column, decoded. */
#ifndef HR_IO_TABLE_VECTOR_H
#define HR_IO_TABLE_VECTOR_H

#include "base/table_row.h"

/* It owns nothing. Its arrays of ends count from 0, and the first row starts there. */
struct hr_vector {
    uint64_t first; /* The number of its first row. */
    uint64_t count;

    /*
     * Of the column's type, with no need to be aligned unless they are strings, which are each a
     * struct hr_bytes. A bool is a byte. Outside lists there is one for each row, even a null one.
     */
    const void *items;
    const uint8_t *is_null; /* NULL, or one for each row. */
    bool repeats;           /* Every row is as the first. Not for lists. */

    /* Of lists. A null row is empty. */
    const uint32_t *row_ends;    /* For each row: the items up to its end; at depth 2, the steps. */
    const uint32_t *step_ends;   /* From depth 2, for each step: the items up to its end. */
    const uint32_t *inner_sizes; /* From depth 3, for each row: as in struct hr_nested. */
    const uint8_t *null_items;   /* NULL, or one for each item. Such an item is zeros. */

    /* For a column that has a levels_slot. */
    const struct hr_table_levels *levels;
    const uint32_t *level_ends; /* For each row. NULL outside lists, where a row has one entry. */
};

#endif
