#include "io/index/scan.h"

#include "base/error.h"
#include "io/index/parallel.h"
#include "io/index/writer.h"

enum { RECORDS_AT_ONCE = 256 };

struct scan {
    const struct hr_shard *shard;
    struct hr_index_tools *tools;
    struct hr_index_writer writer;
    struct hr_parallel_scan parallel;
};

static bool may_go_on(struct scan *scan)
{
    if (scan->writer.status == HR_OK && hr_index_tools_stopped(scan->tools))
        scan->writer.status = hr_fail(scan->writer.error, HR_CANCELLED, "indexing was cancelled");
    return scan->writer.status == HR_OK;
}

/* ---- Places that this thread need not read ---- */

static bool has_fixed_rows(const struct hr_framing *framing)
{
    return framing->cut == HR_CUT_ROWS || framing->cut == HR_CUT_ASSUMED_ROWS ||
           framing->cut == HR_CUT_FIRST_AXIS;
}

/*
 * Rows have no checksums, so their offsets follow from the shard's size. Add those from offset on,
 * and return the last one's: only the scanner can tell what the end of the shard amounts to.
 */
static uint64_t add_fixed_rows(struct scan *scan, const struct hr_framing *framing, uint64_t offset)
{
    uint64_t end_offset = hr_min(framing->end_offset, scan->shard->size_bytes);
    uint64_t two_rows_bytes = 2 * framing->row_bytes + framing->overhang_bytes;
    while (offset + two_rows_bytes <= end_offset && may_go_on(scan)) {
        uint64_t offsets[RECORDS_AT_ONCE];
        size_t count = 0;
        for (; count < RECORDS_AT_ONCE && offset + two_rows_bytes <= end_offset; count++) {
            offsets[count] = offset;
            offset += framing->row_bytes;
        }
        hr_index_writer_add_places(&scan->writer, NULL, offsets, count);
    }
    return offset;
}

static struct hr_mark mark_at(struct scan *scan, const struct hr_shard_kind *kind, uint64_t offset)
{
    return (struct hr_mark){offset, kind->codec ? hr_index_writer_frame_at(&scan->writer, offset)
                                                : (struct hr_frame){offset, offset}};
}

/* Add the records that the team has found from offset on, and return the next one's offset. */
static uint64_t add_from_team(struct scan *scan, const struct hr_shard_kind *kind, uint64_t offset)
{
    struct hr_index_writer *writer = &scan->writer;
    /* The writer knows the frames only while the shard can seek. */
    while (writer->summary.seekable && may_go_on(scan)) {
        struct hr_listed listed = hr_parallel_scan_from(
            &scan->parallel, kind, mark_at(scan, kind, offset), writer->summary.places);
        if (!listed.count)
            break;
        for (size_t i = 0; i < listed.frame_count; i++)
            hr_index_writer_add_frame(writer, listed.frames[i]);
        hr_index_writer_add_places(writer, kind->codec, listed.offsets, listed.count);
        offset = listed.offsets[listed.count];
    }
    return offset;
}

/* If the scanner is between two places, move it on as far as the places are known. */
static void skip_ahead(struct scan *scan)
{
    struct hr_scanner *scanner = scan->tools->scanner;
    struct hr_shard_kind kind = hr_scanner_kind(scanner);
    uint64_t offset;
    /* Before the first place, the scanner may still be in the shard's header. */
    if (!scan->writer.summary.places || !hr_shard_kind_may_seek(&kind) ||
        !hr_scanner_next_offset(scanner, &offset))
        return;
    uint64_t goal = has_fixed_rows(&kind.framing) && !kind.codec
                        ? add_fixed_rows(scan, &kind.framing, offset)
                        : add_from_team(scan, &kind, offset);
    if (hr_scanner_next_offset(scanner, &offset) && offset == goal)
        return;
    hr_index_tools_seek(scan->tools, scan->shard, &kind, scan->writer.summary.places,
                        mark_at(scan, &kind, goal).frame, goal);
    hr_scanner_on_frame(scanner, hr_index_writer_add_frame, &scan->writer);
}

/* ---- Scanning ---- */

static void scan_places(struct scan *scan)
{
    struct hr_scanner *scanner = scan->tools->scanner;
    struct hr_index_writer *writer = &scan->writer;
    struct hr_record records[RECORDS_AT_ONCE];
    uint64_t offsets[RECORDS_AT_ONCE];
    struct hr_error found;
    while (may_go_on(scan)) {
        struct hr_run run;
        enum hr_scan_result result = hr_scanner_wait_next(scanner, scan->tools->reader, records,
                                                          RECORDS_AT_ONCE, &run, &found);
        if (result == HR_SCAN_FAILED)
            writer->status = hr_error_copy(writer->error, &found);
        if (result == HR_SCAN_FAILED || result == HR_SCAN_END)
            return;
        if (result == HR_SCAN_DAMAGE && !run.oversized)
            writer->summary.first_damage = hr_min(writer->summary.first_damage, run.first_place);
        hr_run_offsets(&run, records, offsets);
        hr_index_writer_add_places(writer, hr_scanner_kind(scanner).codec, offsets, run.count);
        skip_ahead(scan);
    }
}

enum hr_status hr_index_scan(const struct hr_index *index, size_t shard,
                             struct hr_index_tools *tools, struct hr_index_summary *summary,
                             struct hr_error *error)
{
    struct scan scan;
    scan.shard = &index->shards->items[shard];
    scan.tools = tools;
    hr_index_writer_open(&scan.writer, index, shard, error);
    hr_parallel_scan_open(&scan.parallel, scan.shard, index->scan.memory, tools);
    hr_scanner_start(tools->scanner, scan.shard, 0);
    hr_scanner_on_frame(tools->scanner, hr_index_writer_add_frame, &scan.writer);
    scan_places(&scan);
    hr_scanner_settle(tools->scanner, tools->reader);
    hr_scanner_on_frame(tools->scanner, NULL, NULL);
    hr_parallel_scan_close(&scan.parallel);
    struct hr_shard_kind kind = hr_scanner_kind(tools->scanner);
    if (scan.writer.status == HR_OK)
        hr_index_writer_finish(&scan.writer, &kind, hr_scanner_decoded_bytes(tools->scanner));
    *summary = scan.writer.summary;
    return hr_index_writer_close(&scan.writer);
}
