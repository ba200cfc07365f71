/* Finding places in a seekable shard, by the pages of its index. */
#ifndef HR_IO_INDEX_SEEK_H
#define HR_IO_INDEX_SEEK_H

#include "base/stretch.h"
#include "io/index.h"

/* Zeroed and given an index, it is ready for use by one thread at a time. It keeps one page. */
struct hr_seeker {
    const struct hr_index *index;
    uint64_t shard;
    uint64_t page;
    uint32_t places; /* Of that page, from its first, whose marks are here. */
    struct hr_mark marks[HR_INDEX_PAGE_PLACES + 1];
};

/* Where some consecutive places lie. */
struct hr_seek_span {
    uint64_t count;
    uint64_t offset; /* These three are after decompression. */
    uint64_t end_offset;
    uint64_t reach_offset; /* Where the last record ends, if it hangs over into the next place. */
    struct hr_frame frame; /* Where reading starts; in a plain shard, both are offset. */
    uint64_t stored_end;   /* Reading need go no further. */
};

/*
 * Find a stretch: as many of its places as fit in bytes_max, and at least one. A page that is
 * missing or damaged is made again first, which takes a scan of the shard. The result is
 * HR_SCAN_RECORDS, or WAITING, NO_ROOM or FAILED as for a scanner.
 */
enum hr_scan_result hr_seek(struct hr_seeker *seeker, struct hr_reader *reader,
                            const struct hr_stretch *stretch, uint64_t bytes_max,
                            struct hr_seek_span *span, struct hr_error *error);

#endif
