/* Checking that text is UTF-8. */
#ifndef HR_BASE_UTF8_H
#define HR_BASE_UTF8_H

#include <headrace.h>

#include "base/cpu.h"

/* The size of the character that starts one or more bytes, or 0 if they start with none. */
size_t hr_utf8_character_bytes(const uint8_t *at, size_t left);

/* The start of the first sequence that is not a character, or NULL. */
const uint8_t *hr_utf8_find_invalid(struct hr_bytes text, enum hr_cpu_level level);

#endif
