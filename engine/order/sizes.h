/*
 * How large a shuffle's windows and blocks are. They fix the order, so they follow from the data's
 * totals and the order options alone. A position records them, which leaves these rules free to
 * improve.
 */
#ifndef HR_ENGINE_ORDER_SIZES_H
#define HR_ENGINE_ORDER_SIZES_H

#include <stdbool.h>
#include <stdint.h>

#define HR_WINDOW_RECORDS_MAX ((uint64_t)1 << 30)

/* The window where no totals are known, and the least that is grouped together by default. */
#define HR_USUAL_WINDOW_RECORDS 10000

struct hr_sizes {
    uint64_t window_records;       /* 1 unless windows are shuffled. */
    uint64_t first_window_records; /* Of the run's very first window; 0 if it is as the others. */
    uint64_t window_bytes_max;     /* A window is given in parts of so much; 0 for no such limit. */
    uint64_t block_records;        /* Of equal blocks; else 0. */
    uint64_t block_bytes;          /* The least that each unequal block takes of a file; else 0. */
    uint64_t shifts_rows;          /* 1 if rows of tokens start at other offsets in each epoch. */
};

bool hr_sizes_are_possible(const struct hr_sizes *sizes);

/* What they are chosen from. */
struct hr_size_facts {
    uint64_t buffer_records; /* The user's shuffle_buffer, or 0. */
    uint64_t splits;
    double share; /* The source's, of the rows in a mix; else 1. */
    bool is_grouped;
    bool is_tokenized;  /* And grouped by its ids. */
    bool shares_blocks; /* Its splits will have equal numbers of unequal blocks. */

    uint64_t records;      /* 0 if the order must not depend on an index. */
    uint64_t record_bytes; /* The mean, after decompression. */
    uint64_t stored_bytes;
    bool has_frames;
    bool has_columns; /* A record's own size then depends on which of them are wanted. */
};

struct hr_sizes hr_sizes_for_stream(const struct hr_size_facts *facts);

/* For a stream that interleaves blocks of whole row groups. */
struct hr_sizes hr_sizes_for_row_groups(const struct hr_size_facts *facts);

/* Their block_bytes. Smaller row groups are taken together. */
uint64_t hr_sizes_row_group_bytes(uint64_t stored_bytes);

/* The block_bytes that the data is to be cut by before the next call; 0 if blocks will be equal. */
uint64_t hr_sizes_block_bytes(const struct hr_size_facts *facts);

struct hr_sizes hr_sizes_for_blocks(const struct hr_size_facts *facts, uint64_t block_count);

/* Those of a position that records none: they all follow from its shuffle_buffer. */
struct hr_sizes hr_sizes_of_version_1(const struct hr_size_facts *facts);

#endif
