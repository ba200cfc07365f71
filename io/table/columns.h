/* The readers of the wanted columns of one schema, kept in step through a group of rows. */
#ifndef HR_IO_TABLE_COLUMNS_H
#define HR_IO_TABLE_COLUMNS_H

#include "io/table/catalog.h"
#include "io/table/partition.h"
#include "io/table/table_format.h"

/* Zeroed, it has none. */
struct hr_columns {
    const struct hr_table_format *format;
    const struct hr_table_layout *layout; /* NULL while it has none. */
    struct hr_vector *vectors;            /* In the order of layout->read. */

    /* The rest is its own. */
    uint64_t digest; /* Of the schema and the partition's keys. */
    uint32_t stored_count;
    uint32_t reader_count; /* The first vectors have readers, and the rest are the partition's. */
    struct hr_column_state *states;
    uint8_t *readers;
    struct hr_buffer *schema;
    struct hr_buffer *home; /* Of the three arrays. */
};

/* Have readers for an outline's columns, unless it has them. Results are
 * hr_outline_load_schema()'s. */
enum hr_poll hr_columns_open(struct hr_columns *columns, const struct hr_table_call *call,
                             const struct hr_outline *outline, const struct hr_partition *partition,
                             struct hr_catalog *catalog);

/* Turn to the first row of a group. Both are borrowed until the next. */
void hr_columns_start(struct hr_columns *columns, const struct hr_shard *shard,
                      const struct hr_row_group *group, const struct hr_partition *partition);

/*
 * Work towards every vector having a row of the group, which is not before the last that was asked
 * for. With HR_POLL_DONE, *count is lowered to the rows that all have from there on. HR_POLL_DAMAGE
 * means that a column has lost that row.
 */
enum hr_poll hr_columns_reach(struct hr_columns *columns, const struct hr_table_call *call,
                              uint64_t row, uint64_t *count);

bool hr_columns_busy(const struct hr_columns *columns);

/* It must not be busy. It keeps its format. */
void hr_columns_close(struct hr_columns *columns);

#endif
