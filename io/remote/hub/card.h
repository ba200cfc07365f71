/*
 * What a dataset's root means. Its card may list configurations, each with splits such as train
 * and test, and each of those with globs. Without that list, the root is every file.
 */
#ifndef HR_IO_REMOTE_HUB_CARD_H
#define HR_IO_REMOTE_HUB_CARD_H

#include "io/remote/hub/dataset.h"

/* Add the files of the default configuration, or else of the first, and note every split. */
HR_MUST_CHECK enum hr_status hr_card_match(struct hr_dataset *dataset, struct hr_shards *shards,
                                           struct hr_error *error);

#endif
