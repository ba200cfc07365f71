/* The values of options that are more than a plain number. */
#ifndef HR_ENGINE_OPTIONS_AMOUNTS_H
#define HR_ENGINE_OPTIONS_AMOUNTS_H

#include <stdbool.h>
#include <stdint.h>

/* Values of a rank, a token or an epoch that are no number. */
#define HR_COORDINATE_UNSET UINT64_MAX
#define HR_COORDINATE_AUTO (UINT64_MAX - 1)

/* Numbered in the order of the option's value_name. */
enum hr_weight_unit { HR_WEIGHT_AUTO, HR_WEIGHT_RECORDS, HR_WEIGHT_TOKENS };

/* A number of records, or of bytes. */
struct hr_amount {
    uint64_t value;
    bool in_bytes;
};

#endif
