/* Reading a JSON value that is no array as a number or a string, whichever a feature asks for. */
#ifndef HR_OPS_FIELDS_JSON_SCALAR_H
#define HR_OPS_FIELDS_JSON_SCALAR_H

#include "ops/fields/decimal.h"
#include "ops/fields/field.h"
#include "ops/fields/json/scanner.h"

struct hr_json_scalar {
    struct hr_bytes text; /* The whole value, as it is written. */
    union {
        struct hr_json_string string;
        struct hr_integer integer;
        double real;
    };
};

/* Pass a value that has been checked, and read it as the spec's kind. False if it is none. */
bool hr_json_read_scalar(struct hr_json *json, const struct hr_spec *spec,
                         struct hr_json_scalar *scalar);

/* The field for a value that was not of the kind. */
struct hr_field hr_json_misfit_field(const struct hr_json_scalar *scalar);

/* Whether an unreadable field is such a one. Its bytes are then the value's text. */
bool hr_json_is_misfit(const struct hr_field *field);

#endif
