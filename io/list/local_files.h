/* Finding the files that paths, folders and globs name. */
#ifndef HR_IO_LIST_LOCAL_FILES_H
#define HR_IO_LIST_LOCAL_FILES_H

#include "io/storage/shards.h"

struct hr_local_search;

/* The search adds to notes, and fails into error. Both are borrowed. NULL without memory. */
struct hr_local_search *hr_local_search_create(struct hr_listing_notes *notes,
                                               struct hr_error *error);

/* The first literal_size bytes of name hold no wildcard. It must give at least one file. */
HR_MUST_CHECK enum hr_status hr_local_search_add(struct hr_local_search *search, const char *name,
                                                 size_t literal_size);

/* Add each file to shards once, however often and by whichever paths it was named. */
HR_MUST_CHECK enum hr_status hr_local_search_finish(struct hr_local_search *search,
                                                    struct hr_shards *shards);

void hr_local_search_destroy(struct hr_local_search *search);

#endif
