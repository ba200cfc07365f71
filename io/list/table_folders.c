#include "io/list/table_folders.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/codec.h"
#include "io/list/names.h"

#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define HOLDS_UUID "*" HEX4 "-" HEX4 "-" HEX4 "-" HEX4 "-" HEX4 "*"

/* Delta Lake may spread a table's files over folders with random names of this length. */
enum { RANDOM_FOLDER_BYTES = 2 };

/* What lies beside a table's files, or beside its key=value folders. */
static const struct {
    const char *glob;
    const char *table;
} logs[] = {
    {"_delta_log", "a Delta Lake table"},
    {".hoodie*", "a Hudi table"},
    {"_spark_metadata", "the output of a Spark stream"},
};

/* A folder is the first so many bytes of a path, with its last slash. */
static size_t parent_of(const char *path, size_t size)
{
    const char *slash = size ? memrchr(path, '/', size - 1) : NULL;
    return slash ? (size_t)(slash + 1 - path) : 0;
}

static bool finds_in(const struct hr_lookout *lookout, const char *path, size_t size,
                     const char *sub_folder, const char *glob)
{
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%.*s%s", (int)size, path, sub_folder);
    return lookout->finds(lookout->context, folder, glob);
}

bool hr_is_in_saved_split(struct hr_lookout *lookout, const char *path)
{
    size_t split_size = parent_of(path, strlen(path));
    if (parent_of(lookout->in_split, strlen(lookout->in_split)) == split_size &&
        memcmp(lookout->in_split, path, split_size) == 0)
        return true;
    if (!finds_in(lookout, path, parent_of(path, split_size), "", "dataset_dict.json"))
        return false;
    (void)snprintf(lookout->in_split, sizeof lookout->in_split, "%s", path);
    return true;
}

/* The file's folder, above any key=value folders. */
static size_t find_root(const char *path)
{
    size_t size = parent_of(path, strlen(path));
    while (size) {
        size_t above = parent_of(path, size);
        if (!hr_is_key_value(path + above, size - above))
            break;
        size = above;
    }
    return size;
}

/* What kind of table the folder is part of, or NULL. *size becomes that table's folder. */
static const char *find_table(const struct hr_lookout *lookout, const char *path, size_t *size)
{
    for (size_t i = 0; i < HR_COUNT_OF(logs); i++) {
        if (finds_in(lookout, path, *size, "", logs[i].glob))
            return logs[i].table;
    }
    size_t above = parent_of(path, *size);
    if (*size - above == RANDOM_FOLDER_BYTES + 1 &&
        finds_in(lookout, path, above, "", logs->glob)) {
        *size = above;
        return logs->table;
    }
    while (*size) {
        *size = parent_of(path, *size);
        if (strncmp(path + *size, "data/", strlen("data/")) == 0)
            return finds_in(lookout, path, *size, "metadata/", "*.metadata.json*")
                       ? "an Iceberg table"
                       : NULL;
    }
    return NULL;
}

/* The tables are Parquet, but a Spark stream may also write JSON, CSV or text. */
static bool may_be_logged(const char *path)
{
    return hr_path_ends_with(path, ".parquet") ||
           fnmatch("part-" HOLDS_UUID, hr_base_name(path), 0) == 0;
}

enum hr_status hr_refuse_logged_tables(const struct hr_lookout *lookout, const char *pattern,
                                       const struct hr_shard *files, size_t count,
                                       struct hr_error *error)
{
    const char *checked = NULL;
    size_t checked_size = 0;
    for (size_t i = 0; i < count; i++) {
        const char *path = files[i].path;
        if (!may_be_logged(path) || strcmp(path, pattern) == 0)
            continue;
        /* A look costs requests, so further folders get one only if a name has a UUID, as those of
         * such tables do. */
        size_t size = find_root(path);
        if (checked && ((size == checked_size && memcmp(path, checked, size) == 0) ||
                        fnmatch(HOLDS_UUID, hr_base_name(path), 0) != 0))
            continue;
        checked = path;
        checked_size = size;
        const char *table = find_table(lookout, path, &size);
        if (table)
            return hr_fail(error, HR_INVALID,
                           "%.*s is %s, whose files also hold rows that were deleted, replaced or "
                           "never committed, and Headrace does not read the log that says which; "
                           "export the table as plain Parquet, or name each file that counts",
                           size > 1 ? (int)size - 1 : 1, size ? path : ".", table);
    }
    return HR_OK;
}
