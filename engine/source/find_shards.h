/* Finding the shards that options name, with a thread for those that are URLs. */
#ifndef HR_ENGINE_SOURCE_FIND_SHARDS_H
#define HR_ENGINE_SOURCE_FIND_SHARDS_H

#include "engine/options/options.h"
#include "io/storage/shards.h"

/* memory, which may be NULL, is borrowed until the shards are freed; options, while this thread
 * reads them. */
HR_MUST_CHECK enum hr_status hr_find_shards(const struct hr_options *options,
                                            struct hr_memory *memory, struct hr_remote *shared,
                                            struct hr_shards *shards, struct hr_error *error);

/* The same for looking at data: it takes held-out data too, and keeps the listing's notes. */
HR_MUST_CHECK enum hr_status hr_list_shards(const struct hr_options *options,
                                            struct hr_memory *memory, struct hr_remote *shared,
                                            struct hr_shards *shards, struct hr_error *error);

#endif
