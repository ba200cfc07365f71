/* Where a record keeps one feature: what finding a field hands to writing it. */
#ifndef HR_OPS_FIELD_H
#define HR_OPS_FIELD_H

#include "ops/example.h"

enum hr_field_form {
    HR_FIELD_ABSENT,
    HR_FIELD_RUN,      /* bytes is all of its values: one string, or packed numbers of its kind. */
    HR_FIELD_ENTRY,    /* bytes is the body of an Example's entry, not yet checked. */
    HR_FIELD_MISPLACED /* The key is a feature list where none was asked for, or the reverse. */
};

struct hr_field {
    enum hr_field_form form;
    enum hr_kind kind;
    struct hr_bytes bytes;
};

#endif
