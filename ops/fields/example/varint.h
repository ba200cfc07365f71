/* Kernels for a packed run of protobuf varints, each of 1 to 10 bytes. */
#ifndef HR_OPS_FIELDS_EXAMPLE_VARINT_H
#define HR_OPS_FIELDS_EXAMPLE_VARINT_H

#include <stddef.h>
#include <stdint.h>

#include "base/cpu.h"

#define HR_VARINT_BYTES_MAX 10

/* decode() may overwrite this many values after the count() that the run holds. */
#define HR_VARINT_SPILL_VALUES 16

/* Both kernels may load, and ignore, HR_RECORD_SLACK_BYTES after the run. */
struct hr_varint_kernels {
    /* The varints that end in the run. It does not check them. */
    size_t (*count)(const uint8_t *bytes, size_t size);

    /*
     * Returns the count, or SIZE_MAX if a varint is cut or has more than 10 bytes. Either way it
     * writes at most count() + HR_VARINT_SPILL_VALUES values. Bits past the 64th are dropped,
     * as protobuf drops them.
     */
    size_t (*decode)(const uint8_t *bytes, size_t size, int64_t *values);
};

/* level must not be above hr_cpu_level(). The result lives for ever. */
const struct hr_varint_kernels *hr_varint_kernels(enum hr_cpu_level level);

#endif
