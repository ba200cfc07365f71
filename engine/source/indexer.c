#include "engine/source/indexer.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/index/beside.h"
#include "io/index/parallel.h"
#include "io/read/reader_kind.h"
#include "io/shard_reader.h"

/* Where a shard takes a few small requests, so many are indexed at once. */
#define WAITING_THREADS 128

/*
 * A server is asked for the .hridx of so many shards, spread over the source. If it has none, it is
 * not asked for the rest: each miss takes a round trip, and may count against a rate limit.
 */
#define SAMPLED_SHARDS ((size_t)16)
#define SAMPLING_LOCK_KEY UINT64_C(0x6872696478000000)

struct indexer {
    struct hr_index *index;
    struct hr_reader_config reading;
    struct hr_scan_team team;
    const char *output; /* The folder to write .hridx files to, or NULL. */

    bool *is_sought; /* For each shard: whether its .hridx has been looked for. */
    /* Relaxed: they count what that came to, and guard no data. */
    _Atomic size_t imported;
    _Atomic size_t missed;
};

static const struct hr_index_summary no_summary = {.first_damage = HR_NO_DAMAGE};

static enum hr_status open_thread(struct hr_pass_thread *thread, struct hr_error *error)
{
    struct indexer *indexer = thread->context;
    struct hr_index_tools *tools = thread->state;
    *tools = (struct hr_index_tools){.stop = thread->stop, .team = &indexer->team};
    hr_scan_team_join(&indexer->team);
    return hr_index_tools_open(tools, indexer->index, &indexer->reading, &thread->counters, error);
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

/* A table carries its own index, in its footer or its headers, and a tree's is its listing. */
static bool travels(const struct hr_index *index)
{
    return !index->scan.usual || (!index->scan.usual->table && !index->shards->items->tree);
}

static size_t count_of(const _Atomic size_t *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

/* Whether the shard's index could be had without a scan. */
static bool import(struct indexer *indexer, size_t shard, struct hr_reader *reader)
{
    struct hr_index *index = indexer->index;
    if (indexer->output || !travels(index) || indexer->is_sought[shard])
        return false;
    if (hr_index_migrate(index, shard, reader))
        return true;
    bool is_remote = index->shards->items[shard].storage->has_latency;
    if (is_remote && !count_of(&indexer->imported) && count_of(&indexer->missed) >= SAMPLED_SHARDS)
        return false;
    bool is_imported = hr_index_import(index, shard, reader);
    indexer->is_sought[shard] = !is_imported;
    if (is_remote)
        atomic_fetch_add_explicit(is_imported ? &indexer->imported : &indexer->missed, 1,
                                  memory_order_relaxed);
    return is_imported;
}

static enum hr_status only_import(struct hr_pass_thread *thread, size_t shard,
                                  struct hr_error *error)
{
    (void)error;
    const struct hr_index_tools *tools = thread->state;
    if (!import(thread->context, shard, tools->reader))
        ((struct indexer *)thread->context)->index->summaries[shard] = no_summary;
    return HR_OK;
}

static enum hr_status build(struct hr_pass_thread *thread, size_t shard, struct hr_error *error)
{
    struct indexer *indexer = thread->context;
    struct hr_index *index = indexer->index;
    struct hr_index_tools *tools = thread->state;
    if (import(indexer, shard, tools->reader))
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

static const struct hr_pass_kind sampling = {
    .activity = "opening",
    .hides_progress = true,
    .state_bytes = sizeof(struct hr_index_tools),
    .descriptors = 3,
    .part_bytes = UINT64_MAX,
    .open_thread = open_thread,
    .close_thread = close_thread,
    .load = load,
    .build = only_import,
};

static enum hr_status sample_server(struct hr_pass_config config, struct hr_error *error)
{
    config.kind = &sampling;
    config.lock_key = SAMPLING_LOCK_KEY;
    /* This share is the shards 0, step, 2 * step and so on. */
    uint64_t step = hr_max(config.index->shards->count / SAMPLED_SHARDS, 1);
    config.share = (struct hr_index_share){0, step, true};
    config.waiting_threads = 2 * SAMPLED_SHARDS;
    return hr_pass_run(&config, error);
}

/* A large shard that is scanned keeps enough in flight by itself. */
static uint64_t shards_at_once(const struct indexer *indexer)
{
    const struct hr_shards *shards = indexer->index->shards;
    if (!travels(indexer->index) || count_of(&indexer->imported) > count_of(&indexer->missed))
        return WAITING_THREADS;
    uint64_t largest_bytes = 1;
    for (size_t i = 0; i < shards->count; i++)
        largest_bytes = hr_max(largest_bytes, shards->items[i].size_bytes);
    return hr_min(hr_storage_pace(shards->storage, 1).ahead_bytes / largest_bytes, WAITING_THREADS);
}

static enum hr_status index_from_server(struct indexer *indexer, struct hr_pass_config config,
                                        struct hr_error *error)
{
    if (!config.share.is_all_it_does && hr_index_load_manifest(indexer->index))
        return HR_OK;
    /* The storage reads URLs itself, so a ring for each thread would be wasted. */
    indexer->reading.kind = &hr_reader_pread;
    enum hr_status status =
        travels(indexer->index) && !indexer->output ? sample_server(config, error) : HR_OK;
    config.waiting_threads = shards_at_once(indexer);
    return status == HR_OK ? hr_pass_run(&config, error) : status;
}

enum hr_status hr_index_complete(struct hr_index *index, const struct hr_source_settings *settings,
                                 const struct hr_reader_config *reading,
                                 struct hr_index_share share, struct hr_error *error)
{
    for (size_t i = 0; i < index->shards->count; i++)
        index->summaries[i] = no_summary;
    struct indexer indexer = {
        .index = index,
        .reading = *reading,
        .team = HR_SCAN_TEAM(HR_SCAN_PART_BYTES),
        .output = share.is_all_it_does ? settings->index_output : NULL,
        .is_sought = calloc(index->shards->count, sizeof(bool)),
    };
    if (!indexer.is_sought)
        return hr_fail_no_memory(error);
    struct hr_pass_config config = {.kind = &indexing,
                                    .context = &indexer,
                                    .index = index,
                                    .share = share,
                                    .threads = settings->threads,
                                    .reporter = settings->reporter};
    enum hr_status status = index->shards->storage->has_latency
                                ? index_from_server(&indexer, config, error)
                                : hr_pass_run(&config, error);
    free(indexer.is_sought);
    return status;
}
