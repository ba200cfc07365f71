/* NumPy's .npy format, versions 1 to 3. */
#ifndef HR_BASE_NPY_H
#define HR_BASE_NPY_H

#include <headrace.h>

enum { HR_NPY_RANK_MAX = 8 };

struct hr_npy {
    enum hr_type type;
    uint32_t rank;
    int64_t shape[HR_NPY_RANK_MAX];
    bool is_big_endian;
    bool is_fortran; /* False where both orders are the same. */
    uint64_t data_offset;
    uint64_t data_bytes;
};

bool hr_npy_has_magic(struct hr_bytes bytes);

/*
 * Read the header at the start of bytes, which need not hold its padding or the data. Returns
 * NULL, or what is wrong, worded to follow "a NumPy array".
 */
const char *hr_npy_read(struct hr_bytes bytes, struct hr_npy *array);

/* Copy an array's items so that they are little-endian and in C order. Neither needs alignment. */
void hr_npy_copy_native(const struct hr_npy *array, const uint8_t *items, uint8_t *out);

#endif
