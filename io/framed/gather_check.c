/* Turning a range that has arrived into records. */
#include "base/clock.h"
#include "base/numbers.h"
#include "io/framed/gather_state.h"

#define SCRAP_BYTES (16 * HR_KIB)

static bool decode_into(struct hr_gather *gather, struct hr_codec_io *io, uint8_t *output,
                        size_t size)
{
    io->output = output;
    io->output_size = size;
    for (bool frame_ended = true; io->output_size && frame_ended;) {
        if (gather->decoder.codec->decode(gather->decoder.state, io, &frame_ended, NULL) != HR_OK)
            break;
    }
    return io->output_size == 0;
}

/* Bring a staged range's places to where they stay. False if they do not all come out. */
static bool unstage(struct hr_gather *gather, const struct range *range, bool compressed,
                    struct hr_io_counters *counters)
{
    const struct hr_seek_span *span = &range->span;
    const uint8_t *stored = range->read.data + (span->frame.stored_offset - range->read.offset);
    if (!compressed) {
        memcpy(range->data, stored, bytes_of(range));
        return true;
    }
    uint64_t start_ns = hr_now_ns();
    struct hr_codec_io io = {stored, span->stored_end - span->frame.stored_offset,
                             .input_ends = true};
    uint8_t scrap[SCRAP_BYTES];
    bool whole = true;
    for (uint64_t at = span->frame.offset; whole && at < span->offset; at += sizeof scrap)
        whole = decode_into(gather, &io, scrap, hr_min(sizeof scrap, span->offset - at));
    whole = whole && decode_into(gather, &io, range->data, bytes_of(range));
    hr_counter_add(&counters->decompress_ns, hr_now_ns() - start_ns);
    return whole;
}

/* The index knows what a sidecar lists, and is at hand. */
static bool take_listed(struct hr_gather *gather, struct hr_reader *reader,
                        const struct range *range, unsigned record_kind, struct hr_record *records)
{
    struct hr_seek_span one = range->span;
    struct hr_error ignored;
    for (uint64_t i = 0; i < range->span.count; i++) {
        struct hr_range place = {range->shard, range->first + i, 1};
        if (range->span.count > 1 && hr_seek(&gather->config.passage->seeker, reader, &place, 0,
                                             &one, &ignored) != HR_SCAN_RECORDS)
            return false;
        uint64_t size = one.end_offset - one.offset;
        if (size > gather->config.scan->record_size_limit || one.offset < range->span.offset ||
            one.end_offset > range->span.end_offset)
            return false;
        records[i] =
            (struct hr_record){range->data + (one.offset - range->span.offset), size, record_kind};
    }
    return true;
}

bool hr_gather_check(struct hr_gather *gather, const struct range *range,
                     const struct hr_shard_kind *kind, struct hr_record *records,
                     struct hr_reader *reader)
{
    struct hr_io_counters *counters = hr_reader_counters(reader);
    if (range->is_staged && !unstage(gather, range, kind->codec != NULL, counters))
        return false;
    uint64_t start_ns = hr_now_ns();
    const struct hr_seek_span *span = &range->span;
    bool ends = range->first + span->count == gather->index->summaries[range->shard].places;
    struct hr_view view = {.data = range->data,
                           .size = bytes_of(range),
                           .offset = span->offset,
                           .ends = ends,
                           .is_bounded = !ends,
                           .framing = &kind->framing};
    bool is_good =
        kind->framing.cut == HR_CUT_LISTED
            ? take_listed(gather, reader, range, hr_framing_record_kind(&kind->framing), records)
            : kind->format->take(&view, gather->level, gather->config.scan->record_size_limit,
                                 records, (uint32_t)span->count) == span->count &&
                  view.offset == span->end_offset;
    is_good = is_good && !hr_seeker_doubts(&gather->config.passage->seeker, range->shard, false,
                                           records, (uint32_t)span->count);
    hr_counter_add(&counters->decoded_bytes, bytes_of(range));
    hr_counter_add(&counters->check_ns, hr_now_ns() - start_ns);
    return is_good;
}
