#include "engine/source/find_shards.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/machine.h"
#include "engine/source/listing.h"
#include "engine/source/watch.h"
#include "io/storage/url.h"

static bool keep_waiting(const void *context)
{
    const struct hr_reporter *reporter = context;
    return hr_watch_report(&(struct hr_watch){.reporter = *reporter}, 0, 0,
                           (struct hr_slow_read){0});
}

/*
 * Local files are opened by their paths. URLs are found by their patterns again: a listing leaves
 * out their secrets, and a bucket tells of a thousand objects in one request.
 */
static enum hr_status find_listed(const struct hr_shard_settings *wanted,
                                  const struct hr_remote_config *remote, struct hr_shards *shards,
                                  struct hr_error *error)
{
    const char **paths;
    size_t count;
    enum hr_status status = hr_listing_paths(wanted->listing, &paths, &count, error);
    if (status != HR_OK)
        return status;
    bool has_url = false;
    for (size_t i = 0; i < count; i++)
        has_url |= hr_url_scheme_size(paths[i]) > 0;
    status = has_url
                 ? hr_shards_find(wanted->patterns, wanted->pattern_count, remote, shards, error)
                 : hr_shards_find(paths, count, remote, shards, error);
    free(paths);
    return status == HR_OK ? hr_listing_filter(wanted->listing, shards, error) : status;
}

static enum hr_status list(const struct hr_source_settings *settings, struct hr_memory *memory,
                           struct hr_remote **shared, struct hr_shards *shards,
                           struct hr_error *error)
{
    struct hr_remote_config remote = {
        .shared = shared,
        .keys = settings->shards.keys,
        .threads_max = settings->threads,
        .memory = memory,
        .connections_max = hr_machine_descriptors() / 4,
        .timeout_ns = settings->shards.remote_timeout_ns,
        .keep_waiting = keep_waiting,
        .context = &settings->reporter,
    };
    if (settings->shards.listing.size)
        return find_listed(&settings->shards, &remote, shards, error);
    return hr_shards_find(settings->shards.patterns, settings->shards.pattern_count, &remote,
                          shards, error);
}

enum hr_status hr_list_shards(const struct hr_source_settings *settings, struct hr_shards *shards,
                              struct hr_error *error)
{
    return list(settings, NULL, NULL, shards, error);
}

enum hr_status hr_find_shards(const struct hr_source_settings *settings, struct hr_memory *memory,
                              struct hr_remote **shared, struct hr_shards *shards,
                              struct hr_error *error)
{
    enum hr_status status = list(settings, memory, shared, shards, error);
    if (status == HR_OK && shards->notes.held_out && !settings->shards.includes_held_out &&
        !settings->shards.listing.size) {
        status = hr_fail(error, HR_INVALID, "%s", shards->notes.held_out);
        hr_shards_free(shards);
    }
    hr_listing_notes_clear(&shards->notes);
    return status;
}
