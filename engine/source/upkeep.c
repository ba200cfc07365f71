#include "engine/source/upkeep.h"

#include "engine/source/measurer.h"
#include "io/index/eviction.h"

static bool is_bounded(const struct hr_source *source)
{
    return hr_index_is_bounded(&source->index.folders, source->settings->index_limit);
}

void hr_source_lease_index(struct hr_source *source)
{
    if (is_bounded(source))
        hr_index_lease_take(&source->index_lease, &source->index, "index", "manifest");
}

void hr_source_lease_lengths(const struct hr_source *source, const struct hr_length_files *files,
                             struct hr_index_lease *lease)
{
    if (is_bounded(source))
        hr_index_lease_take(lease, &source->index, files->ending, files->ending);
}

/* A run reads its lengths only now and then, but needs them again when it is resumed. */
static void lease_stored_lengths(struct hr_source *source)
{
    if (!source->preparation || !source->shard_starts || !is_bounded(source))
        return;
    struct hr_length_files files = hr_length_files(&source->index, hr_measured_digest(source));
    if (hr_length_files_have_manifest(&files))
        hr_source_lease_lengths(source, &files, &source->lengths_lease);
}

static bool uses_folder(const struct hr_source *source)
{
    return source->index.folder ||
           (source->fingerprint.heads && hr_fingerprint_is_cached(&source->shards));
}

void hr_sources_bound_index_folder(struct hr_source *sources, size_t count)
{
    const struct hr_source_settings *settings = NULL;
    for (struct hr_source *source = sources; source < sources + count; source++) {
        lease_stored_lengths(source);
        if (uses_folder(source))
            settings = source->settings;
    }
    struct hr_index_folders folders = {0};
    if (settings && hr_index_folders_find(settings->index_dir, &folders, NULL) == HR_OK)
        hr_index_evict(&folders, settings->index_limit);
    hr_index_folders_free(&folders);
}
