#include "io/remote/match.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/list/companions.h"
#include "io/list/names.h"
#include "io/list/table_folders.h"
#include "io/storage/url.h"

struct search {
    struct hr_listing listing;
    const char *pattern;
    size_t literal_size; /* The leading folders, which have no wildcard. */
    struct hr_shards *shards;
    struct hr_lookout lookout;
    struct hr_error *error;
};

bool hr_key_is_pattern(const char *key)
{
    return !*key || key[strlen(key) - 1] == '/' || strpbrk(key, HR_WILDCARDS);
}

struct hr_object *hr_bucket_object(struct hr_remote *remote, struct hr_bucket *bucket,
                                   const char *key)
{
    char *name = hr_format_text("%s%s", bucket->root, key);
    const char *path = name ? name + strlen(bucket->root) - 1 : NULL;
    char *target = path ? hr_url_encode(path, strlen(path), "/") : NULL;
    struct hr_object *object =
        target ? hr_object_create(remote, bucket->server, bucket, name, target, "") : NULL;
    free(name);
    free(target);
    return object;
}

void hr_object_learn(struct hr_object *object, const struct hr_listed *entry)
{
    object->state = HR_OBJECT_KNOWN;
    object->size_bytes = entry->size_bytes;
    object->version = entry->version;
}

enum hr_status hr_shards_add_object(struct hr_shards *shards, struct hr_object *object,
                                    struct hr_error *error)
{
    return object ? hr_shards_add(shards, hr_shard_of_object(object), error)
                  : hr_fail_no_memory(error);
}

/* HR_END stops the listing at the first name that the glob matches. */
static enum hr_status look_at(void *glob, const struct hr_listed *entry)
{
    char key[HR_PART_BYTES];
    (void)snprintf(key, sizeof key, "%.*s", (int)strlen(entry->key) - entry->is_folder, entry->key);
    return fnmatch(glob, hr_base_name(key), 0) == 0 ? HR_END : HR_OK;
}

static bool folder_holds(void *context, const char *folder, const char *glob)
{
    struct hr_listing listing = ((const struct search *)context)->listing;
    size_t bucket_size = strlen(listing.bucket->root);
    if (strlen(folder) < bucket_size)
        return false;
    char prefix[HR_PART_BYTES];
    (void)snprintf(prefix, sizeof prefix, "%s%.*s", folder + bucket_size,
                   (int)strcspn(glob, HR_WILDCARDS), glob);
    listing.prefix = prefix;
    listing.stops_at_folders = true;
    listing.visit = look_at;
    listing.context = (void *)glob;
    struct hr_error ignored;
    return hr_remote_list(&listing, &ignored) == HR_END;
}

static enum hr_status refuse_sub_folder(const struct search *search, char *url, const char *key)
{
    enum hr_status status = hr_refuse_logged_tables(
        &search->lookout, "", &(struct hr_shard){.path = url}, 1, search->error);
    if (status != HR_OK)
        return status;
    return hr_fail(search->error, HR_INVALID,
                   "%s holds the sub-folder %.*s; name the folders or files that you mean, or end "
                   "the pattern with /** to read every file below it",
                   search->listing.name, (int)(strrchr(key, '/') - key), key);
}

/* Note the companion that the key is, or the folder of that kind that it lies in. */
static enum hr_status leave_out(const struct search *search, const char *key)
{
    char name[HR_PART_BYTES] = "";
    const char *end = key + search->literal_size;
    while (*end && !hr_is_companion(name))
        end = hr_take_part(end, name);
    char url[2 * HR_PART_BYTES];
    (void)snprintf(url, sizeof url, "%s%.*s", search->listing.bucket->root,
                   (int)(end - key) - (end[-1] == '/'), key);
    return hr_leave_out(&search->shards->notes, url, strlen(url), search->error);
}

static enum hr_status visit(void *context, const struct hr_listed *entry)
{
    struct search *search = context;
    size_t size = strlen(entry->key);
    /* Consoles make a folder by storing an empty object whose key ends with a slash. */
    if (size <= search->literal_size || (!entry->is_folder && entry->key[size - 1] == '/'))
        return HR_OK;
    struct hr_glob glob = {.rest = search->pattern + search->literal_size};
    enum hr_glob_outcome outcome = hr_glob_match(glob, entry->key + search->literal_size);
    if (outcome == HR_GLOB_MISSED)
        return HR_OK;
    if (outcome == HR_GLOB_LEFT_OUT)
        return leave_out(search, entry->key);
    if (entry->is_folder) {
        struct hr_listing inner = search->listing;
        inner.prefix = entry->key;
        inner.stops_at_folders = false;
        return hr_remote_list(&inner, search->error);
    }
    if (outcome != HR_GLOB_MATCHED) {
        char url[2 * HR_PART_BYTES];
        (void)snprintf(url, sizeof url, "%s%s", search->listing.bucket->root, entry->key);
        if (outcome == HR_GLOB_FURTHER_DOWN || !hr_is_in_saved_split(&search->lookout, url))
            return refuse_sub_folder(search, url, entry->key);
    }
    struct hr_object *object =
        hr_bucket_object(search->listing.remote, search->listing.bucket, entry->key);
    if (object)
        hr_object_learn(object, entry);
    return hr_shards_add_object(search->shards, object, search->error);
}

enum hr_status hr_bucket_match(struct hr_remote *remote, struct hr_bucket *bucket,
                               const char *pattern, struct hr_shards *shards,
                               struct hr_error *error)
{
    size_t prefix_size = strcspn(pattern, HR_WILDCARDS);
    const char *wild = pattern + prefix_size;
    const char *slash = memrchr(pattern, '/', prefix_size);
    char prefix[HR_PART_BYTES];
    char name[sizeof error->shard];
    (void)snprintf(prefix, sizeof prefix, "%.*s", (int)prefix_size, pattern);
    (void)snprintf(name, sizeof name, "%s%s", bucket->root, pattern);
    /* Where the pattern goes on into folders, one long listing beats a request for each. */
    bool is_shallow = *wild && !strchr(wild, '/') && !strstr(wild, "**");
    struct search search = {
        .listing = {remote, bucket, name, prefix, is_shallow, visit, &search},
        .pattern = pattern,
        .literal_size = slash ? (size_t)(slash + 1 - pattern) : 0,
        .shards = shards,
        .lookout = {.finds = folder_holds, .context = &search},
        .error = error,
    };
    size_t count_before = shards->count;
    size_t left_out_before = shards->notes.left_out_count;
    enum hr_status status = hr_remote_list(&search.listing, error);
    if (status == HR_OK && shards->count > count_before)
        status = hr_refuse_logged_tables(&search.lookout, name, shards->items + count_before,
                                         shards->count - count_before, error);
    if (status != HR_OK)
        return status;
    if (shards->count > count_before)
        return hr_judge_matches(name, shards, count_before, &shards->notes, error);
    return hr_fail_no_match(name, *wild, shards->notes.left_out_count > left_out_before, error);
}
