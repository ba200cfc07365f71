/* What an Arrow shard's outline holds for each column and each group, and the limits on a shard. */
#ifndef HR_IO_ARROW_DETAIL_H
#define HR_IO_ARROW_DETAIL_H

#include <stdbool.h>

#include "base/numbers.h"

#define HR_ARROW_METADATA_BYTES_MAX (64 * HR_MIB) /* Of a message, or of a file's footer. */
#define HR_ARROW_BUFFER_BYTES_MAX                                                                  \
    (4096 * HR_MIB)                            /* Of a buffer or dictionary that is held whole. */
#define HR_ARROW_ITEMS_MAX ((uint64_t)1 << 30) /* In the lists of one row. */

enum {
    HR_ARROW_NESTING_MAX = 64,
    HR_ARROW_NAME_BYTES_MAX = 4096,
    HR_ARROW_DICTIONARIES_MAX = 16384,
    HR_ARROW_DELTAS_MAX = 1024 /* That one record batch depends on. */
};

/* How an array is stored. All but the first start with a buffer that has a bit for each slot. */
enum hr_arrow_layout {
    HR_ARROW_NULL,
    HR_ARROW_STRUCT,
    HR_ARROW_FIXED_LIST,   /* width is its length. */
    HR_ARROW_LIST,         /* Offsets of that width. */
    HR_ARROW_LIST_VIEW,    /* Offsets, and sizes. */
    HR_ARROW_BOOL,         /* Bits. */
    HR_ARROW_NUMBER,       /* Values of that width, as the next four have. */
    HR_ARROW_DECIMAL,      /* They are scaled. */
    HR_ARROW_FIXED_BINARY, /* They are strings. */
    HR_ARROW_DICTIONARY,   /* They are indexes. */
    HR_ARROW_VIEW,         /* They point into any number of buffers of bytes, which follow. */
    HR_ARROW_BINARY        /* Offsets, and bytes. */
};

/* An array's buffers, in order. Values are whatever has the layout's width, or a bool's bits. */
enum hr_arrow_role {
    HR_ARROW_VALIDITY,
    HR_ARROW_VALUES,
    HR_ARROW_STRINGS,
    HR_ARROW_SIZES = HR_ARROW_STRINGS,
    HR_ARROW_ROLE_COUNT
};

/*
 * A column's detail is the arrays on the way down to its values. Those after a dictionary are
 * numbered within that dictionary's batches.
 */
struct hr_arrow_array {
    int64_t dictionary_id;
    uint32_t node;
    uint32_t buffer;       /* Its first, not counting those that views point into. */
    uint32_t views_before; /* Arrays of views. */
    uint32_t width;
    int32_t scale;
    uint16_t layout;
    uint16_t is_signed; /* Of an index. */
};

/* A dictionary batch: the start of a dictionary, or a delta that adds to it. */
struct hr_arrow_piece {
    int64_t dictionary_id;
    uint64_t metadata_offset;
    uint32_t metadata_bytes;
    uint32_t entry_bytes; /* An estimate of their mean. */
};

/*
 * A group is a record batch, or some of the rows of a large one. Its detail is this, the pieces of
 * its dictionaries in order, and the batch's metadata.
 */
struct hr_arrow_group {
    uint64_t first_row; /* In the batch. */
    uint64_t body_offset;
    uint32_t metadata_bytes;
    uint32_t piece_count;
};

/* Not counting those that views point into. */
static inline uint32_t hr_arrow_buffer_count(enum hr_arrow_layout layout)
{
    if (layout == HR_ARROW_NULL)
        return 0;
    if (layout == HR_ARROW_STRUCT || layout == HR_ARROW_FIXED_LIST)
        return 1;
    return layout == HR_ARROW_LIST_VIEW || layout == HR_ARROW_BINARY ? 3 : 2;
}

static inline bool hr_arrow_is_list(enum hr_arrow_layout layout)
{
    return layout >= HR_ARROW_FIXED_LIST && layout <= HR_ARROW_LIST_VIEW;
}

#endif
