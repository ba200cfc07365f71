/* What is known of a place without its data. */
#ifndef HR_ENGINE_SOURCE_MEASURE_H
#define HR_ENGINE_SOURCE_MEASURE_H

#include <stdint.h>

/* No window has a limit in bytes above this, so larger records need not be told apart. */
#define HR_MEASURED_BYTES_MAX ((1U << 30) - 1)

struct hr_measure {
    /*
     * What hr_prepare() notes, or 1 if records are not grouped by length; and the sum of those if a
     * map made several. Damage that has a length to measure has HR_NO_LENGTH, whatever on_error
     * says.
     */
    uint32_t length;
    uint32_t bytes : 30;      /* Of the stored record; 0 for damage. */
    uint32_t is_filtered : 1; /* Its length is then 0. */

    /* The map made several records of it, or may make others in each epoch. No replay can use it.
     */
    uint32_t is_rough : 1;
};

#endif
