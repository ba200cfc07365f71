/* The values of a page, as the items of a vector. */
#ifndef HR_IO_PARQUET_VALUES_H
#define HR_IO_PARQUET_VALUES_H

#include "io/parquet/parquet.h"
#include "io/parquet/runs.h"

/* Those that are yet to be read. */
struct hr_parquet_values {
    const struct hr_parquet_leaf *leaf;
    struct hr_bytes plain;
    bool are_indexes; /* Then these two stand in for plain. */
    struct hr_runs indexes;
    struct hr_bytes dictionary; /* Of items. */
};

/* Whether PLAIN has the leaf's values just as a vector does. */
static inline bool hr_parquet_stores_items(const struct hr_parquet_leaf *leaf)
{
    return !leaf->is_decimal && leaf->item_type != HR_BYTES &&
           leaf->stored_type != HR_PARQUET_INT96;
}

/* Take the next values where they lie. NULL if they would have to be read. */
const void *hr_parquet_borrow_values(struct hr_parquet_values *values, uint32_t count);

/*
 * Write count items. Those that is_null marks, unless it is NULL, are zeros and use no value.
 * Strings point into the page or the dictionary. HR_POLL_DONE or HR_POLL_DAMAGE.
 */
enum hr_poll hr_parquet_read_values(const struct hr_table_call *call,
                                    struct hr_parquet_values *values, uint32_t count,
                                    const uint8_t *is_null, uint8_t *out);

#endif
