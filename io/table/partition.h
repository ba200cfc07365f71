/* The key=value folders above a shard, which a partitioned dataset has in place of columns. */
#ifndef HR_IO_TABLE_PARTITION_H
#define HR_IO_TABLE_PARTITION_H

#include <limits.h>

#include "io/table/vector.h"

/* The innermost so many count. */
enum { HR_PARTITION_KEYS_MAX = 16 };

struct hr_partition {
    uint32_t count;
    struct hr_table_column columns[HR_PARTITION_KEYS_MAX]; /* They go after the stored ones. */
    struct hr_bytes values[HR_PARTITION_KEYS_MAX];
    uint8_t is_null[HR_PARTITION_KEYS_MAX];
    uint8_t text[PATH_MAX];
};

/* Its members then point into it. */
void hr_partition_of(const char *path, struct hr_partition *partition);

/* A key's value, for every row. */
struct hr_vector hr_partition_vector(const struct hr_partition *partition, uint32_t key);

#endif
