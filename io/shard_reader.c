#include "io/shard_reader.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "io/framed/scattered.h"

/* Enough to keep a reader's queue full of single records. */
#define GATHERED_RANGES_MAX 256

struct hr_shard_reader {
    struct hr_passage passage;
    struct hr_gather *gather; /* For scattered ranges. It drives the passage. */
    struct hr_ranges *ranges;
    uint64_t capacity;
    uint64_t owed; /* Records that the gather has taken on and not given yet. */
};

static bool next_scattered(void *context, struct hr_range *range)
{
    struct hr_shard_reader *reader = context;
    struct hr_ranges *ranges = reader->ranges;
    if (reader->owed == reader->capacity || (!ranges->rest.count && !ranges->take(ranges)))
        return false;
    *range = ranges->rest;
    range->count = hr_min(range->count, reader->capacity - reader->owed);
    ranges->rest.first += range->count;
    ranges->rest.count -= range->count;
    reader->owed += range->count;
    return true;
}

enum hr_status hr_shard_reader_open(const struct hr_shard_reader_config *config, enum hr_need need,
                                    struct hr_shard_reader **reader)
{
    (void)need;
    struct hr_shard_reader *made = *reader = calloc(1, sizeof *made);
    if (!made)
        return HR_NO_MEMORY;
    bool starts_early = config->shards->remote && !config->scattered_ranges;
    uint64_t spares =
        starts_early ? hr_divide_up(HR_PASSAGE_SPARES_MAX, config->readers_at_once) : 0;
    enum hr_status status =
        hr_passage_open(&made->passage, config->shards, config->index, config->scan,
                        config->damage_is_fatal, (unsigned)spares, NULL);
    struct hr_gather_config gather = {&made->passage, config->scan, GATHERED_RANGES_MAX,
                                      next_scattered, made};
    if (status == HR_OK && config->scattered_ranges)
        status = hr_gather_create(&gather, &made->gather, NULL);
    if (status != HR_OK) {
        hr_shard_reader_close(made);
        *reader = NULL;
    }
    return status;
}

static enum hr_scan_result scan(struct hr_passage *passage, struct hr_ranges *ranges,
                                struct hr_shard_read *read, struct hr_error *error)
{
    if (passage->phase == HR_PASSAGE_IDLE) {
        if (!ranges->rest.count && !ranges->take(ranges))
            return HR_SCAN_END;
        hr_passage_start(passage, &ranges->rest);
    }
    struct hr_range next;
    while (hr_passage_looks_ahead(passage) && ranges->peek(ranges, passage->foreseen, &next) &&
           hr_passage_foresee(passage, &next, read->storage))
        continue;
    enum hr_scan_result result = hr_passage_next(passage, read->storage, read->need, read->records,
                                                 read->capacity, &read->run, error);
    ranges->rest = passage->left;
    read->shard = passage->left.shard;
    if (result != HR_SCAN_END)
        return result;
    read->run.count = 0;
    return HR_SCAN_RECORDS;
}

enum hr_scan_result hr_shard_reader_read(struct hr_shard_reader *reader, struct hr_ranges *ranges,
                                         struct hr_shard_read *read, struct hr_error *error)
{
    if (!reader->gather)
        return scan(&reader->passage, ranges, read, error);
    reader->ranges = ranges;
    reader->capacity = read->capacity;
    enum hr_scan_result result = hr_gather_next(reader->gather, read->storage, read->need,
                                                read->records, &read->shard, &read->run, error);
    if (result == HR_SCAN_RECORDS || result == HR_SCAN_DAMAGE)
        reader->owed -= read->run.count;
    return result;
}

bool hr_shard_reader_is_checking(const struct hr_shard_reader *reader)
{
    return hr_passage_is_closing(&reader->passage);
}

bool hr_shard_reader_busy(const struct hr_shard_reader *reader)
{
    return hr_passage_busy(&reader->passage) || (reader->gather && hr_gather_busy(reader->gather));
}

void hr_shard_reader_forget(struct hr_shard_reader *reader)
{
    hr_passage_forget(&reader->passage);
}

void hr_shard_reader_close(struct hr_shard_reader *reader)
{
    if (!reader)
        return;
    hr_gather_destroy(reader->gather);
    hr_passage_close(&reader->passage);
    free(reader);
}
