#include "io/write/convert/paths.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "io/write/convert/megatron_index.h"

static enum hr_status check_absent(const char *path, struct hr_error *error)
{
    if (lstat(path, &(struct stat){0}) != 0)
        return HR_OK;
    return hr_fail(error, HR_INVALID, "%s already exists, and converting replaces no file", path);
}

static enum hr_status check_path(const struct hr_copy_config *config, const char *path,
                                 struct hr_error *error)
{
    enum hr_status status = check_absent(path, error);
    if (status != HR_OK || config->scan.usual != &hr_format_megatron)
        return status;
    char index_path[PATH_MAX];
    status = hr_megatron_index_path(path, index_path, error);
    return status == HR_OK ? check_absent(index_path, error) : status;
}

/* The second shard of one name would replace the first. */
static enum hr_status check_distinct(const char *const *paths, size_t count, struct hr_error *error)
{
    const char **sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return hr_fail_no_memory(error);
    qsort(memcpy(sorted, paths, count * sizeof *sorted), count, sizeof *sorted, hr_compare_strings);
    enum hr_status status = HR_OK;
    for (size_t i = 1; status == HR_OK && i < count; i++) {
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            status = hr_fail(error, HR_INVALID, "the path %s is named twice", sorted[i]);
    }
    free(sorted);
    return status;
}

enum hr_status hr_conversion_check_paths(const struct hr_conversion *conversion,
                                         const struct hr_copy_config *config, size_t input_count,
                                         struct hr_error *error)
{
    if (!conversion->reshards && conversion->path_count != input_count)
        return hr_fail(error, HR_INVALID, "there are %zu inputs, but %zu paths to write them to",
                       input_count, conversion->path_count);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < conversion->path_count; i++)
        status = conversion->paths[i] ? check_path(config, conversion->paths[i], error)
                                      : hr_fail(error, HR_INVALID, "path %zu is NULL", i);
    if (status == HR_OK)
        status = check_distinct(conversion->paths, conversion->path_count, error);
    struct hr_output *trial = NULL;
    if (status == HR_OK)
        status = hr_output_open(*conversion->paths, conversion->compression, &trial, error);
    hr_output_close(trial);
    return status;
}
