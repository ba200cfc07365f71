/* Writing the parts of a "feature" option. */
#ifndef HR_OPS_SURVEY_WORDING_H
#define HR_OPS_SURVEY_WORDING_H

#include <stdio.h>

#include "base/error.h"
#include "ops/survey/tally.h"

/* A write that fails sets the stream's error flag, which is checked once, at the end. */
HR_PRINTF(2, 3) void hr_put(FILE *out, const char *format, ...);

/* In quotes, if it needs them. */
void hr_put_name(FILE *out, const char *name, size_t size);

/* stem and suffix, with as many underscores as set it apart from every key. NULL without memory. */
char *hr_unused_name(const struct hr_survey *survey, const char *stem, const char *suffix);

/* The key itself, unless that cannot name a column. NULL without memory. */
char *hr_column_name(const struct hr_survey *survey, const struct tally *tally);

/* As in ",mask=COLUMN_mask". False if memory is refused. */
bool hr_put_marker(FILE *out, const struct hr_survey *survey, const char *column,
                   const char *suffix);

#endif
