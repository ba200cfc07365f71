/* Folders of tables whose meaning shows in files that a folder or a glob does not give. */
#ifndef HR_IO_LIST_TABLE_FOLDERS_H
#define HR_IO_LIST_TABLE_FOLDERS_H

#include <limits.h>

#include "io/storage/shards.h"

/* A way to look for such files, on a disk or in a bucket. Start it as {.finds = FUNCTION}. */
struct hr_lookout {
    /*
     * Whether a folder, which is empty or ends with a slash, holds a name that the glob matches.
     * A folder that cannot be listed holds none.
     */
    bool (*finds)(void *context, const char *folder, const char *glob);
    void *context;
    char in_split[PATH_MAX]; /* The last file that was found to lie in a split, or empty. */
};

/* Whether the file lies in a split's folder of a DatasetDict that Hugging Face Datasets saved. */
bool hr_is_in_saved_split(struct hr_lookout *lookout, const char *path);

/*
 * Refuse Parquet files that a pattern gave, if they are part of a table with a log of which files
 * count, such as Delta Lake's. A file that is named exactly passes.
 */
HR_MUST_CHECK enum hr_status hr_refuse_logged_tables(const struct hr_lookout *lookout,
                                                     const char *pattern,
                                                     const struct hr_shard *files, size_t count,
                                                     struct hr_error *error);

#endif
