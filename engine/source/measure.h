/* What is known of a place without its data. */
#ifndef HR_ENGINE_SOURCE_MEASURE_H
#define HR_ENGINE_SOURCE_MEASURE_H

#include <stdint.h>

/*
 * What a place is grouped by, and the size of its record (saturated; 0 for damage). The length is
 * what hr_prepare() notes. A damaged or oversized place has HR_NO_LENGTH, whatever on_error says.
 */
struct hr_measure {
    uint32_t length;
    uint32_t bytes;
};

#endif
