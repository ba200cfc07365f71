/* The view of a record that formats hand to operators. */
#ifndef HR_BASE_RECORD_H
#define HR_BASE_RECORD_H

#include <headrace.h>

/* This many bytes after any record may be loaded and ignored, which spares kernels a tail loop. */
#define HR_RECORD_SLACK_BYTES 64

/*
 * Which field source finds features in a record; ops/fields/finder.c has the table. Each record
 * says so itself, since a batch may mix formats.
 */
enum hr_record_kind {
    HR_RECORD_MESSAGE, /* An Example, if features are asked of it. */
    HR_RECORD_LINE,
    HR_RECORD_SAMPLE,  /* Whole tar members, with their headers, which have been checked. */
    HR_RECORD_ROW,     /* Of a table; see table_row.h. */
    HR_RECORD_DECODED, /* Not bytes, but what the program's decoder made of another record. */

    /* A row as a line of JSON, until where has tested it; see hr_table_row_of_line(). */
    HR_RECORD_ROW_LINE,

    /* What the prepare stages leave in a record's place; see ops/fields/prepared.h. */
    HR_RECORD_PREPARED,
    HR_RECORD_FAULT,
    HR_RECORD_PARTS,
    HR_RECORD_FILTERED, /* It is left out. Its data and size are as they were. */

    /* Last, since the tokens' enum hr_type is added to it, and HR_RECORD_BIG_ENDIAN if need be. */
    HR_RECORD_TOKENS
};

enum { HR_RECORD_KIND_COUNT = HR_RECORD_TOKENS + 1, HR_RECORD_BIG_ENDIAN = 32 };

_Static_assert(HR_RECORD_TOKENS + HR_BYTES < HR_RECORD_BIG_ENDIAN, "the parts of a kind overlap");

/* A record's payload, where it was read. With a data of NULL it stands for no record. */
struct hr_record {
    const uint8_t *data;
    uint64_t size : 56;
    uint64_t kind : 8;
};

_Static_assert(sizeof(struct hr_record) == 16, "windows hold millions of them");

/* For a record whose kind is HR_RECORD_TOKENS or above. */
static inline enum hr_type hr_record_token_type(struct hr_record record)
{
    return (enum hr_type)(record.kind % HR_RECORD_BIG_ENDIAN - HR_RECORD_TOKENS);
}

#endif
