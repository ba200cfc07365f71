/* The text of a source option: patterns, then settings, all between commas. */
#ifndef HR_ENGINE_OPTIONS_SOURCE_H
#define HR_ENGINE_OPTIONS_SOURCE_H

#include "engine/options/options.h"

HR_MUST_CHECK enum hr_status hr_source_text_check(const char *text, struct hr_error *error);

/* Set the source's files and settings in options that have no files yet. */
HR_MUST_CHECK enum hr_status hr_source_text_apply(const char *text, struct hr_options *options,
                                                  double *weight, struct hr_error *error);

#endif
