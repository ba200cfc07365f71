#include "io/index/seek.h"

#include <errno.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/index/check.h"
#include "io/index/scan.h"
#include "io/index/vet.h"
#include "io/read/descriptors.h"

/* Returns 0, an errno value or HR_FILE_MUST_WAIT. A file that fails is closed. */
static int read_page(struct hr_seeker *seeker, struct hr_reader *reader, bool *was_open)
{
    const struct hr_index *index = seeker->index;
    const struct hr_shard *shard = &index->shards->items[seeker->shard];
    uint64_t stamp = hr_index_stamp(index, seeker->shard);
    struct hr_descriptors *descriptors = hr_reader_descriptors(reader);
    struct hr_file *file = hr_descriptors_find_companion(descriptors, shard, stamp);
    *was_open = file != NULL;
    if (!file) {
        char path[PATH_MAX];
        hr_index_path(index, seeker->shard, path);
        int failure = hr_descriptors_open_companion(descriptors, shard, stamp, path, &file);
        if (failure)
            return failure;
    }
    if (hr_index_file_read_page(file->descriptor, stamp, &index->summaries[seeker->shard],
                                seeker->page, seeker->places, seeker->marks))
        return 0;
    hr_file_close(file);
    return EBADMSG;
}

/* Hold what a scan found against the summary that this run goes by. */
static enum hr_status compare(const struct hr_index *index, size_t shard,
                              const struct hr_index_summary *found, struct hr_error *error)
{
    const struct hr_index_summary *known = &index->summaries[shard];
    if (hr_index_summary_presumes(known) && found->framing.linked_count)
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
    /* The archive is unsorted. Without this index the next run fails before its first batch. */
    if (status == HR_MISMATCH)
        (void)hr_index_disagrees(index, shard, NULL);
    return status == HR_OK ? compare(index, shard, &found, error) : status;
}

bool hr_seeker_doubts(const struct hr_seeker *seeker, size_t shard, bool met_links,
                      const struct hr_record *records, uint32_t count)
{
    const struct hr_index *index = seeker->index;
    return index && index->scan.usual == &hr_format_tar &&
           hr_index_summary_presumes(&index->summaries[shard]) &&
           seeker->confirmed != &index->shards->items[shard] &&
           (met_links || !hr_samples_are_as_presumed(&index->summaries[shard], records, count));
}

enum hr_scan_result hr_seeker_confirm(struct hr_seeker *seeker, struct hr_reader *reader,
                                      size_t shard, struct hr_error *error)
{
    const struct hr_index *index = seeker->index;
    struct hr_index_summary stored;
    char path[PATH_MAX];
    hr_index_path(index, shard, path);
    bool is_scanned = hr_index_file_load(path, hr_index_stamp(index, shard), &stored, 1) &&
                      !hr_index_summary_presumes(&stored);
    enum hr_status status =
        is_scanned ? compare(index, shard, &stored, error) : rebuild(index, shard, reader, error);
    if (status != HR_OK)
        return status == HR_LIMIT ? HR_SCAN_NO_ROOM : HR_SCAN_FAILED;
    if (!is_scanned)
        hr_index_discard_manifest(index);
    seeker->confirmed = &index->shards->items[shard];
    return HR_SCAN_RECORDS;
}

static enum hr_scan_result fetch_page(struct hr_seeker *seeker, struct hr_reader *reader,
                                      struct hr_error *error)
{
    bool was_open;
    int failure = read_page(seeker, reader, &was_open);
    /* Another thread or process may have replaced the file already. */
    if (failure && was_open)
        failure = read_page(seeker, reader, &was_open);
    if (failure && failure != HR_FILE_MUST_WAIT) {
        enum hr_status status = rebuild(seeker->index, seeker->shard, reader, error);
        if (status != HR_OK)
            return status == HR_LIMIT ? HR_SCAN_NO_ROOM : HR_SCAN_FAILED;
        failure = read_page(seeker, reader, &was_open);
    }
    if (!failure)
        return HR_SCAN_RECORDS;
    if (failure == HR_FILE_MUST_WAIT)
        return HR_SCAN_WAITING;
    char path[PATH_MAX];
    hr_index_path(seeker->index, seeker->shard, path);
    (void)hr_fail_system(error, failure, "read the index that was just written", path);
    return HR_SCAN_FAILED;
}

static enum hr_scan_result turn_to_page(struct hr_seeker *seeker, struct hr_reader *reader,
                                        uint64_t shard, uint64_t page, uint32_t places,
                                        struct hr_error *error)
{
    if (seeker->shard == shard && seeker->page == page && seeker->places >= places)
        return HR_SCAN_RECORDS;
    seeker->shard = shard;
    seeker->page = page;
    seeker->places = places;
    const struct hr_index_summary *summary = &seeker->index->summaries[shard];
    enum hr_scan_result result = HR_SCAN_RECORDS;
    if (summary->places > 1) {
        result = fetch_page(seeker, reader, error);
    } else {
        struct hr_frame end = {seeker->index->shards->items[shard].size_bytes,
                               summary->decoded_bytes};
        seeker->marks[0] = (struct hr_mark){0};
        seeker->marks[1] = (struct hr_mark){end.offset, end};
    }
    if (result != HR_SCAN_RECORDS)
        seeker->places = 0;
    return result;
}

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
    span->stored_end = end->frame.stored_offset;
    if (span->reach_offset > end->frame.offset)
        span->stored_end = hr_min(span->stored_end + summary->frame_bytes_max, shard->size_bytes);
}

static enum hr_scan_result check_span(const struct hr_seeker *seeker, uint64_t place,
                                      const struct hr_seek_span *span, struct hr_error *error)
{
    const struct hr_index *index = seeker->index;
    const struct hr_shard *shard = &index->shards->items[seeker->shard];
    if (hr_span_fits(span, &index->summaries[seeker->shard], shard))
        return HR_SCAN_RECORDS;
    hr_error_set(error, HR_DAMAGED, "record %" PRIu64 " cannot lie at offset %" PRIu64, place,
                 span->offset);
    hr_error_locate(error, shard->path, -1, -1);
    (void)hr_index_disagrees(index, seeker->shard, error);
    return HR_SCAN_FAILED;
}

enum hr_scan_result hr_seek(struct hr_seeker *seeker, struct hr_reader *reader,
                            const struct hr_range *stretch, uint64_t bytes_max,
                            struct hr_seek_span *span, struct hr_error *error)
{
    span->count = 0;
    for (bool fits = true; fits && span->count < stretch->count;) {
        uint64_t place = stretch->first + span->count;
        uint32_t lead = place % HR_INDEX_PAGE_PLACES;
        uint32_t count =
            (uint32_t)hr_min(stretch->count - span->count, HR_INDEX_PAGE_PLACES - lead);
        enum hr_scan_result result = turn_to_page(
            seeker, reader, stretch->shard, place / HR_INDEX_PAGE_PLACES, lead + count, error);
        if (result != HR_SCAN_RECORDS)
            return result;
        const struct hr_mark *start = &seeker->marks[lead];
        if (!span->count)
            *span = (struct hr_seek_span){.offset = start->offset, .frame = start->frame};
        for (; span->count + count > 1 && count && start[count].offset - span->offset > bytes_max;
             count--)
            fits = false;
        span->count += count;
        hr_span_end_at(span, &start[count], &seeker->index->summaries[seeker->shard],
                       &seeker->index->shards->items[seeker->shard]);
    }
    return span->count ? check_span(seeker, stretch->first, span, error) : HR_SCAN_RECORDS;
}
