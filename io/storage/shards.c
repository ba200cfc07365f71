#include "io/storage/shards.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/list/local_files.h"
#include "io/list/pattern.h"
#include "io/storage/url.h"

struct finding {
    struct hr_shards *shards;
    struct hr_local_search *local;
    const struct hr_remote_config *remote;
};

enum hr_status hr_shards_add(struct hr_shards *shards, const char *path, struct hr_object *object,
                             struct hr_error *error)
{
    if (shards->count == shards->capacity) {
        size_t capacity = hr_max(16, 2 * shards->capacity);
        struct hr_shard *items = reallocarray(shards->items, capacity, sizeof *items);
        if (!items)
            return hr_fail_no_memory(error);
        shards->items = items;
        shards->capacity = capacity;
    }
    char *copy = strdup(path);
    if (!copy)
        return hr_fail_no_memory(error);
    shards->items[shards->count++] = (struct hr_shard){.path = copy, .object = object};
    return HR_OK;
}

static enum hr_status add_name(void *context, const char *name, size_t literal_size,
                               struct hr_error *error)
{
    const struct finding *finding = context;
    struct hr_shards *shards = finding->shards;
    if (literal_size || !hr_url_scheme_size(name))
        return hr_local_search_add(finding->local, name, literal_size);
    if (!finding->remote || !(hr_url_is_bucket(name) || hr_url_is_web(name)))
        return hr_fail(error, HR_UNSUPPORTED,
                       "cannot read %.*s URLs, only s3://, https:// and http://; use the store's "
                       "S3 endpoint, or copy or mount the files",
                       (int)hr_url_scheme_size(name), name);
    enum hr_status status =
        shards->remote ? HR_OK : hr_remote_open(finding->remote, &shards->remote, error);
    return status == HR_OK ? hr_remote_find(shards->remote, name, shards, error) : status;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct hr_shard *)a)->path, ((const struct hr_shard *)b)->path);
}

enum hr_status hr_shards_find(const char *const *patterns, size_t pattern_count,
                              const struct hr_remote_config *remote, struct hr_shards *shards,
                              struct hr_error *error)
{
    *shards = (struct hr_shards){0};
    if (!pattern_count)
        return hr_fail(error, HR_INVALID, "no files were given");
    struct finding finding = {shards, hr_local_search_create(&shards->notes, error), remote};
    if (!finding.local)
        return hr_fail_no_memory(error);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < pattern_count; i++)
        status = hr_pattern_expand(patterns[i], add_name, &finding, error);
    if (status == HR_OK && shards->remote)
        status = hr_remote_settle(shards, error);
    if (status == HR_OK)
        status = hr_local_search_finish(finding.local, shards);
    hr_local_search_destroy(finding.local);
    if (status == HR_OK)
        qsort(shards->items, shards->count, sizeof *shards->items, compare_paths);
    else
        hr_shards_free(shards);
    return status;
}

void hr_listing_notes_clear(struct hr_listing_notes *notes)
{
    for (size_t i = 0; i < notes->left_out_count; i++)
        free(notes->left_out[i]);
    free(notes->left_out);
    free(notes->held_out);
    free(notes->training_pattern);
    *notes = (struct hr_listing_notes){0};
}

void hr_shard_free(struct hr_shard *shard)
{
    if (shard->sidecar)
        hr_shard_free(shard->sidecar);
    free(shard->sidecar);
    free(shard->path);
}

void hr_shards_free(struct hr_shards *shards)
{
    hr_remote_close(shards->remote);
    for (size_t i = 0; i < shards->count; i++)
        hr_shard_free(&shards->items[i]);
    free(shards->items);
    hr_listing_notes_clear(&shards->notes);
    *shards = (struct hr_shards){0};
}
