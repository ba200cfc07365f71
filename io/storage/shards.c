#include "io/storage/shards.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"

const char *hr_shard_lasting_name(const struct hr_shard *shard)
{
    return shard->tree ? shard->tree->digest : basename(shard->path);
}

void hr_shard_locate(const struct hr_shard *shard, uint64_t place, int64_t offset,
                     struct hr_error *error)
{
    if (!shard->tree || place >= shard->tree->file_count) {
        hr_error_locate(error, shard->path, (int64_t)place, offset);
        return;
    }
    char path[PATH_MAX];
    hr_tree_path(shard->tree, shard->path, place, path);
    hr_error_locate(error, path, -1, -1);
}

enum hr_status hr_shards_add(struct hr_shards *shards, struct hr_shard shard,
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
    shard.path = strdup(shard.path);
    if (!shard.path)
        return hr_fail_no_memory(error);
    shards->items[shards->count++] = shard;
    return HR_OK;
}

enum hr_status hr_shards_move_trees(struct hr_shards *from, struct hr_shards *to,
                                    struct hr_error *error)
{
    for (size_t i = 0; i < from->count; i++) {
        enum hr_status status = hr_shards_add(to, from->items[i], error);
        if (status != HR_OK)
            return status;
        from->items[i].tree = NULL;
    }
    return HR_OK;
}

int hr_shard_compare(const void *left, const void *right)
{
    return strcmp(((const struct hr_shard *)left)->path, ((const struct hr_shard *)right)->path);
}

enum hr_status hr_notes_add_split(struct hr_listing_notes *notes, const char *config,
                                  const char *name, const char *files, struct hr_error *error)
{
    struct hr_split_info **splits =
        files ? reallocarray(notes->splits, notes->split_count + 1, sizeof(struct hr_split_info *))
              : NULL;
    if (!splits)
        return hr_fail_no_memory(error);
    notes->splits = splits;
    struct hr_split_info *split =
        malloc(sizeof *split + (config ? strlen(config) : 0) + strlen(name) + strlen(files) + 3);
    if (!split)
        return hr_fail_no_memory(error);
    char *own_name = (char *)(split + 1);
    char *own_files = stpcpy(own_name, name) + 1;
    char *own_config = stpcpy(own_files, files) + 1;
    stpcpy(own_config, config ? config : "");
    *split = (struct hr_split_info){config ? own_config : NULL, own_name, own_files};
    splits[notes->split_count++] = split;
    return HR_OK;
}

void hr_listing_notes_clear(struct hr_listing_notes *notes)
{
    for (size_t i = 0; i < notes->split_count; i++)
        free(notes->splits[i]);
    free(notes->splits);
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
    hr_tree_destroy(shard->tree);
    free(shard->path);
}

void hr_shards_free(struct hr_shards *shards)
{
    if (shards->storage && shards->storage->close)
        shards->storage->close(shards->storage->state);
    for (size_t i = 0; i < shards->count; i++)
        hr_shard_free(&shards->items[i]);
    free(shards->items);
    free(shards->pins);
    hr_listing_notes_clear(&shards->notes);
    *shards = (struct hr_shards){0};
}
