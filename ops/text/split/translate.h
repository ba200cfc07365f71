/*
 * Rewrites a pattern from Oniguruma's syntax to PCRE2's. The result spells out each class and each
 * case as code points, so the Unicode tables of the system's PCRE2 play no part. Only syntax that
 * is known to mean the same gets through.
 */
#ifndef HR_OPS_TEXT_SPLIT_TRANSLATE_H
#define HR_OPS_TEXT_SPLIT_TRANSLATE_H

#include <headrace.h>

#define HR_PATTERN_BYTES_MAX 16384

/* The caller frees *translated. Errors are those of hr_splitter_compile(). */
HR_MUST_CHECK enum hr_status hr_pattern_translate(struct hr_bytes pattern, char **translated,
                                                  struct hr_error *error);

#endif
