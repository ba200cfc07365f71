/* TensorFlow's feature specs, as a user would type them here. */
#ifndef HR_RUNNER_FEATURE_TEXT_H
#define HR_RUNNER_FEATURE_TEXT_H

#include "tests/runner/trial.h"

/* Columns are named by number, since a list may share its key. It lasts as long as the trial. */
const char *feature_text(struct trial *trial, json_t *spec, size_t column, bool is_list);

#endif
