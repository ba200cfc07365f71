/* Finds many matches of a known pattern at once. hr_known_match() is its portable twin. */
#ifndef HR_OPS_TEXT_SPLIT_KNOWN_AVX2_H
#define HR_OPS_TEXT_SPLIT_KNOWN_AVX2_H

#include "ops/text/split/known.h"
#include "ops/text/split/splitter.h"

#define HR_WINDOW_BYTES 64
#define HR_PIECES_WANTED (HR_PIECES_MAX - HR_WINDOW_BYTES)

/*
 * Add the matches that follow the last piece, until there are HR_PIECES_WANTED or more. It stops
 * early before a match that it must leave to hr_known_match(), as the last one of a text always is.
 */
typedef void hr_known_kernel(const struct hr_known_pattern *pattern, struct hr_pieces *pieces,
                             const uint8_t *end);

#ifdef __x86_64__
hr_known_kernel hr_known_match_avx2;
#endif

#endif
