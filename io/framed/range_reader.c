#include "io/framed/range_reader.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"

enum hr_status hr_passage_open(struct hr_passage *passage, const struct hr_shards *shards,
                               const struct hr_index *index, const struct hr_scan_config *config,
                               bool damage_is_fatal, unsigned spare_count, struct hr_error *error)
{
    passage->shards = shards;
    passage->seeker.index = index;
    passage->damage_is_fatal = damage_is_fatal;
    passage->spare_count = spare_count;
    enum hr_status status = hr_scanner_create(config, &passage->scanner, error);
    for (unsigned i = 0; status == HR_OK && i < passage->spare_count; i++)
        status = hr_scanner_create(config, &passage->spares[i].scanner, error);
    return status;
}

void hr_passage_close(struct hr_passage *passage)
{
    hr_scanner_destroy(passage->scanner);
    for (unsigned i = 0; i < passage->spare_count; i++)
        hr_scanner_destroy(passage->spares[i].scanner);
}

void hr_passage_start(struct hr_passage *passage, const struct hr_range *stretch)
{
    passage->phase = HR_PASSAGE_DUE;
    passage->left = *stretch;
    passage->is_in_doubt = false;
}

bool hr_passage_looks_ahead(const struct hr_passage *passage)
{
    if (passage->foreseen == passage->spare_count || passage->phase != HR_PASSAGE_SCANNING)
        return false;
    uint64_t room_bytes = hr_scanner_bytes_past_end(passage->scanner);
    for (unsigned i = 0; room_bytes && i < passage->foreseen; i++)
        room_bytes -= hr_min(room_bytes, passage->spares[i].shard->size_bytes);
    return room_bytes &&
           (!passage->foreseen ||
            hr_scanner_bytes_past_end(passage->spares[passage->foreseen - 1].scanner));
}

bool hr_passage_foresee(struct hr_passage *passage, const struct hr_range *next,
                        struct hr_reader *reader)
{
    const struct hr_shard *shard = &passage->shards->items[next->shard];
    if (!shard->object || next->first)
        return false;
    struct hr_spare *spare = &passage->spares[passage->foreseen++];
    spare->shard = shard;
    hr_scanner_start(spare->scanner, shard, 0);
    hr_scanner_follow(spare->scanner, passage->scanner, reader);
    return true;
}

bool hr_passage_busy(const struct hr_passage *passage)
{
    bool busy = hr_scanner_busy(passage->scanner);
    for (unsigned i = 0; !busy && i < passage->foreseen; i++)
        busy = hr_scanner_busy(passage->spares[i].scanner);
    return busy;
}

static void start_scanner(struct hr_passage *passage, struct hr_reader *reader)
{
    const struct hr_shard *shard = &passage->shards->items[passage->left.shard];
    struct hr_scanner *last = passage->scanner;
    struct hr_spare *spares = passage->spares;
    if (!passage->foreseen || shard != spares->shard || passage->left.first) {
        hr_scanner_start(last, shard, passage->left.first);
        return;
    }
    hr_scanner_stop(last);
    passage->scanner = spares->scanner;
    memmove(spares, spares + 1, --passage->foreseen * sizeof *spares);
    spares[passage->foreseen].scanner = last;
    hr_scanner_follow(passage->scanner, last, reader);
}

void hr_passage_forget(struct hr_passage *passage)
{
    while (passage->foreseen)
        hr_scanner_stop(passage->spares[--passage->foreseen].scanner);
}

void hr_passage_stop(struct hr_passage *passage)
{
    hr_passage_forget(passage);
    hr_scanner_stop(passage->scanner);
    passage->phase = HR_PASSAGE_IDLE;
}

static const struct hr_index_summary *summary_of(const struct hr_passage *passage)
{
    const struct hr_index *index = passage->seeker.index;
    return index ? &index->summaries[passage->left.shard] : NULL;
}

static enum hr_scan_result find_place(struct hr_passage *passage, struct hr_reader *reader,
                                      uint64_t place, struct hr_seek_span *span,
                                      struct hr_error *error)
{
    struct hr_range one = {passage->left.shard, place, 1};
    return hr_seek(&passage->seeker, reader, &one, 0, span, error);
}

/* The ends of a shard need no page, so a whole shard is read without any. */
static enum hr_scan_result begin(struct hr_passage *passage, struct hr_reader *reader,
                                 struct hr_error *error)
{
    if (hr_scanner_busy(passage->scanner))
        return HR_SCAN_WAITING;
    const struct hr_index_summary *summary = summary_of(passage);
    const struct hr_range *stretch = &passage->left;
    bool seeks = summary && summary->seekable;
    struct hr_seek_span first = {0};
    struct hr_seek_span last = {0};
    enum hr_scan_result result = HR_SCAN_RECORDS;
    if (passage->is_in_doubt) {
        hr_scanner_stop(passage->scanner);
        result = hr_seeker_confirm(&passage->seeker, reader, stretch->shard, error);
        passage->is_in_doubt = result != HR_SCAN_RECORDS;
    }
    if (seeks && result == HR_SCAN_RECORDS && stretch->first > 0)
        result = find_place(passage, reader, stretch->first, &first, error);
    if (seeks && result == HR_SCAN_RECORDS && stretch->first + stretch->count < summary->places)
        result = find_place(passage, reader, stretch->first + stretch->count - 1, &last, error);
    if (result != HR_SCAN_RECORDS)
        return result;

    start_scanner(passage, reader);
    if (first.count) {
        struct hr_shard_kind kind = hr_index_summary_kind(summary);
        hr_scanner_seek(passage->scanner, &kind, first.frame, first.offset);
    }
    if (last.count)
        hr_scanner_aim(passage->scanner, last.stored_end);
    passage->end_offset = last.end_offset;
    passage->phase = HR_PASSAGE_SCANNING;
    return HR_SCAN_RECORDS;
}

static enum hr_scan_result disagree(const struct hr_passage *passage, struct hr_error *error)
{
    hr_error_locate(error, passage->shards->items[passage->left.shard].path, -1, -1);
    (void)hr_index_disagrees(passage->seeker.index, passage->left.shard, error);
    return HR_SCAN_FAILED;
}

static enum hr_scan_result end(struct hr_passage *passage, struct hr_error *error)
{
    const struct hr_index_summary *summary = summary_of(passage);
    if (summary && passage->left.first < summary->places) {
        hr_error_set(error, HR_DAMAGED, "it ends before record %" PRIu64 " of %" PRIu64,
                     passage->left.first, summary->places);
        return disagree(passage, error);
    }
    passage->left.count = 0;
    passage->phase = HR_PASSAGE_IDLE;
    return HR_SCAN_END;
}

/* Look for what follows the stretch: the end of the shard, or a place at the indexed offset. */
static enum hr_scan_result check_end(struct hr_passage *passage, struct hr_reader *reader,
                                     enum hr_need need, struct hr_error *error)
{
    const struct hr_index_summary *summary = summary_of(passage);
    bool ends_shard = summary && passage->left.first == summary->places;
    uint64_t offset = 0;
    bool is_settled = !passage->end_offset || hr_scanner_next_offset(passage->scanner, &offset);
    /* What lies between may be a gap, which only the next place can show. */
    bool is_in_gap = is_settled && offset < passage->end_offset &&
                     hr_scanner_kind(passage->scanner).format->has_gaps;
    if (!ends_shard && is_settled && !is_in_gap) {
        passage->phase = HR_PASSAGE_IDLE;
        if (offset == passage->end_offset)
            return HR_SCAN_END;
        hr_error_set(error, HR_DAMAGED,
                     "record %" PRIu64 " ends at offset %" PRIu64 ", not at %" PRIu64,
                     passage->left.first - 1, offset, passage->end_offset);
        return disagree(passage, error);
    }
    struct hr_record record;
    struct hr_run run;
    enum hr_scan_result result = hr_scanner_next(passage->scanner, reader, need, &record,
                                                 ends_shard || is_in_gap, &run, error);
    if (result == HR_SCAN_END)
        return end(passage, error);
    if ((result != HR_SCAN_RECORDS && result != HR_SCAN_DAMAGE) || !run.count)
        return result;
    /* A search can run into the shard's last place, which holds what could not be decompressed. */
    if (!ends_shard && run.offset == passage->end_offset) {
        passage->phase = HR_PASSAGE_IDLE;
        return HR_SCAN_END;
    }
    hr_error_set(error, HR_DAMAGED,
                 "a record at offset %" PRIu64 " follows the %" PRIu64 " that it should end with",
                 run.offset, passage->left.first);
    return disagree(passage, error);
}

static enum hr_scan_result fail_on_damage(const struct hr_passage *passage,
                                          const struct hr_run *run, struct hr_error *error)
{
    const struct hr_index_summary *summary = summary_of(passage);
    if (summary && !run->oversized && run->first_place < summary->first_damage)
        (void)hr_index_disagrees(passage->seeker.index, passage->left.shard, error);
    return HR_SCAN_FAILED;
}

enum hr_scan_result hr_passage_next(struct hr_passage *passage, struct hr_reader *reader,
                                    enum hr_need need, struct hr_record *records, uint32_t capacity,
                                    struct hr_run *run, struct hr_error *error)
{
    *run = (struct hr_run){0};
    if (passage->phase == HR_PASSAGE_DUE)
        return begin(passage, reader, error);
    if (!passage->left.count)
        return check_end(passage, reader, need, error);
    enum hr_scan_result result =
        hr_scanner_next(passage->scanner, reader, need, records,
                        (uint32_t)hr_min(capacity, passage->left.count), run, error);
    if (result == HR_SCAN_END)
        return end(passage, error);
    /* These records are read again afterwards, since confirming may have to wait for room. */
    if ((result == HR_SCAN_RECORDS || result == HR_SCAN_DAMAGE) &&
        hr_seeker_doubts(&passage->seeker, passage->left.shard,
                         hr_scanner_kind(passage->scanner).framing.linked_count > 0, records,
                         result == HR_SCAN_RECORDS ? run->count : 0)) {
        passage->is_in_doubt = true;
        passage->phase = HR_PASSAGE_DUE;
        *run = (struct hr_run){0};
        return HR_SCAN_RECORDS;
    }
    if (result == HR_SCAN_DAMAGE && passage->damage_is_fatal)
        return fail_on_damage(passage, run, error);
    if (result == HR_SCAN_RECORDS || result == HR_SCAN_DAMAGE) {
        passage->left.first += run->count;
        passage->left.count -= run->count;
    }
    return result;
}
