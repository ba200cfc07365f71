/*
 * Parquet's hybrid of repeated and bit-packed runs, which holds levels, a dictionary's indexes and
 * bools. HR_RECORD_SLACK_BYTES after its bytes may be loaded.
 */
#ifndef HR_IO_PARQUET_RUNS_H
#define HR_IO_PARQUET_RUNS_H

#include "base/numbers.h"
#include "io/parquet/thrift.h"

enum { HR_RUNS_WIDTH_MAX = 32 };

struct hr_runs {
    struct hr_thrift rest; /* What follows the current run. */
    unsigned width;        /* In bits. */
    uint64_t left;         /* Of the current run. */
    const uint8_t *packed; /* NULL if the run repeats value. */
    uint64_t bit;
    uint32_t value;
};

static inline struct hr_runs hr_runs_of(struct hr_bytes bytes, unsigned width)
{
    return (struct hr_runs){{bytes.data, .end = bytes.data + bytes.size}, .width = width};
}

/* Make left more than 0. False if there is no further run. */
bool hr_runs_advance(struct hr_runs *runs);

/* The next value of a packed run. It does not lower left. */
static inline uint32_t hr_unpack(const uint8_t *packed, uint64_t bit, uint64_t mask)
{
    return (uint32_t)(hr_load64(packed + bit / 8) >> bit % 8 & mask);
}

/* False if there are fewer values, or one is above the highest. The width is at most 8. */
bool hr_runs_read_bytes(struct hr_runs *runs, uint64_t count, uint8_t highest, uint8_t *out);

/* Give the items that the next values are the indexes of. False as above. */
bool hr_runs_gather(struct hr_runs *runs, uint64_t count, struct hr_bytes dictionary,
                    size_t item_bytes, uint8_t *out);

#endif
