/* Reading one column of one batch, a vector at a time. */
#ifndef HR_IO_ARROW_ROWS_H
#define HR_IO_ARROW_ROWS_H

#include "io/arrow/slice.h"

/* Zeroed, it is closed. */
struct hr_arrow_rows {
    struct hr_arrow_buffers buffers;
    struct hr_buffer *scratch;
    uint64_t count; /* How many rows the vector that is under way has been cut to; or 0. */
};

/*
 * Decode a vector of the first of the rows that are left, once the buffers are loaded. entries is
 * for a column that ends in a dictionary's indexes. With HR_POLL_DAMAGE the first row is bad. A
 * call that does not read ahead gets one row.
 */
enum hr_poll hr_arrow_rows_read(struct hr_arrow_rows *rows, const struct hr_table_call *call,
                                const struct hr_table_column *column,
                                const struct hr_arrow_entries *entries, struct hr_arrow_extent left,
                                struct hr_vector *vector);

void hr_arrow_rows_close(struct hr_arrow_rows *rows);

#endif
