#include "engine/source/find_shards.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/machine.h"
#include "engine/source/listing.h"
#include "io/folder/find.h"
#include "io/storage/url.h"

bool hr_ask_reporter(const void *context, const struct hr_error *reason)
{
    const struct hr_reporter *reporter = context;
    struct hr_progress_info progress = {.activity = "opening", .stall = reason};
    return !reporter->function || reporter->function(reporter->context, &progress);
}

static struct hr_tree_search plan_search(const struct hr_source_settings *settings, bool describes)
{
    return (struct hr_tree_search){
        .patterns = settings->shards.patterns,
        .pattern_count = settings->shards.pattern_count,
        .is_stated = strcmp(settings->scan.format, hr_format_folder.name) == 0,
        .refuses_held_out = !describes && !settings->shards.includes_held_out,
        .includes_held_out = settings->shards.includes_held_out,
        .lists_left_out = describes,
        .index_dir = settings->index_dir,
        .patience = {hr_ask_reporter, &settings->reporter, 0},
    };
}

static enum hr_status find_trees(const struct hr_scan_config *scan, struct hr_tree_search search,
                                 struct hr_shards *shards, struct hr_error *error)
{
    *shards = (struct hr_shards){.storage = &hr_local_files};
    /* Given a token_type, any file passes for tokens. */
    bool may_detect = strcmp(scan->format, "auto") == 0 && scan->options.token_type == HR_BOOL;
    return search.is_stated || may_detect ? hr_trees_find(&search, shards, error) : HR_OK;
}

enum hr_status hr_list_trees(const struct hr_source_settings *settings, struct hr_shards *shards,
                             struct hr_error *error)
{
    return find_trees(&settings->scan, plan_search(settings, true), shards, error);
}

/* search has the names, also for shards that are no trees. */
static enum hr_status find(const struct hr_source_settings *settings, struct hr_tree_search search,
                           const struct hr_remote_config *remote, struct hr_shards *shards,
                           struct hr_error *error)
{
    enum hr_status status = find_trees(&settings->scan, search, shards, error);
    if (status != HR_OK || shards->count)
        return status;
    return hr_shards_find(search.patterns, search.pattern_count, remote, shards, error);
}

/*
 * Local files are opened by their paths. URLs are found by their patterns again: a listing leaves
 * out their secrets, and a bucket tells of a thousand objects in one request.
 */
static enum hr_status find_listed(const struct hr_source_settings *settings,
                                  struct hr_tree_search search, struct hr_remote_config *remote,
                                  struct hr_shards *shards, struct hr_error *error)
{
    const char **paths;
    size_t count;
    struct hr_bytes listing = settings->shards.listing;
    const char *pins = remote->listed_pins = hr_listing_take_pins(&listing);
    enum hr_status status = hr_listing_paths(listing, &paths, &count, error);
    if (status != HR_OK)
        return status;
    bool has_url = false;
    for (size_t i = 0; i < count; i++)
        has_url |= hr_url_scheme_size(paths[i]) > 0;
    if (!has_url) {
        search.patterns = paths;
        search.pattern_count = count;
    }
    status = find(settings, search, remote, shards, error);
    free(paths);
    /* A position has taken the run back to an earlier commit than the listing is of. */
    bool is_outdated = pins && shards->pins && strcmp(pins, shards->pins) != 0;
    return status == HR_OK && !is_outdated ? hr_listing_filter(listing, shards, error) : status;
}

static enum hr_status list(const struct hr_source_settings *settings, bool describes,
                           struct hr_memory *memory, struct hr_remote **shared,
                           struct hr_shards *shards, struct hr_error *error)
{
    struct hr_remote_config remote = {
        .shared = shared,
        .keys = settings->shards.keys,
        .cache_dir = settings->shards.cache_dir,
        .cache_limit_bytes = settings->shards.cache_limit_bytes,
        .threads_max = settings->threads,
        .memory = memory,
        .connections_max = hr_machine_descriptors() / 4,
        .timeout_ns = settings->shards.remote_timeout_ns,
        .saved_pins = settings->shards.saved_pins,
        .given_pins = settings->shards.given_pins,
        .keep_waiting = hr_ask_reporter,
        .context = &settings->reporter,
    };
    struct hr_tree_search search = plan_search(settings, describes);
    if (settings->shards.listing.size)
        return find_listed(settings, search, &remote, shards, error);
    return find(settings, search, &remote, shards, error);
}

enum hr_status hr_list_shards(const struct hr_source_settings *settings, struct hr_shards *shards,
                              struct hr_error *error)
{
    return list(settings, true, NULL, NULL, shards, error);
}

enum hr_status hr_find_shards(const struct hr_source_settings *settings, struct hr_memory *memory,
                              struct hr_remote **shared, struct hr_shards *shards,
                              struct hr_error *error)
{
    enum hr_status status = list(settings, false, memory, shared, shards, error);
    if (status == HR_OK && shards->notes.held_out && !settings->shards.listing.size &&
        (!settings->shards.includes_held_out || shards->notes.is_ambiguous)) {
        status = hr_fail(error, HR_INVALID, "%s", shards->notes.held_out);
        hr_shards_free(shards);
    }
    hr_listing_notes_clear(&shards->notes);
    return status;
}
