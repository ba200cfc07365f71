/* Gathering the entries of pages into the rows of a vector of lists. */
#ifndef HR_IO_PARQUET_LISTS_H
#define HR_IO_PARQUET_LISTS_H

#include "io/parquet/pages.h"

/* Zeroed, it has no rows. */
struct hr_parquet_lists {
    bool keeps_levels; /* Set it before the first entry. */
    uint32_t rows;

    /* The rest is its own. */
    uint32_t steps, items, entries;
    uint8_t last_level;    /* Of definition. */
    bool has_null_items;   /* Until it has, null_items is not kept up. */
    bool has_inner_size;   /* The last row has had an innermost list end, */
    bool is_in_inner_list; /* and one is open, */
    uint32_t inner_start;  /* which starts at this item. */
    uint32_t saved_items;  /* The first so many strings have their bytes in saved. */
    uint64_t saved_bytes;
    struct hr_buffer *row_arrays, *item_array, *null_items, *step_ends, *saved, *levels;
};

/* Forget its rows, but keep its buffers. */
void hr_parquet_lists_empty(struct hr_parquet_lists *lists);

void hr_parquet_lists_close(struct hr_parquet_lists *lists);

/*
 * Add the page's entries from first to end, which are its next. They must leave it with at most
 * HR_VECTOR_ROWS rows. With HR_POLL_NO_ROOM nothing has changed.
 */
enum hr_poll hr_parquet_lists_add(struct hr_parquet_lists *lists, const struct hr_table_call *call,
                                  struct hr_parquet_pages *pages, uint32_t first, uint32_t end);

/* Copy what it has of the page's strings, so that the next page may be loaded. */
enum hr_poll hr_parquet_lists_save(struct hr_parquet_lists *lists, const struct hr_table_call *call,
                                   const struct hr_parquet_leaf *leaf);

/* Its last row is complete. The caller numbers the vector. */
struct hr_vector hr_parquet_lists_finish(struct hr_parquet_lists *lists,
                                         const struct hr_parquet_leaf *leaf);

#endif
