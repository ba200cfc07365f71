#include "io/index/seek.h"

#include <errno.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/index/check.h"
#include "io/index/scan.h"
#include "io/index/spot_check.h"
#include "io/read/descriptors.h"

/* ---- Scanning a shard again ---- */

/* Fail unless what a new scan found agrees with the summary that this run has planned with. */
static enum hr_status compare(const struct hr_index *index, size_t shard,
                              const struct hr_index_summary *found, struct hr_error *error)
{
    const struct hr_index_summary *known = &index->summaries[shard];
    if (hr_index_summary_is_unverified(known) && found->framing.linked_count)
        hr_error_set(error, HR_DAMAGED, "it has links");
    else if (found->places != known->places || found->decoded_bytes != known->decoded_bytes ||
             found->directory_offset != known->directory_offset)
        hr_error_set(error, HR_DAMAGED, "its %" PRIu64 " records do not lie as the %" PRIu64 " did",
                     found->places, known->places);
    else
        return HR_OK;
    hr_error_locate(error, index->shards->items[shard].path, -1, -1);
    return hr_index_disagrees(index, shard, error);
}

static enum hr_status rebuild(const struct hr_index *index, size_t shard, struct hr_reader *reader,
                              struct hr_error *error)
{
    struct hr_index_tools tools = {.reader = reader};
    struct hr_index_summary found;
    /* The whole cache may have been cleared. */
    hr_index_folders_restore(&index->folders);
    enum hr_status status = hr_scanner_create(&index->scan, &tools.scanner, error);
    if (status == HR_OK)
        status = hr_index_scan(index, shard, &tools, &found, error);
    hr_scanner_destroy(tools.scanner);
    /* The archive is unsorted. Discard its index, so that the next run fails as it opens. */
    if (status == HR_MISMATCH)
        (void)hr_index_disagrees(index, shard, NULL);
    return status == HR_OK ? compare(index, shard, &found, error) : status;
}

bool hr_seeker_must_verify(const struct hr_seeker *seeker, size_t shard, bool met_links,
                           const struct hr_record *records, uint32_t count)
{
    const struct hr_index *index = seeker->pages.index;
    return index && hr_index_holds_samples(index) &&
           hr_index_summary_is_unverified(&index->summaries[shard]) &&
           seeker->verified != &index->shards->items[shard] &&
           (met_links || !hr_samples_are_as_expected(&index->summaries[shard], records, count));
}

enum hr_scan_result hr_seeker_verify(struct hr_seeker *seeker, struct hr_reader *reader,
                                     size_t shard, struct hr_error *error)
{
    const struct hr_index *index = seeker->pages.index;
    struct hr_index_summary stored;
    char path[PATH_MAX];
    hr_index_path(index, shard, path);
    bool is_scanned = hr_index_file_load(path, hr_index_stamp(index, shard), &stored, 1) &&
                      !hr_index_summary_is_unverified(&stored);
    enum hr_status status =
        is_scanned ? compare(index, shard, &stored, error) : rebuild(index, shard, reader, error);
    if (status != HR_OK)
        return status == HR_LIMIT ? HR_SCAN_NO_ROOM : HR_SCAN_FAILED;
    if (!is_scanned)
        hr_index_discard_manifest(index);
    seeker->verified = &index->shards->items[shard];
    return HR_SCAN_RECORDS;
}

/* ---- Pages ---- */

/* A shard of one place has no pages: that place is all of it. */
static bool has_pages(const struct hr_index *index, uint64_t shard)
{
    return index->summaries[shard].places > 1;
}

static enum hr_scan_result load_page(struct hr_seeker *seeker, struct hr_reader *reader,
                                     uint64_t shard, uint64_t page, bool may_block, uint32_t places,
                                     struct hr_error *error)
{
    struct hr_page_reader *pages = &seeker->pages;
    int failure = hr_page_reader_get(pages, reader, shard, page, may_block, places, seeker->marks);
    if (failure == HR_FILE_MUST_WAIT)
        return HR_SCAN_WAITING;
    seeker->places = 0;
    /* Another thread or process may have replaced the file already. */
    if (failure)
        failure = hr_page_reader_get(pages, reader, shard, page, true, places, seeker->marks);
    if (failure && failure != HR_FILE_MUST_WAIT) {
        enum hr_status status = rebuild(pages->index, shard, reader, error);
        if (status != HR_OK)
            return status == HR_LIMIT ? HR_SCAN_NO_ROOM : HR_SCAN_FAILED;
        failure = hr_page_reader_get(pages, reader, shard, page, true, places, seeker->marks);
    }
    if (!failure || failure == HR_FILE_MUST_WAIT)
        return failure ? HR_SCAN_WAITING : HR_SCAN_RECORDS;
    char path[PATH_MAX];
    hr_index_path(pages->index, shard, path);
    (void)hr_fail_system(error, failure, "read the index that was just written", path);
    return HR_SCAN_FAILED;
}

/* Have the marks of the page's first places at hand. */
static enum hr_scan_result turn_to_page(struct hr_seeker *seeker, struct hr_reader *reader,
                                        uint64_t shard, uint64_t page, bool may_block,
                                        uint32_t places, struct hr_error *error)
{
    const struct hr_index *index = seeker->pages.index;
    if (seeker->shard == shard && seeker->page == page && seeker->places >= places)
        return HR_SCAN_RECORDS;
    if (has_pages(index, shard)) {
        enum hr_scan_result result =
            load_page(seeker, reader, shard, page, may_block, places, error);
        if (result != HR_SCAN_RECORDS)
            return result;
    } else {
        struct hr_frame end = {index->shards->items[shard].size_bytes,
                               index->summaries[shard].decoded_bytes};
        seeker->marks[0] = (struct hr_mark){0};
        seeker->marks[1] = (struct hr_mark){end.offset, end};
    }
    seeker->shard = shard;
    seeker->page = page;
    seeker->places = places;
    return HR_SCAN_RECORDS;
}

enum hr_status hr_seeker_load(struct hr_seeker *seeker, struct hr_reader *reader,
                              struct hr_range page, struct hr_error *error)
{
    enum hr_scan_result result =
        turn_to_page(seeker, reader, page.shard, page.first / HR_INDEX_PAGE_PLACES, true,
                     (uint32_t)page.count, error);
    if (result == HR_SCAN_WAITING)
        return hr_fail_system(error, EMFILE, "open the index of",
                              seeker->pages.index->shards->items[page.shard].path);
    return result == HR_SCAN_RECORDS ? HR_OK : error->status;
}

void hr_seek_prefetch(struct hr_seeker *seeker, struct hr_reader *reader, uint64_t shard,
                      uint64_t place)
{
    if (has_pages(seeker->pages.index, shard))
        hr_page_reader_prefetch(&seeker->pages, reader, shard, place / HR_INDEX_PAGE_PLACES);
}

/* ---- Spans ---- */

void hr_span_end_at(struct hr_seek_span *span, const struct hr_mark *end,
                    const struct hr_index_summary *summary, const struct hr_shard *shard)
{
    span->end_offset = end->offset;
    span->reach_offset = span->stored_end =
        hr_min(end->offset + summary->framing.overhang_bytes, summary->decoded_bytes);
    if (!summary->codec) {
        span->frame = (struct hr_frame){span->offset, span->offset};
        return;
    }
    span->end_frame = end->frame;
    span->stored_end = end->frame.stored_offset;
    if (span->reach_offset > end->frame.offset)
        span->stored_end = hr_min(span->stored_end + summary->frame_bytes_max, shard->size_bytes);
}

static enum hr_scan_result check_span(const struct hr_index *index, const struct hr_range *range,
                                      const struct hr_seek_span *span, struct hr_error *error)
{
    const struct hr_shard *shard = &index->shards->items[range->shard];
    if (hr_span_fits(span, &index->summaries[range->shard], shard))
        return HR_SCAN_RECORDS;
    hr_error_set(error, HR_DAMAGED, "record %" PRIu64 " cannot lie at offset %" PRIu64,
                 range->first, span->offset);
    hr_error_locate(error, shard->path, -1, -1);
    (void)hr_index_disagrees(index, range->shard, error);
    return HR_SCAN_FAILED;
}

/* Find a range from its first page and its last, however many lie between. */
static enum hr_scan_result find_ends(struct hr_seeker *seeker, struct hr_reader *reader,
                                     const struct hr_range *range, bool may_block,
                                     struct hr_seek_span *span, struct hr_error *error)
{
    const struct hr_index *index = seeker->pages.index;
    uint64_t last = range->first + range->count - 1;
    uint32_t lead = range->first % HR_INDEX_PAGE_PLACES;
    enum hr_scan_result result =
        turn_to_page(seeker, reader, range->shard, range->first / HR_INDEX_PAGE_PLACES, may_block,
                     lead + 1, error);
    if (result != HR_SCAN_RECORDS)
        return result;
    struct hr_mark start = seeker->marks[lead];
    uint32_t places = last % HR_INDEX_PAGE_PLACES + 1;
    result = turn_to_page(seeker, reader, range->shard, last / HR_INDEX_PAGE_PLACES, may_block,
                          places, error);
    if (result != HR_SCAN_RECORDS)
        return result;
    *span =
        (struct hr_seek_span){.count = range->count, .offset = start.offset, .frame = start.frame};
    hr_span_end_at(span, &seeker->marks[places], &index->summaries[range->shard],
                   &index->shards->items[range->shard]);
    return HR_SCAN_RECORDS;
}

/*
 * The offsets of shifted rows are arithmetic, so only a compressed shard's frames are looked up. A
 * shifted row lies within its own place and the next.
 */
static enum hr_scan_result find_shifted_rows(struct hr_seeker *seeker, struct hr_reader *reader,
                                             const struct hr_range *range, uint64_t bytes_max,
                                             bool may_block, struct hr_seek_span *span,
                                             struct hr_error *error)
{
    const struct hr_index *index = seeker->pages.index;
    const struct hr_index_summary *summary = &index->summaries[range->shard];
    const struct hr_framing *framing = &summary->framing;
    uint64_t count = hr_clamp(bytes_max / framing->row_bytes, 1, range->count);
    bool ends_shard = range->first + count == summary->places;
    *span = (struct hr_seek_span){0};
    if (summary->codec) {
        struct hr_range places = {range->shard, range->first, .count = count + !ends_shard};
        enum hr_scan_result result = find_ends(seeker, reader, &places, may_block, span, error);
        if (result != HR_SCAN_RECORDS)
            return result;
    }
    span->count = count;
    span->offset = framing->start_offset + range->shift * hr_type_size(framing->token_type) +
                   range->first * framing->row_bytes;
    struct hr_mark end = {ends_shard ? summary->decoded_bytes
                                     : span->offset + count * framing->row_bytes,
                          span->end_frame};
    hr_span_end_at(span, &end, summary, &index->shards->items[range->shard]);
    return check_span(index, range, span, error);
}

enum hr_scan_result hr_seek(struct hr_seeker *seeker, struct hr_reader *reader,
                            const struct hr_range *range, uint64_t bytes_max, bool may_block,
                            struct hr_seek_span *span, struct hr_error *error)
{
    if (range->shift)
        return find_shifted_rows(seeker, reader, range, bytes_max, may_block, span, error);
    const struct hr_index *index = seeker->pages.index;
    const struct hr_index_summary *summary = &index->summaries[range->shard];
    if (range->first % HR_INDEX_PAGE_PLACES + range->count > HR_INDEX_PAGE_PLACES &&
        summary->decoded_bytes / summary->places / 2 <= bytes_max / range->count) {
        enum hr_scan_result result = find_ends(seeker, reader, range, may_block, span, error);
        if (result != HR_SCAN_RECORDS)
            return result;
        if (span->end_offset - span->offset <= bytes_max)
            return check_span(index, range, span, error);
    }
    span->count = 0;
    for (bool fits = true; fits && span->count < range->count;) {
        uint64_t place = range->first + span->count;
        uint32_t lead = place % HR_INDEX_PAGE_PLACES;
        uint32_t count = (uint32_t)hr_min(range->count - span->count, HR_INDEX_PAGE_PLACES - lead);
        enum hr_scan_result result =
            turn_to_page(seeker, reader, range->shard, place / HR_INDEX_PAGE_PLACES, may_block,
                         lead + count, error);
        /* Keep what is found, or each retry would need all the earlier pages again. */
        if (result == HR_SCAN_WAITING && span->count)
            break;
        if (result != HR_SCAN_RECORDS)
            return result;
        const struct hr_mark *start = &seeker->marks[lead];
        if (!span->count)
            *span = (struct hr_seek_span){.offset = start->offset, .frame = start->frame};
        for (; span->count + count > 1 && count && start[count].offset - span->offset > bytes_max;
             count--)
            fits = false;
        span->count += count;
        hr_span_end_at(span, &start[count], summary, &index->shards->items[range->shard]);
    }
    return span->count ? check_span(index, range, span, error) : HR_SCAN_RECORDS;
}
