#include "io/table/partition.h"

#include <ctype.h>
#include <stdlib.h>

/* What Hive, Spark and pyarrow write for a null. */
#define NULL_VALUE "__HIVE_DEFAULT_PARTITION__"

/* Writers escape what a name cannot hold as %XX. */
static struct hr_bytes unescape(const char *text, const char *end, uint8_t **out)
{
    uint8_t *start = *out;
    for (; text < end; text++) {
        bool is_escape = *text == '%' && end - text > 2 && isxdigit((uint8_t)text[1]) &&
                         isxdigit((uint8_t)text[2]);
        *(*out)++ =
            is_escape ? (uint8_t)strtoul((char[]){text[1], text[2], 0}, NULL, 16) : (uint8_t)*text;
        text += is_escape ? 2 : 0;
    }
    return (struct hr_bytes){start, (size_t)(*out - start)};
}

/* The innermost folder comes first, and so hides an outer one with the same key. */
void hr_partition_of(const char *path, struct hr_partition *partition)
{
    partition->count = 0;
    uint8_t *out = partition->text;
    const char *end = memrchr(path, '/', strnlen(path, sizeof partition->text));
    while (end && partition->count < HR_PARTITION_KEYS_MAX) {
        const char *slash = memrchr(path, '/', (size_t)(end - path));
        const char *start = slash ? slash + 1 : path;
        const char *equals = memchr(start, '=', (size_t)(end - start));
        if (equals && equals > start) {
            uint32_t key = partition->count++;
            partition->columns[key] =
                (struct hr_table_column){.name = unescape(start, equals, &out),
                                         .type = HR_BYTES,
                                         .declared = HR_BYTES,
                                         .is_field = true,
                                         .is_text = true,
                                         .is_untyped = true};
            struct hr_bytes value = partition->values[key] = unescape(equals + 1, end, &out);
            partition->is_null[key] =
                value.size == strlen(NULL_VALUE) && memcmp(value.data, NULL_VALUE, value.size) == 0;
        }
        end = slash;
    }
}

struct hr_vector hr_partition_vector(const struct hr_partition *partition, uint32_t key)
{
    return (struct hr_vector){.count = UINT64_MAX,
                              .items = &partition->values[key],
                              .is_null = &partition->is_null[key],
                              .repeats = true};
}
