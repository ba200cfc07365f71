/* The three kinds of stored values. A feature can be read as any type of the kind that it has. */
#ifndef HR_OPS_SPEC_KIND_H
#define HR_OPS_SPEC_KIND_H

#include "ops/tensor/convert.h"

/* The numbers are those of the fields of an Example's Feature message. */
enum hr_kind { HR_KIND_NONE = 0, HR_KIND_BYTES = 1, HR_KIND_FLOAT = 2, HR_KIND_INT64 = 3 };

static inline enum hr_kind hr_kind_for(enum hr_type type)
{
    return type == HR_BYTES         ? HR_KIND_BYTES
           : hr_type_is_float(type) ? HR_KIND_FLOAT
                                    : HR_KIND_INT64;
}

/* The type in which an Example stores a kind's values. Not for HR_KIND_NONE. */
static inline enum hr_type hr_kind_type(enum hr_kind kind)
{
    return kind == HR_KIND_BYTES ? HR_BYTES : kind == HR_KIND_FLOAT ? HR_FLOAT32 : HR_INT64;
}

#endif
