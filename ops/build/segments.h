/*
 * The columns that tell attention where a packed batch's segments are. A segment is what one row
 * has of one record, or a stretch of padding.
 */
#ifndef HR_OPS_BUILD_SEGMENTS_H
#define HR_OPS_BUILD_SEGMENTS_H

#include "ops/build/builder.h"

struct hr_segments {
    uint32_t row_length;
    struct hr_column *columns[HR_PACKING_COLUMN_COUNT]; /* NULL for those that are not made. */
    size_t bound_count;                                 /* Written to cu_seqlens so far. */
    int32_t records;                                    /* In the current row so far. */
    uint32_t padding; /* The length of the row's last segment so far, if that is padding. */
};

/* Call it before the columns get their data: it gives cu_seqlens the most room that it may need. */
struct hr_segments hr_segments_start(const struct hr_schema *schema,
                                     const struct hr_packed_rows *packed, size_t records,
                                     struct hr_column *columns);

/* Add the next count positions, from at on, which are in one row. Padding joins padding. */
void hr_segments_add(struct hr_segments *segments, uint64_t at, uint32_t count, bool is_padding);

static inline void hr_segments_end_row(struct hr_segments *segments)
{
    segments->records = 0;
    segments->padding = 0;
}

/* Complete cu_seqlens and max_seqlen. The rows from first_filler on repeat the first row. */
void hr_segments_finish(struct hr_segments *segments, size_t first_filler, size_t rows);

#endif
