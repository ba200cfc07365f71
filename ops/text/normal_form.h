/* The normalization forms of Unicode 9.0, or of 17.0: later characters stay as they are. */
#ifndef HR_OPS_TEXT_NORMAL_FORM_H
#define HR_OPS_TEXT_NORMAL_FORM_H

#include <headrace.h>

#include "ops/spec/workspace.h"

enum hr_normal_form { HR_NFD, HR_NFKD, HR_NFC, HR_NFKC };

/*
 * name is an enum hr_normal_form, with HR_NEWER_UNICODE for 17.0. Text that passes the quick check
 * is not copied. False if the workspace ran out.
 */
bool hr_to_normal_form(unsigned name, struct hr_bytes *text, struct hr_workspace *workspace);

#endif
