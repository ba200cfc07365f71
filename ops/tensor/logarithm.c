#include "ops/tensor/logarithm.h"

#include <math.h>

#include "base/numbers.h"

/* Only some processors can fuse a product and a sum, which rounds differently. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif

enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };

#define BITS_OF_ONE ((uint64_t)EXPONENT_BIAS << FRACTION_BITS)
#define BITS_OF_ROOT_HALF ((uint64_t)0x3fe6a09e667f3bcd)

/*
 * 1 + x is 2^exponent * m, with m from sqrt(1/2) to sqrt(2). With s = (m - 1) / (m + 1), log(m) is
 * 2 * (s + s^3 / 3 + s^5 / 5 + ...), and s^2 is below 0.03, so eleven terms are enough.
 */
double hr_log1p(double x)
{
    double sum = 1 + x;
    if (!isfinite(sum))
        return x;
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    int64_t exponent =
        (int64_t)((bits + BITS_OF_ONE - BITS_OF_ROOT_HALF) >> FRACTION_BITS) - EXPONENT_BIAS;
    bits -= (uint64_t)exponent << FRACTION_BITS;
    double m;
    memcpy(&m, &bits, sizeof m);

    double s = (m - 1) / (m + 1);
    double s2 = s * s, s4 = s2 * s2;
    /* Every other term makes a chain of its own, so that the two run side by side. */
    double first = 2. / 3 + s4 * (2. / 7 + s4 * (2. / 11 + s4 * (2. / 15 + s4 * (2. / 19))));
    double second = 2. / 5 + s4 * (2. / 9 + s4 * (2. / 13 + s4 * (2. / 17 + s4 * (2. / 21))));
    double lost_in_sum = (x - (sum - 1)) / sum;
    return (double)exponent * M_LN2 + (2 * s + (s * (s2 * first + s4 * second) + lost_in_sum));
}
