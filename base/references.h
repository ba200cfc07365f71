/* Counting references to something that threads share. */
#ifndef HR_BASE_REFERENCES_H
#define HR_BASE_REFERENCES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef _Atomic uint32_t hr_references;

/* Relaxed: the caller already holds a reference, so nothing can be freed meanwhile. */
static inline void hr_retain(hr_references *references)
{
    atomic_fetch_add_explicit(references, 1, memory_order_relaxed);
}

/* True for the last one. Edge LAST: each drop releases its holder's uses; the last acquires all. */
static inline bool hr_drop(hr_references *references)
{
    return atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

#endif
