/* What patterns mean wherever the files are. */
#ifndef HR_IO_NAMES_H
#define HR_IO_NAMES_H

#include <headrace.h>

#define HR_WILDCARDS "*?["

/* Whether a file or folder of this name sits beside shards without being one. */
bool hr_is_companion(const char *name);

/* A pattern or a folder gave no shard, though it may have matched companions. HR_NOT_FOUND. */
enum hr_status hr_fail_no_match(const char *name, bool has_wildcard, bool left_some_out,
                                struct hr_error *error);

#endif
