#include "io/list/names.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/list/advice.h"
#include "io/list/companions.h"
#include "io/list/held_out.h"
#include "io/list/shard_sets.h"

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

/* Append a pattern for the files with that role. */
static bool advise(const struct hr_shard *files, size_t count, const enum hr_role *roles,
                   enum hr_role role, struct hr_error *error)
{
    bool *is_chosen = calloc(count, sizeof *is_chosen);
    for (size_t i = 0; is_chosen && i < count; i++)
        is_chosen[i] = roles[i] == role;
    char *pattern = is_chosen ? hr_pattern_for(files, count, is_chosen) : NULL;
    bool is_made = pattern;
    if (is_made)
        hr_error_append_pattern(error, pattern);
    free(pattern);
    free(is_chosen);
    return is_made;
}

static enum hr_status refuse_unclear(const struct hr_shard *files, size_t count,
                                     const enum hr_role *roles, struct hr_error *error)
{
    size_t at = 0;
    while (at < count && (roles[at] == HR_ROLE_SHARD || roles[at] == HR_ROLE_COMPANION))
        at++;
    if (at == count)
        return HR_OK;
    struct hr_error text;
    hr_error_set(&text, HR_INVALID, "%s %s; to leave such files out, give", files[at].path,
                 roles[at] == HR_ROLE_COPY
                     ? "has the name of another shard but for its compression, so its records may "
                       "come twice"
                     : "is unlike the shards beside it, and may or may not hold records");
    if (!advise(files, count, roles, HR_ROLE_SHARD, &text))
        return hr_fail_no_memory(error);
    hr_error_append(&text, "; to read them, alone or with those, give");
    if (!advise(files, count, roles, roles[at], &text))
        return hr_fail_no_memory(error);
    return hr_error_copy(error, &text);
}

static enum hr_status drop_companions(struct hr_shards *files, size_t first,
                                      struct hr_listing_notes *notes, struct hr_error *error)
{
    struct hr_shard *matches = files->items + first;
    size_t count = files->count - first;
    enum hr_role *roles = calloc(count, sizeof *roles);
    if (!roles)
        return hr_fail_no_memory(error);
    qsort(matches, count, sizeof *matches, hr_shard_compare);
    enum hr_status status = hr_companions_judge(matches, count, roles, error);
    /* This comes first, so that the patterns that it offers leave the companions out too. */
    if (status == HR_OK)
        status = refuse_unclear(matches, count, roles, error);
    files->count = first;
    for (size_t i = 0; i < count; i++) {
        if (roles[i] != HR_ROLE_COMPANION) {
            files->items[files->count++] = matches[i];
            continue;
        }
        if (status == HR_OK)
            status = hr_leave_out(notes, matches[i].path, strlen(matches[i].path), error);
        hr_shard_free(&matches[i]);
    }
    free(roles);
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
