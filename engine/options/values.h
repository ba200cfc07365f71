/* Turns an option's text into its value. */
#ifndef HR_ENGINE_OPTIONS_VALUES_H
#define HR_ENGINE_OPTIONS_VALUES_H

#include "engine/options/table.h"

/* Store the value in field, which is left as it was on failure. */
HR_MUST_CHECK enum hr_status hr_option_parse(const struct hr_option *option, const char *text,
                                             void *field, struct hr_error *error);

/* Read a number that has no sign. Returns what follows it, or NULL if there is none. */
const char *hr_read_decimal(const char *text, double *value);

#endif
