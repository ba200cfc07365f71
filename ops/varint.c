#include "ops/varint.h"

static size_t count_portable(const uint8_t *bytes, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += bytes[i] < 0x80;
    return count;
}

static size_t decode_portable(const uint8_t *bytes, size_t size, int64_t *values)
{
    size_t count = 0;
    uint64_t value = 0;
    unsigned width = 0;
    for (size_t i = 0; i < size; i++) {
        if (width == HR_VARINT_BYTES_MAX)
            return SIZE_MAX;
        value |= (uint64_t)(bytes[i] & 0x7f) << (7 * width++);
        if (bytes[i] < 0x80) {
            values[count++] = (int64_t)value;
            value = width = 0;
        }
    }
    return width ? SIZE_MAX : count;
}

const struct hr_varint_kernels *hr_varint_kernels(enum hr_cpu_level level)
{
    static const struct hr_varint_kernels portable = {count_portable, decode_portable};
    (void)level;
    return &portable;
}
