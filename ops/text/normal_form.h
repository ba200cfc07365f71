/* Unicode's normalization forms, as of Unicode 9.0: later characters stay as they are. */
#ifndef HR_OPS_TEXT_NORMAL_FORM_H
#define HR_OPS_TEXT_NORMAL_FORM_H

#include <headrace.h>

#include "ops/spec/workspace.h"

enum hr_normal_form { HR_NFD, HR_NFKD, HR_NFC, HR_NFKC };

/* Text that passes the quick check is not copied. False if the workspace ran out. */
bool hr_to_normal_form(enum hr_normal_form name, struct hr_bytes *text,
                       struct hr_workspace *workspace);

#endif
