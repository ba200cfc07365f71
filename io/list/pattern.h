/* The part of a file pattern that spells names out: lists with "," or "::", braces and name@128. */
#ifndef HR_IO_LIST_PATTERN_H
#define HR_IO_LIST_PATTERN_H

#include <headrace.h>

/* Gets a name whose first literal_size bytes hold no wildcard, whatever they look like. */
typedef enum hr_status hr_name_visitor(void *context, const char *name, size_t literal_size,
                                       struct hr_error *error);

/*
 * Visit each name that the pattern spells, until a visit fails. A path that exists is never taken
 * for syntax, and nor are the leading folders of one.
 */
HR_MUST_CHECK enum hr_status hr_pattern_expand(const char *pattern, hr_name_visitor *visit,
                                               void *context, struct hr_error *error);

#endif
