/* Finds many matches of a known pattern at once. hr_known_match() is its portable twin. */
#ifndef HR_OPS_TEXT_SPLIT_KNOWN_AVX2_H
#define HR_OPS_TEXT_SPLIT_KNOWN_AVX2_H

#include "ops/text/split/known.h"

#define HR_WINDOW_BYTES 64

/*
 * bounds[0] is where a match may start. Write the ends of the matches that follow each other from
 * there to bounds[1] and on, and return how many. It stops once it has count_wanted, having written
 * up to HR_WINDOW_BYTES more, and before a match that it must leave to hr_known_match(). The last
 * match of a text is always one of those.
 */
typedef uint32_t hr_known_kernel(const struct hr_known_pattern *pattern, const uint8_t **bounds,
                                 uint32_t count_wanted, const uint8_t *end);

#ifdef __x86_64__
hr_known_kernel hr_known_match_avx2;
#endif

#endif
