/* Finding places in a seekable shard, by the pages of its index. */
#ifndef HR_IO_INDEX_SEEK_H
#define HR_IO_INDEX_SEEK_H

#include "base/range.h"
#include "io/index/page_reader.h"

/* Zeroed and given pages.index, it is ready for use. It keeps the marks of one page. */
struct hr_seeker {
    struct hr_page_reader pages;
    uint64_t shard;
    uint64_t page;
    uint32_t places; /* Of that page, from its first, whose marks are here. */
    struct hr_mark marks[HR_INDEX_PAGE_PLACES + 1];
    const struct hr_shard *verified; /* The last that passed hr_seeker_verify(). */
};

/* Where some consecutive places lie. */
struct hr_seek_span {
    uint64_t count;
    uint64_t offset; /* These three are after decompression. */
    uint64_t end_offset;
    uint64_t reach_offset;     /* Where the last record ends: past end_offset if rows overlap. */
    struct hr_frame frame;     /* Where reading starts; in a plain shard, both are offset. */
    struct hr_frame end_frame; /* In a compressed shard: that of end_offset, or a later one. */
    uint64_t stored_end;       /* Reading need go no further. */
};

/* Fill in the rest of a span that has the offset and the frame of its first mark. */
void hr_span_end_at(struct hr_seek_span *span, const struct hr_mark *end,
                    const struct hr_index_summary *summary, const struct hr_shard *shard);

/*
 * Find the first places of a range: at least one, and no more than fit in bytes_max. A page that is
 * missing or damaged is made again first, which takes a scan of the shard. may_block is for a page
 * that was read a moment ago. The result is HR_SCAN_RECORDS, or WAITING, NO_ROOM or FAILED as for a
 * scanner.
 */
enum hr_scan_result hr_seek(struct hr_seeker *seeker, struct hr_reader *reader,
                            const struct hr_range *range, uint64_t bytes_max, bool may_block,
                            struct hr_seek_span *span, struct hr_error *error);

/* Put the marks of a page's first places into seeker->marks, sleeping for them. error is not NULL.
 */
HR_MUST_CHECK enum hr_status hr_seeker_load(struct hr_seeker *seeker, struct hr_reader *reader,
                                            struct hr_range page, struct hr_error *error);

/* While hr_seek() waits, start on a later place: at most HR_PAGES_AHEAD_MAX of them. */
void hr_seek_prefetch(struct hr_seeker *seeker, struct hr_reader *reader, uint64_t shard,
                      uint64_t place);

/*
 * Whether a shard's summary is unverified, and what was just read contradicts it: see spot_check.h.
 * The seeker's index may be NULL.
 */
bool hr_seeker_must_verify(const struct hr_seeker *seeker, size_t shard, bool met_links,
                           const struct hr_record *records, uint32_t count);

/* Check that summary against a full scan, which may be cached by now. Results are hr_seek()'s. */
enum hr_scan_result hr_seeker_verify(struct hr_seeker *seeker, struct hr_reader *reader,
                                     size_t shard, struct hr_error *error);

#endif
