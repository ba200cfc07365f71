#include <headrace.h>

#include "base/numbers.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [HR_BOOL] = {"bool", 1},
    [HR_INT8] = {"int8", 1},
    [HR_INT16] = {"int16", 2},
    [HR_INT32] = {"int32", 4},
    [HR_INT64] = {"int64", 8},
    [HR_UINT8] = {"uint8", 1},
    [HR_UINT16] = {"uint16", 2},
    [HR_UINT32] = {"uint32", 4},
    [HR_UINT64] = {"uint64", 8},
    [HR_FLOAT16] = {"float16", 2},
    [HR_FLOAT32] = {"float32", 4},
    [HR_FLOAT64] = {"float64", 8},
    [HR_BYTES] = {"bytes", sizeof(struct hr_bytes)},
};

const char *hr_type_name(enum hr_type type)
{
    return (size_t)type < HR_COUNT_OF(types) ? types[type].name : NULL;
}

size_t hr_type_size(enum hr_type type)
{
    return (size_t)type < HR_COUNT_OF(types) ? types[type].size : 0;
}
