/* From the tree in a Parquet footer to its leaves: their names, types and levels. */
#ifndef HR_IO_PARQUET_SCHEMA_H
#define HR_IO_PARQUET_SCHEMA_H

#include "io/parquet/parquet.h"
#include "io/parquet/thrift.h"

struct hr_parquet_leaves {
    struct hr_buffer *buffer; /* Of struct hr_parquet_leaf. The caller releases it. */
    uint32_t count;
};

/* Read a list of so many elements, and add each leaf to the draft and to leaves. */
enum hr_poll hr_parquet_read_schema(const struct hr_table_call *call, struct hr_thrift *thrift,
                                    uint32_t element_count, struct hr_outline_draft *draft,
                                    struct hr_parquet_leaves *leaves);

#endif
