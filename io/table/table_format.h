/*
 * A format that stores a table in groups of rows, and each group column by column. It supplies an
 * outline of a shard and a reader of one column. The table reader does all else: it chooses the
 * columns, keeps them in step, makes records of their rows, and reports damage.
 */
#ifndef HR_IO_TABLE_TABLE_FORMAT_H
#define HR_IO_TABLE_TABLE_FORMAT_H

#include "io/table/outline.h"
#include "io/table/vector.h"

/* Rows that a column should decode at once: few enough that all columns' stay in cache. */
enum { HR_VECTOR_ROWS = 512 };

/* What a column's reader is told of a group. All of it lasts until the next group. */
struct hr_column_start {
    const struct hr_shard *shard;
    const struct hr_table_column *column;
    uint32_t number;        /* Among the outline's columns. */
    struct hr_bytes detail; /* What the outline has for the column. Aligned to 8 bytes. */
    struct hr_bytes group;  /* Likewise for the group. */
    uint64_t rows;
};

struct hr_table_format {
    /*
     * List a shard's columns and then its groups, sleeping for reads. HR_POLL_DAMAGE makes the
     * whole shard one bad place if no group has been added, and else what follows those groups.
     */
    enum hr_poll (*outline)(const struct hr_table_call *call, struct hr_outline_draft *draft);

    /* A column's reader has so many bytes, which start zeroed. */
    size_t reader_bytes;

    /* Turn to the first row of a group, of any shard with the same columns. It is not busy. */
    void (*start)(void *reader, const struct hr_column_start *start);

    /*
     * Replace the vector with the next rows of the group, numbered from its start. The row wanted
     * comes after the last vector, and those before it may be left out. With HR_POLL_DAMAGE only
     * the vector's first and count are set, to the rows that are lost; which those are must not
     * depend on wanted. After HR_POLL_MOVED, WAITING or NO_ROOM it is called again. A vector has at
     * least one row, and lasts until the next call.
     */
    enum hr_poll (*fill)(void *reader, const struct hr_table_call *call, uint64_t wanted,
                         struct hr_vector *vector);

    bool (*is_busy)(const void *reader);

    /* Give back all memory. It is not busy. */
    void (*close)(void *reader);
};

#endif
