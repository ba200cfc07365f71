/*
 * How long one thread's reads took, as histograms with 32 buckets for each power of two.
 *
 * The kernel does not say when a read ended. A thread that was busy learns of the end late, and
 * knows only that it came after the thread last looked. So each read is counted twice: by the time
 * until it was seen to end, and by the least that it can have taken. Any percentile of the
 * storage's own latency lies between those of the two histograms.
 */
#ifndef HR_IO_READ_LATENCY_H
#define HR_IO_READ_LATENCY_H

#include "base/counter.h"
#include "base/numbers.h"

enum {
    HR_LATENCY_OCTAVE_BITS = 5,
    HR_LATENCY_BITS = 40, /* About 18 minutes. Longer reads share the last bucket. */
    HR_LATENCY_BUCKETS = (HR_LATENCY_BITS - HR_LATENCY_OCTAVE_BITS + 1) << HR_LATENCY_OCTAVE_BITS
};

struct hr_read_time {
    uint64_t seen_ns; /* From starting the read until its end was seen. */
    uint64_t away_ns; /* The last part of that time, in which the thread was not looking. */
};

/* Zeroed, it is ready for use. One thread adds to it, and any may read it. */
struct hr_latency {
    hr_counter seen[HR_LATENCY_BUCKETS];
    hr_counter least[HR_LATENCY_BUCKETS];
};

static inline size_t hr_latency_bucket_of(uint64_t ns)
{
    ns = hr_min(ns, (UINT64_C(1) << HR_LATENCY_BITS) - 1);
    /* Times below the first full octave have a bucket each. */
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(ns | 1U << HR_LATENCY_OCTAVE_BITS);
    unsigned shift = top_bit - HR_LATENCY_OCTAVE_BITS;
    return ((size_t)shift << HR_LATENCY_OCTAVE_BITS) + (ns >> shift);
}

/* The middle of the times that a bucket counts. */
static inline uint64_t hr_latency_middle_ns(size_t bucket)
{
    size_t shift = hr_max(bucket >> HR_LATENCY_OCTAVE_BITS, 1) - 1;
    uint64_t start_ns = (uint64_t)(bucket - (shift << HR_LATENCY_OCTAVE_BITS)) << shift;
    return start_ns + (UINT64_C(1) << shift) / 2;
}

static inline void hr_latency_add(struct hr_latency *latency, struct hr_read_time time)
{
    hr_counter_add(&latency->seen[hr_latency_bucket_of(time.seen_ns)], 1);
    hr_counter_add(&latency->least[hr_latency_bucket_of(time.seen_ns - time.away_ns)], 1);
}

#endif
