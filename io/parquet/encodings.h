/* The rarer encodings of values. A page in one of them is rewritten as PLAIN, and read as that. */
#ifndef HR_IO_PARQUET_ENCODINGS_H
#define HR_IO_PARQUET_ENCODINGS_H

#include "io/parquet/parquet.h"

struct hr_encoded_values {
    const struct hr_parquet_leaf *leaf;
    int64_t encoding; /* Not a dictionary's. */
    uint32_t count;
    struct hr_bytes bytes;
};

/* Point values->bytes at them as PLAIN has them, but with a byte for a bool. It may use *buffer. */
enum hr_poll hr_parquet_make_plain(const struct hr_table_call *call,
                                   struct hr_encoded_values *values, struct hr_buffer **buffer);

#endif
