/* The format that tokenizers 1.x writes, as far as it differs from version 1.0. */
#ifndef HR_OPS_TEXT_VERSION_2_H
#define HR_OPS_TEXT_VERSION_2_H

#include "ops/text/vocabulary.h"

/* Rewrites the tree as version 1.0 spells it, and refuses what would not give the same ids. */
void hr_version_2_rewrite(struct hr_reading *reading, json_t *root,
                          const struct hr_vocabulary *vocabulary);

#endif
