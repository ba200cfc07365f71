/*
 * An outline is all that must be known to read a table's shard: its columns, and where its groups
 * of rows lie. It is the shard's index file, so a run parses no footer, however it jumps between
 * shards. Without that file it is made again, in memory.
 */
#ifndef HR_IO_TABLE_OUTLINE_H
#define HR_IO_TABLE_OUTLINE_H

#include "base/table_row.h"
#include "io/index/index.h"
#include "io/table/fetch.h"

#define HR_TABLE_ROWS_MAX ((uint64_t)1 << 40)

/* ---- Making one ---- */

struct hr_outline_draft;

/* These two copy what they are given. They may also give HR_POLL_DAMAGE, for a limit. */
enum hr_poll hr_outline_add_column(struct hr_outline_draft *draft,
                                   const struct hr_table_column *column, struct hr_bytes detail);

struct hr_row_group {
    uint64_t rows;
    uint64_t stored_bytes;  /* Of all its columns. These two fix the order. */
    uint64_t decoded_bytes; /* An estimate of all its values, as rows would hold them. */
    struct hr_bytes detail;
};

/* A group with no rows is left out. */
enum hr_poll hr_outline_add_group(struct hr_outline_draft *draft, const struct hr_row_group *group);

/* ---- Using one ---- */

struct hr_outline_head {
    uint64_t rows;
    uint64_t decoded_bytes;
    uint64_t group_count;
    uint64_t group_bytes_max; /* Decoded. */
    uint64_t total_bytes;     /* Of the outline. */
    uint64_t schema_bytes;
    uint64_t schema_digest;
    uint32_t column_count;
    uint32_t is_damaged; /* One bad place follows its rows. */
    uint64_t digest;     /* Of the members above. */
};

/* Zeroed, it is closed. */
struct hr_outline {
    struct hr_outline_head head;
    struct hr_buffer *image; /* All of it; or NULL, if it is read from the descriptor. */
    int descriptor;
    bool is_open;
};

/* Make it from the shard, sleeping for reads. If head.is_damaged, the call's error says why. */
enum hr_poll hr_outline_make(struct hr_outline *outline, const struct hr_format *format,
                             const struct hr_table_call *call);

/* Make it, and write it as the shard's index file. This is hr_shard_count() for a table. */
HR_MUST_CHECK enum hr_status hr_outline_store(const struct hr_index *index, size_t shard,
                                              struct hr_reader *storage,
                                              struct hr_index_summary *summary,
                                              struct hr_error *error);

/* Open that file. False if it is missing or wrong. */
bool hr_outline_open(struct hr_outline *outline, const struct hr_index *index, size_t shard);

void hr_outline_close(struct hr_outline *outline);

/*
 * Load the schema into *buffer, or the group that holds a row. HR_POLL_DAMAGE means that the index
 * file is wrong, and sets no error.
 */
enum hr_poll hr_outline_load_schema(const struct hr_outline *outline,
                                    const struct hr_table_call *call, struct hr_buffer **buffer);
enum hr_poll hr_outline_load_group(const struct hr_outline *outline,
                                   const struct hr_table_call *call, uint64_t row,
                                   struct hr_buffer **buffer, uint64_t *first_row,
                                   struct hr_row_group *group);

/* Take the next column off a schema that has been loaded. Both results point into it. */
void hr_outline_next_column(const uint8_t **schema, struct hr_table_column *column,
                            struct hr_bytes *detail);

#endif
