/* The hash behind the modifier hash=N. Trained embeddings depend on it, so it never changes. */
#ifndef HR_OPS_TENSOR_FINGERPRINT_H
#define HR_OPS_TENSOR_FINGERPRINT_H

#include <headrace.h>

/* FarmHash's Fingerprint64, which TensorFlow uses. No byte outside the string is read. */
uint64_t hr_fingerprint(struct hr_bytes string);

/* The same of an integer's decimal text, which has a sign only if it is negative. */
uint64_t hr_fingerprint_decimal(uint64_t magnitude, bool is_negative);

#endif
