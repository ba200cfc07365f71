/* Finding the shards that a source's settings name. */
#ifndef HR_ENGINE_SOURCE_FIND_SHARDS_H
#define HR_ENGINE_SOURCE_FIND_SHARDS_H

#include "engine/options/settings.h"
#include "io/find.h"

/*
 * settings and memory, which may be NULL, are borrowed until the shards are freed. *shared starts
 * as NULL, and passes from one source to the next so that all use the same connections.
 */
HR_MUST_CHECK enum hr_status hr_find_shards(const struct hr_source_settings *settings,
                                            struct hr_memory *memory, struct hr_remote **shared,
                                            struct hr_shards *shards, struct hr_error *error);

/* The same for looking at data: it takes held-out data too, and keeps the listing's notes. */
HR_MUST_CHECK enum hr_status hr_list_shards(const struct hr_source_settings *settings,
                                            struct hr_shards *shards, struct hr_error *error);

/* Likewise, but it gives no shards unless they are trees of files. */
HR_MUST_CHECK enum hr_status hr_list_trees(const struct hr_source_settings *settings,
                                           struct hr_shards *shards, struct hr_error *error);

/* Tell a struct hr_reporter that opening goes on, and why, if that is known. False to cancel. */
bool hr_ask_reporter(const void *context, const struct hr_error *reason);

#endif
