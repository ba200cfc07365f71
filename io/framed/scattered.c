#include "io/framed/scattered.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/framed/gather_state.h"
#include "io/read/descriptors.h"

/* Small enough to be still in cache when it is checked. */
#define GROUP_BYTES (256 * HR_KIB)
/* Each range of a compressed shard decodes the start of its frame again, so they are longer. */
#define COMPRESSED_RANGE_BYTES HR_MIB
/* This many groups must come at once before reading ahead stops. */
#define SLOW_GROUPS 32

enum hr_status hr_gather_create(const struct hr_gather_config *config, struct hr_gather **gather,
                                struct hr_error *error)
{
    *gather = calloc(1, sizeof **gather + config->ranges_max * sizeof(struct range));
    if (!*gather)
        return hr_fail_no_memory(error);
    (*gather)->config = *config;
    (*gather)->index = config->passage->seeker.index;
    (*gather)->level = hr_cpu_level();
    return HR_OK;
}

static struct range *range_at(struct hr_gather *gather, uint64_t number)
{
    return &gather->ranges[number % gather->config.ranges_max];
}

bool hr_gather_busy(const struct hr_gather *gather)
{
    for (uint64_t number = gather->given; number < gather->submitted; number++) {
        if (!gather->ranges[number % gather->config.ranges_max].read.done)
            return true;
    }
    return false;
}

static void drop_group(struct hr_gather *gather)
{
    struct range *first = range_at(gather, gather->group);
    hr_buffer_release(first->chunk);
    hr_buffer_release(first->staging);
    gather->group += first->group_ranges;
}

void hr_gather_stop(struct hr_gather *gather)
{
    while (gather->group < gather->submitted)
        drop_group(gather);
    gather->given = gather->submitted = gather->found = gather->group = gather->stretch.count = 0;
    hr_decoder_drop(&gather->decoder, gather->config.scan->memory);
}

void hr_gather_destroy(struct hr_gather *gather)
{
    if (gather)
        hr_gather_stop(gather);
    free(gather);
}

/* ---- Finding ranges ---- */

/* Decide what is read for a range. Where to is left for its group. */
static void aim(const struct hr_gather *gather, bool direct, struct range *range)
{
    const struct hr_index_summary *summary = &gather->index->summaries[range->shard];
    /* One long place may be a stretch of damage or above the limit, and so must not be held. */
    bool is_suspect = (range->first >= summary->first_damage && bytes_of(range) > GROUP_BYTES) ||
                      bytes_of(range) > gather->config.scan->record_size_limit;
    /* Without a checksum, what a cut has left of a last record can pass for a whole one. */
    bool may_be_cut = summary->first_damage != HR_NO_DAMAGE &&
                      range->first + range->span.count == summary->places;
    range->is_passed_on = (is_suspect && range->span.count == 1) || may_be_cut || !bytes_of(range);
    range->read =
        (struct hr_read){.shard = &gather->index->shards->items[range->shard], .done = true};
    if (range->is_passed_on)
        return;
    uint64_t alignment = direct ? HR_READ_ALIGNMENT : 1;
    uint64_t start = range->span.frame.stored_offset;
    range->read.offset = start - start % alignment;
    range->read.size = hr_round_up(range->span.stored_end, alignment) - range->read.offset;
    /* A window would be mostly padding if short records stayed in their aligned reads. */
    range->is_staged = summary->codec || range->read.size > bytes_of(range) + bytes_of(range) / 4;
}

/* A stretch that goes on where the last range ends is looked up together with it. */
static void join_neighbour(struct hr_gather *gather)
{
    if (gather->found == gather->submitted)
        return;
    const struct range *last = range_at(gather, gather->found - 1);
    struct hr_range *stretch = &gather->stretch;
    if (last->shard != stretch->shard || last->first + last->span.count != stretch->first)
        return;
    stretch->first = last->first;
    stretch->count += last->span.count;
    gather->found--;
}

static enum hr_scan_result find_ranges(struct hr_gather *gather, struct hr_reader *reader,
                                       struct hr_error *error)
{
    const struct hr_gather_config *config = &gather->config;
    struct hr_range *stretch = &gather->stretch;
    while (gather->found - gather->group < config->ranges_max) {
        if (!stretch->count) {
            if (!config->next_stretch(config->context, stretch))
                break;
            join_neighbour(gather);
        }
        struct range *range = range_at(gather, gather->found);
        *range = (struct range){.shard = stretch->shard, .first = stretch->first};
        bool compressed = gather->index->summaries[stretch->shard].codec;
        enum hr_scan_result result =
            hr_seek(&config->passage->seeker, reader, stretch,
                    compressed ? COMPRESSED_RANGE_BYTES : GROUP_BYTES, &range->span, error);
        if (result != HR_SCAN_RECORDS)
            return result;
        aim(gather, hr_reader_descriptors(reader)->direct, range);
        stretch->first += range->span.count;
        stretch->count -= range->span.count;
        gather->found++;
    }
    return HR_SCAN_RECORDS;
}

/* ---- Reading ---- */

/* The bytes of a group's buffers. Direct reads come first in the chunk, to stay aligned. */
struct room {
    uint64_t read_bytes;
    uint64_t unstaged_bytes;
    uint64_t staging_bytes;
};

static void add_room(struct room *room, const struct range *range)
{
    if (range->is_staged) {
        room->staging_bytes += range->read.size;
        room->unstaged_bytes += bytes_of(range);
    } else {
        room->read_bytes += range->read.size;
    }
}

static struct room measure_group(struct hr_gather *gather, struct range *first)
{
    struct room room = {0};
    uint64_t end = gather->submitted;
    for (; end < gather->found; end++) {
        struct room grown = room;
        add_room(&grown, range_at(gather, end));
        if (end > gather->submitted &&
            (grown.read_bytes + grown.unstaged_bytes + HR_RECORD_SLACK_BYTES > GROUP_BYTES ||
             grown.staging_bytes > GROUP_BYTES))
            break;
        room = grown;
    }
    first->group_ranges = end - gather->submitted;
    return room;
}

static enum hr_status submit_group(struct hr_gather *gather, struct hr_reader *reader,
                                   enum hr_need need)
{
    struct hr_memory *memory = gather->config.scan->memory;
    struct range *first = range_at(gather, gather->submitted);
    struct room room = measure_group(gather, first);
    enum hr_status status = hr_memory_take(
        memory, HR_POOL_READ, room.read_bytes + room.unstaged_bytes + HR_RECORD_SLACK_BYTES, need,
        &first->chunk);
    if (status == HR_OK && room.staging_bytes)
        status = hr_memory_take(memory, HR_POOL_READ, room.staging_bytes, need, &first->staging);
    if (status != HR_OK) {
        hr_buffer_release(first->chunk);
        first->chunk = NULL;
        return status;
    }
    struct room used = {0};
    for (size_t i = 0; i < first->group_ranges; i++) {
        struct range *range = range_at(gather, gather->submitted++);
        if (range->is_passed_on)
            continue;
        if (range->is_staged) {
            range->read.data = first->staging->data + used.staging_bytes;
            range->data = first->chunk->data + room.read_bytes + used.unstaged_bytes;
        } else {
            range->read.data = first->chunk->data + used.read_bytes;
            range->data = range->read.data + (range->span.offset - range->read.offset);
        }
        range->read.buffer = range->is_staged ? first->staging : first->chunk;
        add_room(&used, range);
        hr_reader_submit(reader, &range->read);
    }
    return HR_OK;
}

/* Fails only if that leaves nothing to work on or wait for. */
static enum hr_status keep_reading(struct hr_gather *gather, struct hr_reader *reader,
                                   enum hr_need need)
{
    while (gather->submitted < gather->found) {
        bool is_due = gather->submitted == gather->given;
        if (!is_due && !gather->slow_groups)
            break;
        bool is_remote = range_at(gather, gather->submitted)->read.shard->object;
        enum hr_status status = submit_group(gather, reader, is_due ? need : HR_NEED_AHEAD);
        if (status != HR_OK)
            return is_due ? status : HR_OK;
        /* Reads of URLs are left to go together, so that neighbours can share a request. */
        if (!is_remote || gather->submitted == gather->found)
            hr_reader_advance(reader);
        if (hr_gather_busy(gather))
            gather->slow_groups = SLOW_GROUPS;
        else if (gather->slow_groups)
            gather->slow_groups--;
    }
    return HR_OK;
}

/* ---- Giving ---- */

static enum hr_scan_result refuse(enum hr_status status, struct hr_error *error)
{
    if (status == HR_LIMIT)
        return HR_SCAN_NO_ROOM;
    (void)hr_fail_no_memory(error);
    return HR_SCAN_FAILED;
}

static enum hr_scan_result give(struct hr_gather *gather, struct hr_reader *reader,
                                enum hr_need need, struct hr_record *records, struct hr_run *run,
                                struct hr_error *error)
{
    struct hr_memory *memory = gather->config.scan->memory;
    const struct range *range = range_at(gather, gather->given);
    struct hr_shard_kind kind = hr_index_summary_kind(&gather->index->summaries[range->shard]);
    bool has_arrived = !range->is_passed_on && !range->read.failure;
    if (has_arrived && kind.codec) {
        enum hr_status status =
            hr_decoder_prepare(&gather->decoder, memory, kind.codec, kind.decoder_bytes, need);
        if (status != HR_OK)
            return refuse(status, error);
    }
    gather->given++;
    if (has_arrived && hr_gather_check(gather, range, &kind, records, reader)) {
        *run = (struct hr_run){.chunk = range_at(gather, gather->group)->chunk,
                               .first_place = range->first,
                               .count = (uint32_t)range->span.count,
                               .anchor = range->data + kind.format->leading_bytes,
                               .offset = range->span.offset};
        hr_run_skip_gap(run, records);
        return HR_SCAN_RECORDS;
    }
    hr_decoder_drop(&gather->decoder, memory);
    hr_passage_start(gather->config.passage,
                     &(struct hr_range){range->shard, range->first, range->span.count});
    return HR_SCAN_RECORDS;
}

/* The passage's memory goes back as soon as it is done, since it is seldom needed again. */
static enum hr_scan_result pass_on(struct hr_passage *passage, struct hr_reader *reader,
                                   enum hr_need need, struct hr_record *records, struct hr_run *run,
                                   struct hr_error *error)
{
    enum hr_scan_result result =
        hr_passage_next(passage, reader, need, records, UINT32_MAX, run, error);
    if (result != HR_SCAN_END)
        return result;
    if (!hr_scanner_busy(passage->scanner))
        hr_passage_stop(passage);
    return HR_SCAN_RECORDS;
}

enum hr_scan_result hr_gather_next(struct hr_gather *gather, struct hr_reader *reader,
                                   enum hr_need need, struct hr_record *records, size_t *shard,
                                   struct hr_run *run, struct hr_error *error)
{
    struct hr_passage *passage = gather->config.passage;
    *run = (struct hr_run){0};
    *shard = passage->left.shard;
    if (passage->phase != HR_PASSAGE_IDLE)
        return pass_on(passage, reader, need, records, run, error);
    if (gather->group < gather->given &&
        gather->group + range_at(gather, gather->group)->group_ranges == gather->given)
        drop_group(gather);

    /* Topping up by halves keeps groups long. */
    enum hr_scan_result found = HR_SCAN_RECORDS;
    if (gather->found - gather->group <= gather->config.ranges_max / 2)
        found = find_ranges(gather, reader, error);
    if (found == HR_SCAN_FAILED || gather->given == gather->found)
        return found == HR_SCAN_RECORDS ? HR_SCAN_END : found;
    enum hr_status status = keep_reading(gather, reader, need);
    if (status != HR_OK)
        return refuse(status, error);
    const struct range *range = range_at(gather, gather->given);
    *shard = range->shard;
    return range->read.done ? give(gather, reader, need, records, run, error) : HR_SCAN_WAITING;
}
