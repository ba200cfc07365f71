/* Splits rows of CSV, some at a time, into a vector for each column that is read. */
#ifndef HR_IO_CSV_SPLITTER_H
#define HR_IO_CSV_SPLITTER_H

#include "base/memory.h"
#include "io/format/csv/text.h"
#include "io/table/partition.h"

/* Zeroed and given the first two members, it is ready. */
struct hr_csv_splitter {
    struct hr_memory *memory;
    const struct hr_csv_decoder *decoder;

    const struct hr_table_layout *layout;
    struct hr_csv_dialect dialect;
    uint32_t cell_count; /* Of the columns that are read, those that rows hold. They come first. */
    uint32_t row_capacity;

    struct hr_buffer *arrays; /* It holds these four. */
    struct hr_vector *vectors;
    struct hr_bytes *cells; /* Column after column. */
    size_t *starts;
    uint8_t *nulls;

    struct hr_buffer *text; /* For cells that differ from their stored bytes. */
};

/* Turn to a shard. The partition is borrowed. Statuses are those of hr_memory_take(). */
HR_MUST_CHECK enum hr_status hr_csv_splitter_aim(struct hr_csv_splitter *splitter,
                                                 const struct hr_table_layout *layout,
                                                 struct hr_csv_dialect dialect,
                                                 const struct hr_partition *partition,
                                                 enum hr_need need);

/*
 * Fill the vectors, as their rows from 0 on, from the first of *count rows, and lower *count to
 * those: at least one. HR_DAMAGED blames the first, with no location. Other failures are those of
 * hr_memory_take().
 */
HR_MUST_CHECK enum hr_status hr_csv_splitter_split(struct hr_csv_splitter *splitter,
                                                   const struct hr_record *rows, uint32_t *count,
                                                   enum hr_need need, struct hr_error *error);

void hr_csv_splitter_close(struct hr_csv_splitter *splitter);

#endif
