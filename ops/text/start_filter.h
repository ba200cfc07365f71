/*
 * Finds the places where one of a set of strings may start, by their first two bytes. Its speed
 * does not depend on the number of strings.
 */
#ifndef HR_OPS_TEXT_START_FILTER_H
#define HR_OPS_TEXT_START_FILTER_H

#include <headrace.h>

#include "base/cpu.h"

/* All zeros is the filter of no strings. */
struct hr_start_filter {
    uint8_t pairs[256][32]; /* A bit for each second byte, by the first. */

    /*
     * For vectors, the strings are dealt to eight buckets by their first byte. For the low and the
     * high half of each of the two bytes, these have a bit for each bucket that allows that value.
     */
    uint8_t buckets_by_half[4][16];
    uint8_t bucket_of[256]; /* As a bit. */
    unsigned first_byte_count;
};

/* string is not empty. */
void hr_start_filter_add(struct hr_start_filter *filter, struct hr_bytes string);

/* The first such place from at on, or end. HR_RECORD_SLACK_BYTES after end may be loaded. */
const uint8_t *hr_start_filter_find(const struct hr_start_filter *filter, const uint8_t *at,
                                    const uint8_t *end, enum hr_cpu_level level);

#endif
