#include "ops/fields/custom_stage.h"

#include <string.h>

#include "base/error.h"
#include "base/random.h"
#include "ops/tensor/tensor.h"

uint64_t hr_random_integer(struct hr_random *random, uint64_t bound)
{
    if (!random)
        return 0;
    return bound ? hr_random_below(random, bound) : hr_random_bits(random);
}

double hr_random_fraction(struct hr_random *random)
{
    return (double)(hr_random_integer(random, 0) >> 11) * 0x1p-53;
}

const char *hr_custom_stage_shape_fault(const struct hr_tensor *tensor)
{
    if (!tensor)
        return hr_tensor_fault(tensor);
    if (tensor->type == HR_BYTES)
        return "must be numeric";
    /* Numbers are not looked at, so any address stands in for them. */
    struct hr_tensor filled = *tensor;
    filled.data = &filled;
    return hr_tensor_fault(&filled);
}

enum hr_status hr_custom_stage_failure(const char *who, enum hr_status status,
                                       struct hr_error *error)
{
    char said[sizeof error->message];
    memcpy(said, error->message, sizeof said);
    said[sizeof said - 1] = '\0';
    if (status >= HR_CANCELLED && status <= HR_UNSUPPORTED) {
        if (*said)
            return hr_fail(error, status, "%s", said);
        return hr_fail(error, status, "%s failed with status %d, and gave no message", who, status);
    }
    const char *name = status == HR_END       ? "HR_END"
                       : status == HR_TIMEOUT ? "HR_TIMEOUT"
                                              : "a number that is no hr_status";
    return hr_fail(error, HR_INVALID, "%s returned %s, which a stage may not%s%s", who, name,
                   *said ? ": " : "", said);
}
