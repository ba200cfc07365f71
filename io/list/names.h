/* What patterns mean wherever the files are. */
#ifndef HR_IO_LIST_NAMES_H
#define HR_IO_LIST_NAMES_H

#include "io/list/glob.h"
#include "io/storage/shards.h"

/* What follows the last slash. */
const char *hr_base_name(const char *path);

/* Note the first size bytes of path as a companion that a folder or a glob passed over. */
HR_MUST_CHECK enum hr_status hr_leave_out(struct hr_listing_notes *notes, const char *path,
                                          size_t size, struct hr_error *error);

/*
 * Judge what one folder or glob gave, which is the files from first on: take out the companions,
 * refuse unclear files and a broken set, and note held-out data beside other data.
 */
HR_MUST_CHECK enum hr_status hr_judge_matches(const char *pattern, struct hr_shards *files,
                                              size_t first, struct hr_listing_notes *notes,
                                              struct hr_error *error);

/* A pattern or a folder gave no shard, though it may have matched companions. HR_NOT_FOUND. */
enum hr_status hr_fail_no_match(const char *name, bool has_wildcard, bool left_some_out,
                                struct hr_error *error);

#endif
