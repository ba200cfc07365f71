#include "io/framed/range_reader.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"

/* ---- Scanners ---- */

enum hr_scan_result hr_scan_without_memory(enum hr_status status, struct hr_error *error)
{
    if (status == HR_LIMIT)
        return HR_SCAN_NO_ROOM;
    (void)hr_fail_no_memory(error);
    return HR_SCAN_FAILED;
}

/* Create *scanner unless it exists. Statuses are those of hr_memory_take(). */
static enum hr_status provide_scanner(const struct hr_scan_config *config, enum hr_need need,
                                      struct hr_scanner **scanner)
{
    if (*scanner)
        return HR_OK;
    if (!hr_memory_charge(config->memory, hr_scanner_bytes(), need))
        return HR_LIMIT;
    enum hr_status status = hr_scanner_create(config, scanner, NULL);
    if (status != HR_OK)
        hr_memory_refund(config->memory, hr_scanner_bytes());
    return status;
}

static void drop_scanner(const struct hr_scan_config *config, struct hr_scanner **scanner)
{
    if (*scanner)
        hr_memory_refund(config->memory, hr_scanner_bytes());
    hr_scanner_destroy(*scanner);
    *scanner = NULL;
}

void hr_range_reader_open(struct hr_range_reader *reader,
                          const struct hr_shard_reader_config *config)
{
    reader->config = *config;
    reader->seeker.pages.index = config->index;
    if (config->shards->storage->has_latency && !config->scattered_ranges)
        reader->spares_max = (unsigned)hr_divide_up(HR_SPARE_SCANNERS_MAX, config->readers_at_once);
}

bool hr_range_reader_busy(const struct hr_range_reader *reader)
{
    bool busy = hr_page_reader_busy(&reader->seeker.pages) ||
                (reader->scanner && hr_scanner_busy(reader->scanner));
    for (unsigned i = 0; !busy && i < reader->spares_started; i++)
        busy = hr_scanner_busy(reader->spares[i].scanner);
    return busy;
}

void hr_range_reader_forget(struct hr_range_reader *reader)
{
    for (unsigned i = 0; i < reader->spares_max; i++)
        drop_scanner(reader->config.scan, &reader->spares[i].scanner);
    reader->spares_started = 0;
    hr_page_reader_trim(&reader->seeker.pages);
}

void hr_range_reader_close(struct hr_range_reader *reader)
{
    hr_range_reader_forget(reader);
    drop_scanner(reader->config.scan, &reader->scanner);
}

/* ---- Starting the next URLs early ---- */

/* Whether the shards that have been started are all requested, and leave read-ahead unused. */
static bool may_start_spare(const struct hr_range_reader *reader)
{
    unsigned started = reader->spares_started;
    if (started == reader->spares_max || reader->phase != HR_RANGE_SCANNING)
        return false;
    uint64_t unused_bytes = hr_scanner_bytes_past_end(reader->scanner);
    for (unsigned i = 0; unused_bytes && i < started; i++)
        unused_bytes -= hr_min(unused_bytes, reader->spares[i].shard->size_bytes);
    return unused_bytes &&
           (!started || hr_scanner_bytes_past_end(reader->spares[started - 1].scanner));
}

static void start_spares(struct hr_range_reader *reader, const struct hr_ranges *ranges,
                         struct hr_reader *storage)
{
    struct hr_range next;
    while (may_start_spare(reader) && ranges->peek(ranges, reader->spares_started, &next)) {
        struct hr_spare *spare = &reader->spares[reader->spares_started];
        spare->shard = &reader->config.shards->items[next.shard];
        if (!spare->shard->storage->has_latency || next.first ||
            provide_scanner(reader->config.scan, HR_NEED_AHEAD, &spare->scanner) != HR_OK)
            return;
        reader->spares_started++;
        hr_scanner_start(spare->scanner, spare->shard, 0);
        hr_scanner_follow(spare->scanner, reader->scanner, storage);
    }
}

/* If the first spare has started on the range, it and the scanner change roles. */
static void start_scanner(struct hr_range_reader *reader, struct hr_reader *storage)
{
    const struct hr_shard *shard = &reader->config.shards->items[reader->rest.shard];
    struct hr_scanner *previous = reader->scanner;
    struct hr_spare *spares = reader->spares;
    if (!reader->spares_started || shard != spares->shard || reader->rest.first) {
        hr_scanner_start(previous, shard, reader->rest.first);
        return;
    }
    hr_scanner_stop(previous);
    reader->scanner = spares->scanner;
    memmove(spares, spares + 1, --reader->spares_started * sizeof *spares);
    spares[reader->spares_started].scanner = previous;
    hr_scanner_follow(reader->scanner, previous, storage);
}

/* ---- One range ---- */

static const struct hr_index_summary *summary_of(const struct hr_range_reader *reader)
{
    const struct hr_index *index = reader->config.index;
    return index ? &index->summaries[reader->rest.shard] : NULL;
}

void hr_range_reader_start(struct hr_range_reader *reader, struct hr_range range)
{
    reader->phase = HR_RANGE_STARTING;
    reader->rest = range;
    reader->must_verify = false;
}

static enum hr_scan_result find_place(struct hr_range_reader *reader, struct hr_reader *storage,
                                      uint64_t place, struct hr_seek_span *span,
                                      struct hr_error *error)
{
    struct hr_range one = {reader->rest.shard, place, 1, reader->rest.shift};
    return hr_seek(&reader->seeker, storage, &one, 0, false, span, error);
}

/* The two ends of a shard need no page of the index, so a whole shard is read without any. */
static enum hr_scan_result aim_scanner(struct hr_range_reader *reader,
                                       const struct hr_shard_read *read, struct hr_error *error)
{
    enum hr_status status = provide_scanner(reader->config.scan, read->need, &reader->scanner);
    if (status != HR_OK)
        return hr_scan_without_memory(status, error);
    if (hr_scanner_busy(reader->scanner))
        return HR_SCAN_WAITING;
    const struct hr_index_summary *summary = summary_of(reader);
    const struct hr_range *range = &reader->rest;
    bool seeks = summary && summary->seekable;
    struct hr_seek_span first = {0};
    struct hr_seek_span last = {0};
    enum hr_scan_result result = HR_SCAN_RECORDS;
    if (reader->must_verify) {
        hr_scanner_stop(reader->scanner);
        result = hr_seeker_verify(&reader->seeker, read->storage, range->shard, error);
        reader->must_verify = result != HR_SCAN_RECORDS;
    }
    if (seeks && result == HR_SCAN_RECORDS && range->first > 0)
        result = find_place(reader, read->storage, range->first, &first, error);
    if (seeks && result == HR_SCAN_RECORDS && range->first + range->count < summary->places)
        result = find_place(reader, read->storage, range->first + range->count - 1, &last, error);
    if (result != HR_SCAN_RECORDS)
        return result;

    hr_page_reader_trim(&reader->seeker.pages);
    start_scanner(reader, read->storage);
    hr_scanner_shift_rows(reader->scanner, range->shift);
    if (first.count) {
        struct hr_shard_kind kind = hr_index_summary_kind(summary);
        hr_scanner_seek(reader->scanner, &kind, first.frame, first.offset);
    }
    if (last.count)
        hr_scanner_aim(reader->scanner, last.stored_end);
    reader->end_offset = last.end_offset;
    reader->phase = HR_RANGE_SCANNING;
    return HR_SCAN_RECORDS;
}

/* error already says how the shard differs from its index. */
static enum hr_scan_result disagree(const struct hr_range_reader *reader, struct hr_error *error)
{
    hr_error_locate(error, reader->config.shards->items[reader->rest.shard].path, -1, -1);
    (void)hr_index_disagrees(reader->config.index, reader->rest.shard, error);
    return HR_SCAN_FAILED;
}

static enum hr_scan_result end_range(struct hr_range_reader *reader)
{
    reader->rest.count = 0;
    reader->phase = HR_RANGE_IDLE;
    return HR_SCAN_END;
}

static enum hr_scan_result end_shard(struct hr_range_reader *reader, struct hr_error *error)
{
    const struct hr_index_summary *summary = summary_of(reader);
    if (!summary || reader->rest.first >= summary->places)
        return end_range(reader);
    hr_error_set(error, HR_DAMAGED, "it ends before record %" PRIu64 " of %" PRIu64,
                 reader->rest.first, summary->places);
    return disagree(reader, error);
}

/* Look for what follows the range: the end of the shard, or a place at the indexed offset. */
static enum hr_scan_result check_end(struct hr_range_reader *reader,
                                     const struct hr_shard_read *read, struct hr_error *error)
{
    const struct hr_index_summary *summary = summary_of(reader);
    bool ends_shard = summary && reader->rest.first == summary->places;
    uint64_t offset = 0;
    bool is_known = !reader->end_offset || hr_scanner_next_offset(reader->scanner, &offset);
    /* The bytes up to the indexed offset may be a gap, which only the next place can show. */
    bool is_in_gap = is_known && offset < reader->end_offset &&
                     hr_scanner_kind(reader->scanner).format->has_gaps;
    if (!ends_shard && is_known && !is_in_gap) {
        if (offset == reader->end_offset)
            return end_range(reader);
        hr_error_set(error, HR_DAMAGED,
                     "record %" PRIu64 " ends at offset %" PRIu64 ", not at %" PRIu64,
                     reader->rest.first - 1, offset, reader->end_offset);
        return disagree(reader, error);
    }
    struct hr_record record;
    struct hr_run run;
    enum hr_scan_result result = hr_scanner_next(reader->scanner, read->storage, read->need,
                                                 &record, ends_shard || is_in_gap, &run, error);
    if (result == HR_SCAN_END)
        return end_shard(reader, error);
    if ((result != HR_SCAN_RECORDS && result != HR_SCAN_DAMAGE) || !run.count)
        return result;
    /* A search can run into the shard's last place, which holds what could not be decompressed. */
    if (!ends_shard && run.offset == reader->end_offset)
        return end_range(reader);
    hr_error_set(error, HR_DAMAGED,
                 "a record at offset %" PRIu64 " follows the %" PRIu64 " that it should end with",
                 run.offset, reader->rest.first);
    return disagree(reader, error);
}

static enum hr_scan_result fail_on_damage(const struct hr_range_reader *reader,
                                          const struct hr_run *run, struct hr_error *error)
{
    const struct hr_index_summary *summary = summary_of(reader);
    if (summary && !run->oversized && run->first_place < summary->first_damage)
        (void)hr_index_disagrees(reader->config.index, reader->rest.shard, error);
    return HR_SCAN_FAILED;
}

enum hr_scan_result hr_range_reader_next(struct hr_range_reader *reader, struct hr_shard_read *read,
                                         struct hr_error *error)
{
    struct hr_run *run = &read->run;
    read->shard = reader->rest.shard;
    if (reader->phase == HR_RANGE_STARTING)
        return aim_scanner(reader, read, error);
    if (!reader->rest.count)
        return check_end(reader, read, error);
    enum hr_scan_result result =
        hr_scanner_next(reader->scanner, read->storage, read->need, read->records,
                        (uint32_t)hr_min(read->capacity, reader->rest.count), run, error);
    if (result == HR_SCAN_END)
        return end_shard(reader, error);
    if (result != HR_SCAN_RECORDS && result != HR_SCAN_DAMAGE)
        return result;
    /* Verifying may have to wait for memory, so drop these records and read them again after. */
    if (hr_seeker_must_verify(&reader->seeker, reader->rest.shard,
                              hr_scanner_kind(reader->scanner).framing.linked_count > 0,
                              read->records, result == HR_SCAN_RECORDS ? run->count : 0)) {
        reader->must_verify = true;
        reader->phase = HR_RANGE_STARTING;
        *run = (struct hr_run){0};
        return HR_SCAN_RECORDS;
    }
    if (result == HR_SCAN_DAMAGE && reader->config.damage_is_fatal)
        return fail_on_damage(reader, run, error);
    reader->rest.first += run->count;
    reader->rest.count -= run->count;
    return result;
}

bool hr_range_reader_is_checking(const struct hr_range_reader *reader)
{
    return reader->phase != HR_RANGE_IDLE && !reader->rest.count;
}

enum hr_scan_result hr_range_reader_read(struct hr_range_reader *reader, struct hr_ranges *ranges,
                                         struct hr_shard_read *read, struct hr_error *error)
{
    if (reader->phase == HR_RANGE_IDLE) {
        if (!ranges->rest.count && !ranges->take(ranges))
            return HR_SCAN_END;
        hr_range_reader_start(reader, ranges->rest);
    }
    start_spares(reader, ranges, read->storage);
    enum hr_scan_result result = hr_range_reader_next(reader, read, error);
    ranges->rest = reader->rest;
    if (result == HR_SCAN_END)
        ranges->tokens_left_over = hr_scanner_tokens_left_over(reader->scanner);
    /* The end of one range is not the end of the ranges. */
    return result == HR_SCAN_END ? HR_SCAN_RECORDS : result;
}
