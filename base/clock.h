/* Monotonic time, in nanoseconds. */
#ifndef HR_BASE_CLOCK_H
#define HR_BASE_CLOCK_H

#include <time.h>

#include "base/numbers.h"

#define HR_MILLISECOND_NS ((uint64_t)1000000)
#define HR_SECOND_NS ((uint64_t)1000000000)

static inline uint64_t hr_timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * HR_SECOND_NS + (uint64_t)time.tv_nsec;
}

static inline uint64_t hr_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return hr_timespec_ns(now);
}

/* HR_WAIT_FOREVER stays as it is. */
static inline uint64_t hr_deadline_ns(uint64_t timeout_ns)
{
    return hr_add_saturating(hr_now_ns(), timeout_ns);
}

static inline struct timespec hr_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / HR_SECOND_NS), (long)(ns % HR_SECOND_NS)};
}

#endif
