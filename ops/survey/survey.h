/* Learns from records which features they hold, and how to ask for each. */
#ifndef HR_OPS_SURVEY_SURVEY_H
#define HR_OPS_SURVEY_SURVEY_H

#include <headrace.h>

#include "base/record.h"

struct hr_survey;

/* token_key, which is borrowed and may be NULL, renames "tokens". NULL if memory is refused. */
struct hr_survey *hr_survey_create(const char *token_key);

/* A malformed record is not a failure. Too many distinct keys are HR_LIMIT. */
HR_MUST_CHECK enum hr_status hr_survey_add(struct hr_survey *survey, struct hr_record record,
                                           struct hr_error *error);

/* Fill in all of the report but its shards, with parts that the survey owns. Call it once. */
HR_MUST_CHECK enum hr_status hr_survey_finish(struct hr_survey *survey, struct hr_report *report,
                                              struct hr_error *error);

/* Accepts NULL. */
void hr_survey_destroy(struct hr_survey *survey);

#endif
