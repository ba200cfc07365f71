#include "io/shard_scan.h"

#include "base/error.h"
#include "base/text.h"

enum { RECORDS_AT_ONCE = 256 };

/* A scan has one range at a time. */
static bool take_none(struct hr_ranges *ranges)
{
    (void)ranges;
    return false;
}

static bool peek_none(const struct hr_ranges *ranges, unsigned skipped, struct hr_range *range)
{
    (void)ranges, (void)skipped, (void)range;
    return false;
}

void hr_shard_scan_start(struct hr_shard_scan *scan, struct hr_range range)
{
    /* A shard reader cannot leave a range halfway. */
    if (scan->reader && (scan->ranges.rest.count || hr_shard_reader_is_checking(scan->reader)))
        hr_shard_scan_stop(scan);
    scan->config.readers_at_once = 1;
    scan->ranges = (struct hr_ranges){.rest = range, .take = take_none, .peek = peek_none};
}

static enum hr_scan_result lack_room(const struct hr_shard_scan *scan, struct hr_error *error)
{
    struct hr_range rest = scan->ranges.rest;
    struct hr_memory_usage usage = hr_memory_usage(scan->config.scan->memory);
    hr_error_set(error, HR_LIMIT,
                 "reading it needs %s more, but memory_limit is %s; raise that option",
                 hr_format_size(hr_max(usage.refused_bytes, usage.oversized_bytes)).text,
                 hr_format_size(scan->limit_bytes ? scan->limit_bytes : usage.limit_bytes).text);
    hr_shard_locate(&scan->config.shards->items[rest.shard], rest.first, -1, error);
    return HR_SCAN_FAILED;
}

enum hr_scan_result hr_shard_scan_next(struct hr_shard_scan *scan, struct hr_record *records,
                                       uint32_t capacity, struct hr_run *run,
                                       struct hr_error *error)
{
    enum hr_status status =
        scan->reader ? HR_OK : hr_shard_reader_open(&scan->config, HR_NEED_NOW, &scan->reader);
    if (status == HR_LIMIT)
        return lack_room(scan, error);
    if (status != HR_OK) {
        (void)hr_fail_no_memory(error);
        return HR_SCAN_FAILED;
    }
    struct hr_shard_read read = {scan->storage, HR_NEED_NOW, records, .capacity = capacity};
    enum hr_scan_result result;
    while ((result = hr_shard_reader_read(scan->reader, &scan->ranges, &read, error)) ==
               HR_SCAN_WAITING &&
           !scan->never_sleeps)
        hr_reader_wait(scan->storage);
    *run = read.run;
    return result == HR_SCAN_NO_ROOM ? lack_room(scan, error) : result;
}

void hr_shard_scan_stop(struct hr_shard_scan *scan)
{
    while (scan->reader && hr_shard_reader_busy(scan->reader))
        hr_reader_wait(scan->storage);
    hr_shard_reader_close(scan->reader);
    scan->reader = NULL;
}

struct hr_shard_facts hr_shard_scan_facts(const struct hr_shard_scan *scan)
{
    return scan->reader ? hr_shard_reader_facts(scan->reader) : (struct hr_shard_facts){0};
}

/* ---- Known damage ---- */

/* The index keeps no messages, so the damage is found again, and described. */
static enum hr_status explain_damage(const struct hr_index *index, size_t shard,
                                     struct hr_shard_scan *scan, struct hr_error *error)
{
    uint64_t place = index->summaries[shard].first_damage;
    hr_shard_scan_start(scan, (struct hr_range){shard, place, .count = HR_TO_THE_END});
    struct hr_record records[RECORDS_AT_ONCE];
    struct hr_error found;
    struct hr_run run = {0};
    enum hr_scan_result result = HR_SCAN_RECORDS;
    while (result == HR_SCAN_RECORDS && run.count == 0)
        result = hr_shard_scan_next(scan, records, RECORDS_AT_ONCE, &run, &found);
    if (result == HR_SCAN_DAMAGE || result == HR_SCAN_FAILED)
        return hr_error_copy(error, &found);
    hr_error_set(error, HR_DAMAGED, "it was damaged when it was indexed, and is not now");
    hr_error_locate(error, index->shards->items[shard].path, (int64_t)place, -1);
    return hr_index_disagrees(index, shard, error);
}

enum hr_status hr_index_refuse_damage(const struct hr_index *index,
                                      const struct hr_reader_config *reading,
                                      struct hr_error *error)
{
    size_t shard = 0;
    while (shard < index->shards->count && index->summaries[shard].first_damage == HR_NO_DAMAGE)
        shard++;
    if (shard == index->shards->count)
        return HR_OK;
    struct hr_reader_config one_file = *reading;
    one_file.descriptors_max = 1;
    struct hr_shard_scan scan = {.config = {.shards = index->shards, .scan = &index->scan}};
    enum hr_status status = hr_reader_open(&one_file, NULL, &scan.storage, error);
    if (status == HR_OK)
        status = explain_damage(index, shard, &scan, error);
    hr_shard_scan_stop(&scan);
    hr_reader_close(scan.storage);
    return status;
}
