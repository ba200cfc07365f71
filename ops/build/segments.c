#include "ops/build/segments.h"

#include "base/numbers.h"
#include "ops/tensor/pad.h"

/* NULL if the column is not made. */
static int32_t *items_of(const struct hr_segments *segments, enum hr_packing_column which)
{
    return segments->columns[which] ? segments->columns[which]->values.data : NULL;
}

static void set_bound_count(const struct hr_segments *segments, uint64_t count)
{
    /* The shape lies in the batch's own buffer. */
    *(int64_t *)segments->columns[HR_CU_SEQLENS]->values.shape = (int64_t)count;
}

/* Each record begins a segment and may be followed by padding, and each row begins one more. */
static uint64_t segments_max(uint64_t records, uint64_t rows)
{
    return 2 * records + rows;
}

struct hr_segments hr_segments_start(const struct hr_schema *schema,
                                     const struct hr_packed_rows *packed, size_t records,
                                     struct hr_column *columns)
{
    const struct hr_packing *packing = hr_schema_packing(schema);
    struct hr_segments segments = {.row_length = packing->length};
    size_t end;
    hr_schema_columns(schema, &end);
    end -= hr_schema_has_valid_column(schema);
    for (size_t which = HR_PACKING_COLUMN_COUNT; which-- > 0;)
        segments.columns[which] = packing->names[which] ? &columns[--end] : NULL;
    if (!segments.columns[HR_CU_SEQLENS])
        return segments;
    size_t in_first_row = 0;
    while (in_first_row < records && packed->extracts[in_first_row].at < packing->length)
        in_first_row++;
    uint64_t fillers = packed->rows - packed->filled_rows;
    set_bound_count(&segments, segments_max(records, packed->filled_rows) +
                                   fillers * segments_max(in_first_row, 1) + 1);
    return segments;
}

void hr_segments_add(struct hr_segments *segments, uint64_t at, uint32_t count, bool is_padding)
{
    uint32_t first_position = is_padding ? segments->padding : 0;
    int32_t id = is_padding ? 0 : ++segments->records;
    int32_t *segment_ids = items_of(segments, HR_SEGMENT_IDS);
    int32_t *position_ids = items_of(segments, HR_POSITION_IDS);
    int32_t *bounds = items_of(segments, HR_CU_SEQLENS);
    if (segment_ids)
        hr_pad_fill(segment_ids + at, count, &id, sizeof id);
    if (position_ids)
        hr_count_up((uint32_t *)position_ids + at, first_position, count);
    if (bounds && first_position == 0)
        bounds[segments->bound_count++] = (int32_t)at;
    segments->padding = is_padding ? first_position + count : 0;
}

void hr_segments_finish(struct hr_segments *segments, size_t first_filler, size_t rows)
{
    int32_t *bounds = items_of(segments, HR_CU_SEQLENS);
    if (!bounds)
        return;
    size_t count = segments->bound_count;
    for (size_t row = first_filler; row < rows; row++) {
        for (size_t i = 0; i < segments->bound_count && bounds[i] < (int32_t)segments->row_length;
             i++)
            bounds[count++] = (int32_t)(row * segments->row_length) + bounds[i];
    }
    bounds[count] = (int32_t)(rows * segments->row_length);
    set_bound_count(segments, count + 1);
    int32_t longest = 0;
    for (size_t i = 0; i < count; i++)
        longest = (int32_t)hr_max(longest, bounds[i + 1] - bounds[i]);
    *items_of(segments, HR_MAX_SEQLEN) = longest;
}
