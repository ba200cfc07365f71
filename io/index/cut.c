#include "io/index/cut.h"

#include "base/error.h"
#include "io/index/seek.h"

/* These all fix the order. */

/* In data that compresses very well, a block ends after so many times its stored bytes. */
#define EXPANSION_MAX 16
#define DECODED_BYTES_MIN HR_MIB

/*
 * Where a record goes on into the next frame, two blocks must fetch that frame's start: all of a
 * small frame, or the first part of a large one. Blocks are then so long that this adds little.
 */
#define CROSSED_FRAMES_MIN 8
#define CROSSED_BYTES_MIN (1792 * HR_KIB)

/*
 * Windows count records, so among large records a block of very many small ones would crowd all
 * else out of one. A block has at most as many as so many blocks hold on average.
 */
#define CROWDING_MAX 16

struct cutter {
    const struct hr_index_summary *summary;
    struct hr_frame end;
    struct hr_frame least; /* A block is long enough with either of these sizes. */
    uint64_t records_max;

    /* Of the block so far. In a plain shard, each record stands for a frame. */
    struct hr_frame start;
    uint64_t records;
    uint64_t frames;
    uint64_t last_stored_offset;
};

static bool is_long_enough(const struct cutter *cutter, struct hr_frame from, struct hr_frame to)
{
    return to.stored_offset - from.stored_offset >= cutter->least.stored_offset ||
           to.offset - from.offset >= cutter->least.offset;
}

/* Count in the next place, and say whether a block starts with it. */
static bool starts_block(struct cutter *cutter, const struct hr_mark *mark)
{
    const struct hr_index_summary *summary = cutter->summary;
    struct hr_frame frame =
        summary->codec ? mark->frame : (struct hr_frame){mark->offset, mark->offset};
    bool starts = cutter->records == 0 || cutter->records == cutter->records_max;
    if (!starts && frame.stored_offset != cutter->last_stored_offset) {
        /* Rows that leave tokens over are shifted when they are shuffled. */
        bool is_crossed =
            summary->codec && (mark->offset > frame.offset || summary->framing.overhang_bytes ||
                               hr_index_tokens_left_over(summary));
        cutter->frames++;
        starts = is_long_enough(cutter, cutter->start, frame) &&
                 is_long_enough(cutter, frame, cutter->end) &&
                 (!is_crossed || cutter->frames >= CROSSED_FRAMES_MIN ||
                  frame.offset - cutter->start.offset >= CROSSED_BYTES_MIN);
    }
    if (starts) {
        cutter->start = frame;
        cutter->records = cutter->frames = 0;
    }
    cutter->records++;
    cutter->last_stored_offset = frame.stored_offset;
    return starts;
}

enum hr_status hr_index_cut_blocks(const struct hr_index *index, size_t shard,
                                   struct hr_block_rule rule, struct hr_reader *reader,
                                   hr_block_function *add, void *context, struct hr_error *error)
{
    const struct hr_index_summary *summary = &index->summaries[shard];
    uint64_t decoded_bytes =
        summary->codec
            ? hr_max(hr_multiply_saturating(rule.stored_bytes, EXPANSION_MAX), DECODED_BYTES_MIN)
            : rule.stored_bytes;
    struct cutter cutter = {
        .summary = summary,
        .end = {index->shards->items[shard].size_bytes, summary->decoded_bytes},
        .least = {rule.stored_bytes, decoded_bytes},
        .records_max =
            hr_max(hr_multiply_saturating(decoded_bytes, CROWDING_MAX) / rule.record_bytes, 1)};
    struct hr_seeker seeker = {.pages.index = index};
    for (uint64_t first = 0; first < summary->places; first += HR_INDEX_PAGE_PLACES) {
        uint32_t count = (uint32_t)hr_min(summary->places - first, HR_INDEX_PAGE_PLACES);
        enum hr_status status =
            hr_seeker_load(&seeker, reader, (struct hr_range){shard, first, .count = count}, error);
        if (status != HR_OK)
            return status;
        for (uint32_t i = 0; i < count; i++) {
            if (starts_block(&cutter, &seeker.marks[i]) && !add(context, first + i))
                return hr_fail_no_memory(error);
        }
    }
    return HR_OK;
}
