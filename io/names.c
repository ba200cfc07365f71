#include "io/names.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/companions.h"
#include "io/held_out.h"
#include "io/shard_sets.h"

const char *hr_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

enum hr_status hr_leave_out(struct hr_listing_notes *notes, const char *path, size_t size,
                            struct hr_error *error)
{
    if (notes->left_out_count == notes->left_out_capacity) {
        size_t capacity = hr_max(16, 2 * notes->left_out_capacity);
        char **paths = reallocarray(notes->left_out, capacity, sizeof *paths);
        if (!paths)
            return hr_fail_no_memory(error);
        notes->left_out = paths;
        notes->left_out_capacity = capacity;
    }
    char *copy = strndup(path, size);
    if (!copy)
        return hr_fail_no_memory(error);
    notes->left_out[notes->left_out_count++] = copy;
    return HR_OK;
}

static int compare_folders(const struct hr_shard *a, const struct hr_shard *b)
{
    size_t a_size = (size_t)(hr_base_name(a->path) - a->path);
    size_t b_size = (size_t)(hr_base_name(b->path) - b->path);
    return a_size == b_size ? memcmp(a->path, b->path, a_size) : a_size < b_size ? -1 : 1;
}

static int by_folder_and_name(const void *left, const void *right)
{
    const struct hr_shard *a = left;
    const struct hr_shard *b = right;
    int order = compare_folders(a, b);
    return order ? order : strcmp(a->path, b->path);
}

static enum hr_status drop_companions(struct hr_shards *files, size_t first,
                                      struct hr_listing_notes *notes, struct hr_error *error)
{
    struct hr_shard *matches = files->items + first;
    size_t count = files->count - first;
    bool *is_companion = calloc(count, sizeof *is_companion);
    if (!is_companion)
        return hr_fail_no_memory(error);
    qsort(matches, count, sizeof *matches, by_folder_and_name);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && compare_folders(&matches[start], &matches[end]) == 0)
            end++;
        hr_companions_mark(&matches[start], end - start, &is_companion[start]);
    }
    enum hr_status status = HR_OK;
    files->count = first;
    for (size_t i = 0; i < count; i++) {
        if (!is_companion[i]) {
            files->items[files->count++] = matches[i];
            continue;
        }
        if (status == HR_OK)
            status = hr_leave_out(notes, matches[i].path, strlen(matches[i].path), error);
        hr_shard_free(&matches[i]);
    }
    free(is_companion);
    return status;
}

enum hr_status hr_judge_matches(const char *pattern, struct hr_shards *files, size_t first,
                                struct hr_listing_notes *notes, struct hr_error *error)
{
    if (files->count - first == 1)
        return HR_OK;
    enum hr_status status = drop_companions(files, first, notes, error);
    if (status == HR_OK)
        status = hr_shard_sets_check(pattern, files->items + first, files->count - first, error);
    if (status == HR_OK)
        status =
            hr_held_out_note(pattern, files->items + first, files->count - first, notes, error);
    return status;
}

enum hr_status hr_fail_no_match(const char *name, bool has_wildcard, bool left_some_out,
                                struct hr_error *error)
{
    hr_error_set(error, HR_NOT_FOUND, has_wildcard ? "no file matches" : "the folder has no files");
    if (left_some_out)
        hr_error_append(error, ", apart from hidden, marker, index or metadata files, which are "
                               "read only when named exactly");
    hr_error_locate(error, name, -1, -1);
    return HR_NOT_FOUND;
}
