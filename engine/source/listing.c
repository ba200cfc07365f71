#include "engine/source/listing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Three numbers of 64 bits, what separates them and the closing zero. */
#define ENTRY_BYTES_BESIDE_PATH 64

struct entry {
    uint64_t source;
    uint64_t size_bytes;
    uint64_t version; /* Of an object on a server or of a tree, or 0. */
    bool is_pins;     /* Then path is the source's pins. */
    const char *path;
};

/* Take the first entry off. False if there is no whole one. */
static bool next_entry(struct hr_bytes *listing, struct entry *entry)
{
    const uint8_t *end = listing->size ? memchr(listing->data, '\0', listing->size) : NULL;
    if (!end)
        return false;
    char *at;
    entry->source = strtoull((const char *)listing->data, &at, 10);
    entry->is_pins = strncmp(at, " -", 2) == 0;
    entry->size_bytes = entry->is_pins ? 0 : strtoull(at, &at, 10);
    at += entry->is_pins ? 2 : 0;
    entry->version = *at == '@' ? strtoull(at + 1, &at, 10) : 0;
    entry->path = at + (*at == ' ');
    *listing = (struct hr_bytes){end + 1, listing->size - (size_t)(end + 1 - listing->data)};
    return true;
}

enum hr_status hr_listing_append(struct hr_bytes *listing, size_t source,
                                 const struct hr_shards *shards, struct hr_error *error)
{
    size_t capacity = listing->size + 1;
    if (shards->pins)
        capacity += strlen(shards->pins) + ENTRY_BYTES_BESIDE_PATH;
    for (size_t i = 0; i < shards->count; i++)
        capacity += strlen(shards->items[i].path) + ENTRY_BYTES_BESIDE_PATH;
    char *text = realloc((void *)listing->data, capacity);
    if (!text)
        return hr_fail_no_memory(error);
    listing->data = (const uint8_t *)text;
    if (shards->pins)
        listing->size += 1 + (size_t)snprintf(text + listing->size, capacity - listing->size,
                                              "%zu - %s", source, shards->pins);
    for (const struct hr_shard *shard = shards->items; shard < shards->items + shards->count;
         shard++) {
        char version[ENTRY_BYTES_BESIDE_PATH] = "";
        if ((shard->storage->go_back || shard->tree) && shard->modified_ns)
            (void)snprintf(version, sizeof version, "@%" PRIu64, shard->modified_ns);
        listing->size += 1 + (size_t)snprintf(text + listing->size, capacity - listing->size,
                                              "%zu %" PRIu64 "%s %s", source, shard->size_bytes,
                                              version, shard->path);
    }
    return HR_OK;
}

void hr_listing_free(struct hr_bytes listing)
{
    free((void *)listing.data);
}

struct hr_bytes hr_listing_take(struct hr_bytes *listing, size_t source)
{
    struct hr_bytes whole = *listing;
    struct entry entry;
    for (struct hr_bytes rest = whole; next_entry(&rest, &entry) && entry.source == source;)
        *listing = rest;
    return (struct hr_bytes){whole.data, whole.size - listing->size};
}

const char *hr_listing_take_pins(struct hr_bytes *listing)
{
    struct hr_bytes rest = *listing;
    struct entry entry;
    if (!next_entry(&rest, &entry) || !entry.is_pins)
        return NULL;
    *listing = rest;
    return entry.path;
}

enum hr_status hr_listing_paths(struct hr_bytes listing, const char ***paths, size_t *count,
                                struct hr_error *error)
{
    struct entry entry;
    *count = 0;
    for (struct hr_bytes rest = listing; next_entry(&rest, &entry);)
        ++*count;
    *paths = calloc(*count + 1, sizeof **paths);
    if (!*paths)
        return hr_fail_no_memory(error);
    for (size_t i = 0; next_entry(&listing, &entry); i++)
        (*paths)[i] = entry.path;
    return HR_OK;
}

static enum hr_status refuse_change(enum hr_status status, const char *path, const char *change,
                                    struct hr_error *error)
{
    hr_error_set(error, status, "%s since it was listed; shards must stay as they are during a run",
                 change);
    hr_error_locate(error, path, -1, -1);
    return status;
}

/* Both are in name order. */
enum hr_status hr_listing_filter(struct hr_bytes listing, struct hr_shards *shards,
                                 struct hr_error *error)
{
    enum hr_status status = HR_OK;
    struct entry entry;
    bool has_entry = next_entry(&listing, &entry);
    size_t kept = 0;
    for (size_t i = 0; i < shards->count; i++) {
        struct hr_shard shard = shards->items[i];
        if (!has_entry || strcmp(shard.path, entry.path) != 0) {
            hr_shard_free(&shard);
            continue;
        }
        bool is_same = shard.size_bytes == entry.size_bytes;
        if (entry.version && entry.version != shard.modified_ns)
            is_same = shard.storage->go_back &&
                      shard.storage->go_back(&shard, entry.size_bytes, entry.version);
        if (status == HR_OK && !is_same)
            status = refuse_change(HR_IO, entry.path,
                                   shard.tree ? "files in this folder have come, gone or changed"
                                              : "the file has changed",
                                   error);
        shards->items[kept++] = shard;
        has_entry = next_entry(&listing, &entry);
    }
    shards->count = kept;
    return status == HR_OK && has_entry
               ? refuse_change(HR_NOT_FOUND, entry.path, "the file has gone", error)
               : status;
}
