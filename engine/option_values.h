/* Turns an option's text into its value. */
#ifndef HR_ENGINE_OPTION_VALUES_H
#define HR_ENGINE_OPTION_VALUES_H

#include "engine/option_table.h"

/* Store the value in field, which is left as it was on failure. */
HR_MUST_CHECK enum hr_status hr_option_parse(const struct hr_option *option, const char *text,
                                             void *field, struct hr_error *error);

#endif
