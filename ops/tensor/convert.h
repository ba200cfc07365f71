/* Widening and narrowing numbers. Neither side needs to be aligned. */
#ifndef HR_OPS_TENSOR_CONVERT_H
#define HR_OPS_TENSOR_CONVERT_H

#include <headrace.h>
#include <math.h>
#include <string.h>

/* For a loop that is fast only once its arguments are constants. */
#define HR_ALWAYS_INLINE inline __attribute__((always_inline))

static inline bool hr_type_is_float(enum hr_type type)
{
    return type == HR_FLOAT16 || type == HR_FLOAT32 || type == HR_FLOAT64;
}

/* The int64 values that an integer type or bool holds: those from lowest to lowest + width. */
struct hr_value_range {
    uint64_t lowest;
    uint64_t width; /* All ones up to some bit. */
};

struct hr_value_range hr_type_range(enum hr_type type);

/* For the two calls below. */
double hr_half_to_double(uint16_t half);
bool hr_store_half(double value, void *out);

static inline double hr_load_float(enum hr_type type, const uint8_t *item)
{
    if (type == HR_FLOAT16)
        return hr_half_to_double((uint16_t)(item[0] | item[1] << 8));
    if (type == HR_FLOAT32) {
        float single;
        memcpy(&single, item, sizeof single);
        return single;
    }
    double value;
    memcpy(&value, item, sizeof value);
    return value;
}

/* Round to the nearest. False if a finite value became infinite. */
static inline bool hr_store_float(enum hr_type type, double value, void *out)
{
    if (type == HR_FLOAT32) {
        float single = (float)value;
        memcpy(out, &single, sizeof single);
        return !isinf(single) || isinf(value);
    }
    if (type == HR_FLOAT16)
        return hr_store_half(value, out);
    memcpy(out, &value, sizeof value);
    return true;
}

/*
 * Returns count, or the index of the first item that does not fit, leaving out unspecified.
 * A float is rounded to the nearest, and fits unless that makes it infinite. An integer fits only
 * a type that holds it exactly. Floats must not be converted to integers.
 */
size_t hr_convert(enum hr_type from, const void *items, size_t count, enum hr_type to, void *out);

/* Add a number to the end of the error's message. */
void hr_error_append_number(struct hr_error *error, enum hr_type type, const void *item);

#endif
