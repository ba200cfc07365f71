/* The option allow_changes: what a resumed run may have otherwise than its position. */
#ifndef HR_ENGINE_OPTIONS_CHANGES_H
#define HR_ENGINE_OPTIONS_CHANGES_H

#include <headrace.h>

enum hr_change {
    HR_CHANGE_BATCH,
    HR_CHANGE_PACK_LENGTH,
    HR_CHANGE_SOURCES,
    HR_CHANGE_SHARDS,
    HR_CHANGE_COUNT
};

HR_MUST_CHECK enum hr_status hr_changes_check(const char *text, struct hr_error *error);

/* A bit for each change that the text names. It has been checked, or is NULL. */
unsigned hr_changes_parse(const char *text);

/* End the refusal of a change with how to ask for it, beside those that are allowed already. */
void hr_changes_advise(unsigned allowed, enum hr_change change, struct hr_error *error);

#endif
