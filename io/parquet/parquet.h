/*
 * What the parts of the Parquet reader share. The numbers are those of parquet.thrift.
 *
 * A file is row groups and then a footer. A group has a chunk for each leaf of the schema, and a
 * chunk is pages: maybe a dictionary, and then data. A data page has, for each entry, a repetition
 * level (the list in which it goes on; 0 starts a row) and a definition level (how much of the way
 * to the leaf is not null), and then the values of the entries that have one.
 */
#ifndef HR_IO_PARQUET_PARQUET_H
#define HR_IO_PARQUET_PARQUET_H

#include "io/table/table_format.h"

#define HR_PARQUET_FOOTER_BYTES_MAX (512 * HR_MIB)
#define HR_PARQUET_PAGE_BYTES_MAX (1024 * HR_MIB) /* Stored, decompressed or decoded. */
#define HR_PARQUET_PAGE_ENTRIES_MAX (1 << 28)     /* And of one row. */

enum hr_parquet_type {
    HR_PARQUET_BOOLEAN,
    HR_PARQUET_INT32,
    HR_PARQUET_INT64,
    HR_PARQUET_INT96,
    HR_PARQUET_FLOAT,
    HR_PARQUET_DOUBLE,
    HR_PARQUET_BYTE_ARRAY,
    HR_PARQUET_FIXED_BYTE_ARRAY
};

enum hr_parquet_encoding {
    HR_PARQUET_PLAIN = 0,
    HR_PARQUET_PLAIN_DICTIONARY = 2,
    HR_PARQUET_RLE = 3,
    HR_PARQUET_BIT_PACKED = 4,
    HR_PARQUET_DELTA_BINARY_PACKED = 5,
    HR_PARQUET_DELTA_LENGTH_BYTE_ARRAY = 6,
    HR_PARQUET_DELTA_BYTE_ARRAY = 7,
    HR_PARQUET_RLE_DICTIONARY = 8,
    HR_PARQUET_BYTE_STREAM_SPLIT = 9
};

/* What the outline keeps of a column. */
struct hr_parquet_leaf {
    uint32_t width; /* Of a stored value, with a bool as a byte; 0 if that varies. */
    int32_t scale;  /* Of a decimal. */
    uint8_t stored_type;
    uint8_t item_type; /* The enum hr_type that values become. */
    uint8_t is_decimal;
    uint8_t depth;          /* The highest repetition level. */
    uint32_t defined_level; /* The definition level of an entry that has a value. */

    /* For each list, outermost first: the definition level from which it has an element. */
    uint8_t element_levels[HR_NESTED_DEPTH_MAX];
};

/* What the outline keeps of a group is one of these for each column. */
struct hr_parquet_chunk {
    uint64_t offset;
    uint64_t size;
    int32_t codec;
    enum { HR_CHUNK_SOUND, HR_CHUNK_ENCRYPTED, HR_CHUNK_ELSEWHERE, HR_CHUNK_UNDESCRIBED } trouble;
};

/* The table format's outline(). */
enum hr_poll hr_parquet_outline(const struct hr_table_call *call, struct hr_outline_draft *draft);

#endif
