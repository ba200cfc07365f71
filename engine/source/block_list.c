#include "engine/source/block_list.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "engine/source/watch.h"
#include "io/index/words.h"

#define KIND "blocks"

struct lister {
    const struct hr_source *source;
    struct hr_shard_set *set;
    struct hr_block_rule rule;
    uint64_t key; /* Of its file in the index folder. */
    uint64_t capacity;
    uint64_t shard_start;
};

static size_t starts_bytes(const struct hr_blocks *blocks)
{
    return (blocks->count + 1) * sizeof *blocks->starts;
}

/* Whether each record is in one block, and each block in one shard. */
static bool covers_shards(const struct hr_shard_set *set)
{
    const uint64_t *start = set->blocks.starts;
    const uint64_t *end = start + set->blocks.count;
    for (size_t i = 0; i <= set->count; i++) {
        while (start < end && start[0] < set->record_starts[i] && start[0] < start[1])
            start++;
        if (*start != set->record_starts[i])
            return false;
    }
    return start == end;
}

static bool load(const struct lister *lister)
{
    struct hr_blocks *blocks = &lister->set->blocks;
    if (!hr_index_load_words(&lister->source->index, KIND, lister->key, &blocks->starts,
                             &blocks->count))
        return false;
    blocks->count--;
    if (!covers_shards(lister->set))
        hr_blocks_free(blocks);
    return blocks->starts != NULL;
}

static bool add_start(void *context, uint64_t place)
{
    struct lister *lister = context;
    struct hr_blocks *blocks = &lister->set->blocks;
    if (blocks->count == lister->capacity) {
        lister->capacity = hr_max(2 * lister->capacity, 64);
        uint64_t *starts = reallocarray(blocks->starts, lister->capacity, sizeof *starts);
        if (!starts)
            return false;
        blocks->starts = starts;
    }
    blocks->starts[blocks->count++] = lister->shard_start + place;
    return true;
}

static enum hr_status cut_shards(void *context, struct hr_io_counters *counters,
                                 const _Atomic bool *stop, struct hr_error *error)
{
    struct lister *lister = context;
    const struct hr_source *source = lister->source;
    struct hr_shard_set *set = lister->set;
    struct hr_error failure;
    struct hr_reader *reader;
    enum hr_status status = hr_reader_open(source->reading, counters, &reader, &failure);
    for (size_t i = 0; status == HR_OK && i < set->count; i++) {
        /* Relaxed: it guards no data. */
        if (stop && atomic_load_explicit(stop, memory_order_relaxed))
            status = hr_fail(&failure, HR_CANCELLED, "opening was cancelled");
        else
            status = hr_shard_cut_blocks(&source->index, hr_set_shard(set, i), lister->rule, reader,
                                         add_start, lister, &failure);
        lister->shard_start = set->record_starts[i + 1];
    }
    hr_reader_close(reader);
    if (status != HR_OK)
        return hr_error_copy(error, &failure);
    if (!add_start(lister, 0))
        return hr_fail_no_memory(error);
    hr_index_save_words(&source->index, KIND, lister->key, set->blocks.starts, set->blocks.count);
    /* The total follows the starts, and is no block. */
    set->blocks.count--;
    return HR_OK;
}

enum hr_status hr_set_list_blocks(struct hr_shard_set *set, const struct hr_source *source,
                                  uint64_t block_bytes, struct hr_error *error)
{
    uint64_t record_bytes =
        hr_max(set->byte_starts[set->count] / set->record_starts[set->count], 1);
    struct lister lister = {
        source, set, {block_bytes, record_bytes}, .key = hr_derive(set->digest, block_bytes)};
    enum hr_status status = load(&lister)
                                ? HR_OK
                                : hr_watch_run(source->settings->reporter, source->shards.storage,
                                               cut_shards, &lister, error);
    if (status == HR_OK && !hr_blocks_bundle(&set->blocks))
        status = hr_fail_no_memory(error);
    if (status == HR_OK &&
        !hr_memory_charge(source->scan.memory, starts_bytes(&set->blocks), HR_NEED_NOW))
        status =
            hr_fail(error, HR_LIMIT, "there is no room for the list of blocks; memory_limit is %s",
                    hr_format_size(hr_memory_usage(source->scan.memory).limit_bytes).text);
    if (status != HR_OK)
        hr_blocks_free(&set->blocks);
    return status;
}

void hr_set_free_blocks(struct hr_shard_set *set, const struct hr_source *source)
{
    if (set->blocks.starts)
        hr_memory_refund(source->scan.memory, starts_bytes(&set->blocks));
    hr_blocks_free(&set->blocks);
}
