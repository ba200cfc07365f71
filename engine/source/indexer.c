#include "engine/source/indexer.h"

#include "io/index/beside.h"
#include "io/index/parallel.h"
#include "io/shard_reader.h"

struct indexer {
    struct hr_index *index;
    const struct hr_reader_config *reading;
    struct hr_scan_team team;
    const char *output; /* The folder to write .hridx files to, or NULL. */
};

static const struct hr_index_summary no_summary = {.first_damage = HR_NO_DAMAGE};

static enum hr_status open_thread(struct hr_pass_thread *thread, struct hr_error *error)
{
    struct indexer *indexer = thread->context;
    struct hr_index_tools *tools = thread->state;
    *tools = (struct hr_index_tools){.stop = thread->stop, .team = &indexer->team};
    hr_scan_team_join(&indexer->team);
    return hr_index_tools_open(tools, indexer->index, indexer->reading, &thread->counters, error);
}

static void close_thread(struct hr_pass_thread *thread, bool may_help)
{
    struct hr_index_tools *tools = thread->state;
    hr_scan_team_leave(tools->team);
    if (may_help)
        hr_scan_team_help(tools);
    hr_index_tools_close(tools);
}

static bool load(void *context, size_t shard)
{
    struct indexer *indexer = context;
    if (hr_index_load_shard(indexer->index, shard))
        return true;
    indexer->index->summaries[shard] = no_summary;
    return false;
}

/* A table carries its own index, in its footer or its headers. */
static bool travels(const struct hr_index *index)
{
    return !index->scan.usual || !index->scan.usual->table;
}

static enum hr_status build(struct hr_pass_thread *thread, size_t shard, struct hr_error *error)
{
    struct indexer *indexer = thread->context;
    struct hr_index *index = indexer->index;
    struct hr_index_tools *tools = thread->state;
    if (!indexer->output && travels(index) && hr_index_import(index, shard, tools->reader))
        return HR_OK;
    tools->helped_bytes = 0;
    enum hr_status status = hr_shard_count(index, shard, tools, &index->summaries[shard], error);
    thread->helped_bytes += tools->helped_bytes;
    return status;
}

static enum hr_status export(struct hr_pass_thread *thread, size_t shard, struct hr_error *error) {
    const struct indexer *indexer = thread->context;
    const struct hr_index_tools *tools = thread->state;
    return indexer->output && travels(indexer->index)
               ? hr_index_export(indexer->index, shard, indexer->output, tools->reader, error)
               : HR_OK;
}

static bool has_manifest(void *context)
{
    return hr_index_has_manifest(((struct indexer *)context)->index);
}

static bool load_manifest(void *context)
{
    return hr_index_load_manifest(((struct indexer *)context)->index);
}

static void save_manifest(void *context)
{
    hr_index_save_manifest(((struct indexer *)context)->index);
}

static const struct hr_pass_kind indexing = {
    .activity = "indexing",
    .state_bytes = sizeof(struct hr_index_tools),
    /* An io_uring and its eventfd, the shard, and the index file with its folder. */
    .descriptors = 5,
    .part_bytes = HR_SCAN_PART_BYTES,
    .open_thread = open_thread,
    .close_thread = close_thread,
    .load = load,
    .build = build,
    .finish = export,
    .has_manifest = has_manifest,
    .load_manifest = load_manifest,
    .save_manifest = save_manifest,
};

enum hr_status hr_index_complete(struct hr_index *index, const struct hr_source_settings *settings,
                                 const struct hr_reader_config *reading,
                                 struct hr_index_share share, struct hr_error *error)
{
    for (size_t i = 0; i < index->shards->count; i++)
        index->summaries[i] = no_summary;
    struct indexer indexer = {
        .index = index,
        .reading = reading,
        .team = HR_SCAN_TEAM(HR_SCAN_PART_BYTES),
        .output = share.is_all_it_does ? settings->index_output : NULL,
    };
    return hr_pass_run(&(struct hr_pass_config){.kind = &indexing,
                                                .context = &indexer,
                                                .index = index,
                                                .share = share,
                                                .threads = settings->threads,
                                                .reporter = settings->reporter},
                       error);
}
