/* From Arrow's tree of fields to the outline's columns. */
#ifndef HR_IO_ARROW_SCHEMA_H
#define HR_IO_ARROW_SCHEMA_H

#include "io/arrow/detail.h"
#include "io/arrow/flatbuffer.h"
#include "io/table/outline.h"

/* What a batch has of each. Buffers that views point into are not counted. */
struct hr_arrow_counts {
    uint32_t nodes;
    uint32_t buffers;
    uint32_t views;
};

/* What a record batch is checked and measured by. It starts zeroed. */
struct hr_arrow_schema {
    struct hr_arrow_counts counts;
    struct hr_buffer *leaves; /* Each readable column's last struct hr_arrow_array in a batch. */
    uint32_t leaf_count;
};

/* Add the columns of a Schema table to the draft. The caller releases leaves in any case. */
enum hr_poll hr_arrow_schema_read(const struct hr_table_call *call, struct hr_fb_table table,
                                  int64_t version, struct hr_outline_draft *draft,
                                  struct hr_arrow_schema *schema);

#endif
