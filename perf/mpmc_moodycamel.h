/* moodycamel's ConcurrentQueue for C, with the per-thread tokens that make it fastest. */
#ifndef HR_PERF_MPMC_MOODYCAMEL_H
#define HR_PERF_MPMC_MOODYCAMEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void moodycamel_start(size_t capacity, size_t producers);
bool moodycamel_push(uint32_t value);
bool moodycamel_pop(uint32_t *value);

#ifdef __cplusplus
}
#endif

#endif
