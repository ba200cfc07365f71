/* Random reals that are the same on every machine: see the note on arithmetic in crop.h. */
#ifndef HR_OPS_IMAGE_DRAW_H
#define HR_OPS_IMAGE_DRAW_H

#include <math.h>

#include "base/random.h"

enum { HR_DRAW_BITS = 24 };

static inline double hr_draw_uniform(struct hr_random *random, const double range[2])
{
    double share = (double)(hr_random_bits(random) >> (64 - HR_DRAW_BITS)) / (1 << HR_DRAW_BITS);
    return fma(share, range[1] - range[0], range[0]);
}

/* Each random bit stands for a further square root of the range's ratio. */
static inline double hr_draw_log_uniform(struct hr_random *random, const double range[2])
{
    uint64_t bits = hr_random_bits(random);
    double value = range[0];
    double root = range[1] / range[0];
    for (int i = 0; i < HR_DRAW_BITS; i++, bits >>= 1) {
        root = sqrt(root);
        value *= bits & 1 ? root : 1;
    }
    return value;
}

#endif
