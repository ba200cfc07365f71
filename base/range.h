/* What the plan asks for, and what readers deliver. */
#ifndef HR_BASE_RANGE_H
#define HR_BASE_RANGE_H

#include <stdint.h>

/* A range's count when it reaches the end of a shard whose length is not known. */
#define HR_TO_THE_END UINT64_MAX

/* Consecutive records of one shard. */
struct hr_range {
    uint64_t shard;
    uint64_t first;
    uint64_t count;

    /* Rows of tokens start so many tokens late: at most as many as the shard's rows leave over. */
    uint64_t shift;
};

#endif
