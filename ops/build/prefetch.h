/* Shuffled records lie far apart, where the processor cannot foresee them, and may be in no cache.
 */
#ifndef HR_OPS_BUILD_PREFETCH_H
#define HR_OPS_BUILD_PREFETCH_H

#include "ops/build/build.h"

/* Taking that many rows lasts longer than a fetch from memory. */
enum { PREFETCH_ROWS = 4 };

/* Further into a record, the processor follows by itself. */
enum { PREFETCH_BYTES_MAX = 1024 };

static HR_ALWAYS_INLINE void prefetch(const uint8_t *data, uint64_t size)
{
    /* Not into the L1 cache: that can have few misses in flight, and the stores need them. */
    enum { INTO_L2 = 2 };
    /* Coarse steps make the loop's end easier to predict. */
    enum { STEP_BYTES = 4 * HR_CACHE_LINE };
    if (!data)
        return;
    /* The bytes may end in one more cache line than their size alone would reach. */
    size = hr_min(size + (uintptr_t)data % HR_CACHE_LINE, PREFETCH_BYTES_MAX);
    for (uint64_t done = 0; done < size; done += STEP_BYTES) {
#pragma GCC unroll 4
        for (uint64_t line = 0; line < STEP_BYTES; line += HR_CACHE_LINE)
            __builtin_prefetch(data + done + line, 0, INTO_L2);
    }
}

/* A record is most likely of the same kind as the one that is open. */
static HR_ALWAYS_INLINE void prefetch_record(const struct build *build, size_t row)
{
    struct hr_record record = build->records[row];
    prefetch(record.data, record.size);
    if (record.size > PREFETCH_BYTES_MAX && build->builder->finder.source->prefetches_end)
        prefetch(record.data + record.size - PREFETCH_BYTES_MAX, PREFETCH_BYTES_MAX);
}

#endif
