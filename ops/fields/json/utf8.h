/* Checking that text is UTF-8. */
#ifndef HR_OPS_FIELDS_JSON_UTF8_H
#define HR_OPS_FIELDS_JSON_UTF8_H

#include <headrace.h>

#include "base/cpu.h"

/* The start of the first sequence that is not a character, or NULL. */
const uint8_t *hr_utf8_find_invalid(struct hr_bytes text, enum hr_cpu_level level);

#endif
