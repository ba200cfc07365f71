#include "engine/source/block_list.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "base/error.h"
#include "base/text.h"
#include "engine/source/watch.h"

struct lister {
    struct hr_source *source;
    struct hr_block_rule rule;
    char ending[32]; /* Of its file in the index folder. */
    uint64_t capacity;
    uint64_t shard_start;
};

/* ---- The index folder ---- */

/* The file has this, and then the starts. */
struct head {
    uint64_t count;
    uint64_t seal;
};

static size_t starts_bytes(const struct hr_blocks *blocks)
{
    return (blocks->count + 1) * sizeof *blocks->starts;
}

static uint64_t seal_of(const struct hr_source *source)
{
    const struct hr_index *index = &source->index;
    uint32_t summaries =
        hr_crc32c(index->summaries, source->shards.count * sizeof *index->summaries);
    uint32_t starts = hr_crc32c(source->blocks.starts, starts_bytes(&source->blocks));
    return hr_derive(index->manifest_stamp, (uint64_t)summaries << 32 | starts);
}

/* Whether each record is in one block, and each block in one shard. */
static bool covers_shards(const struct hr_source *source)
{
    const uint64_t *start = source->blocks.starts;
    const uint64_t *end = start + source->blocks.count;
    for (size_t i = 0; i <= source->shards.count; i++) {
        while (start < end && start[0] < source->shard_starts[i] && start[0] < start[1])
            start++;
        if (*start != source->shard_starts[i])
            return false;
    }
    return start == end;
}

static bool load(const struct lister *lister)
{
    struct hr_source *source = lister->source;
    struct hr_blocks *blocks = &source->blocks;
    char path[PATH_MAX];
    hr_index_find_set_file(&source->index, lister->ending, path);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    struct head head;
    bool is_good = hr_index_file_read(file, &head, sizeof head, 0) &&
                   head.count < (uint64_t)lseek(file, 0, SEEK_END) / sizeof *blocks->starts;
    blocks->count = is_good ? head.count : 0;
    is_good = is_good && (blocks->starts = malloc(starts_bytes(blocks))) &&
              hr_index_file_read(file, blocks->starts, starts_bytes(blocks), sizeof head) &&
              head.seal == seal_of(source) && covers_shards(source);
    close(file);
    if (!is_good)
        hr_blocks_free(blocks);
    return is_good;
}

/* It only saves time, so a failure is ignored. */
static void save(const struct lister *lister)
{
    const struct hr_blocks *blocks = &lister->source->blocks;
    struct head head = {blocks->count, seal_of(lister->source)};
    struct hr_atomic_file *file;
    enum hr_status status = hr_index_create_set_file(&lister->source->index, lister->ending, &file);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, &head, sizeof head, NULL);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, blocks->starts, starts_bytes(blocks), NULL);
    if (status == HR_OK)
        status = hr_atomic_file_publish(file, NULL);
    (void)status;
    hr_atomic_file_close(file);
}

/* ---- Cutting ---- */

static bool add_start(void *context, uint64_t place)
{
    struct lister *lister = context;
    struct hr_blocks *blocks = &lister->source->blocks;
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
    struct hr_source *source = lister->source;
    struct hr_error failure;
    struct hr_reader *reader;
    enum hr_status status = hr_reader_open(source->reading, counters, &reader, &failure);
    for (size_t i = 0; status == HR_OK && i < source->shards.count; i++) {
        /* Relaxed: it guards no data. */
        if (stop && atomic_load_explicit(stop, memory_order_relaxed))
            status = hr_fail(&failure, HR_CANCELLED, "opening was cancelled");
        else
            status = hr_shard_cut_blocks(&source->index, i, lister->rule, reader, add_start, lister,
                                         &failure);
        lister->shard_start = source->shard_starts[i + 1];
    }
    hr_reader_close(reader);
    if (status != HR_OK)
        return hr_error_copy(error, &failure);
    /* The total follows the starts, and is no block. */
    if (!add_start(lister, 0))
        return hr_fail_no_memory(error);
    source->blocks.count--;
    save(lister);
    return HR_OK;
}

enum hr_status hr_source_list_blocks(struct hr_source *source, uint64_t block_bytes,
                                     struct hr_error *error)
{
    struct lister lister = {.source = source, .rule = {block_bytes, source->record_bytes}};
    (void)snprintf(lister.ending, sizeof lister.ending, "blocks-%" PRIu64, block_bytes);
    enum hr_status status = load(&lister)
                                ? HR_OK
                                : hr_watch_run(source->settings->reporter, source->shards.storage,
                                               cut_shards, &lister, error);
    if (status == HR_OK && !hr_blocks_bundle(&source->blocks))
        status = hr_fail_no_memory(error);
    if (status == HR_OK &&
        !hr_memory_charge(source->scan.memory, starts_bytes(&source->blocks), HR_NEED_NOW))
        status =
            hr_fail(error, HR_LIMIT, "there is no room for the list of blocks; memory_limit is %s",
                    hr_format_size(hr_memory_usage(source->scan.memory).limit_bytes).text);
    if (status != HR_OK)
        hr_blocks_free(&source->blocks);
    return status;
}

void hr_source_free_blocks(struct hr_source *source)
{
    if (source->blocks.starts)
        hr_memory_refund(source->scan.memory, starts_bytes(&source->blocks));
    hr_blocks_free(&source->blocks);
}
