/* The logarithm behind the modifier log1p. The C library's last bit depends on the machine. */
#ifndef HR_OPS_TENSOR_LOGARITHM_H
#define HR_OPS_TENSOR_LOGARITHM_H

/* log(1 + x), within 3 units in the last place. x is above -1, or NaN. */
double hr_log1p(double x);

#endif
