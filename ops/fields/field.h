/* Where a record keeps one feature: what finding a field hands to writing it. */
#ifndef HR_OPS_FIELDS_FIELD_H
#define HR_OPS_FIELDS_FIELD_H

#include "ops/fields/example/example.h"
#include "ops/tensor/convert.h"

enum hr_field_form {
    HR_FIELD_ABSENT,
    HR_FIELD_RUN,    /* bytes is all of its values: one string, or packed numbers of its kind. */
    HR_FIELD_ENTRY,  /* bytes is the body of an Example's entry, not yet checked. */
    HR_FIELD_TENSOR, /* A decoder emitted it. As a list, its first dimension is the steps. */
    HR_FIELD_ARRAY,  /* bytes is numbers of array.type, which make array.steps equal steps. */
    HR_FIELD_NUMBER, /* It was decimal text, and is integer or real as its kind says. */
    HR_FIELD_UNREADABLE, /* bytes is a span that does not hold the numbers asked for. */
    HR_FIELD_NOT_TOKENS, /* The record is a token file's, and the key is not that of its tokens. */
    HR_FIELD_MISPLACED   /* The key is a feature list where none was asked for, or the reverse. */
};

struct hr_field {
    enum hr_field_form form;
    enum hr_kind kind;
    struct hr_bytes bytes;
    union {
        const struct hr_tensor *tensor;
        struct {
            enum hr_type type;
            uint32_t steps;
        } array;
        int64_t integer;
        double real;
    };
};

/* The kind that can fill a column of that type, and as which a decoder's tensor counts. */
static inline enum hr_kind hr_kind_for(enum hr_type type)
{
    return type == HR_BYTES         ? HR_KIND_BYTES
           : hr_type_is_float(type) ? HR_KIND_FLOAT
                                    : HR_KIND_INT64;
}

#endif
