#include "io/index/check.h"

#include "base/numbers.h"

/* Twice what zstd can do, which is a block of 128 KiB from 4 bytes. */
#define EXPANSION_MAX (64 * HR_KIB)
#define DECODED_BYTES_MAX ((uint64_t)1 << 55)

static bool cuts_tokens(const struct hr_framing *framing, uint64_t sidecar_bytes)
{
    if (framing->token_type >= HR_BYTES ||
        framing->layout > (HR_LAYOUT_BIG_ENDIAN | HR_LAYOUT_FORTRAN | HR_LAYOUT_FAIRSEQ))
        return false;
    size_t token_bytes = hr_type_size(framing->token_type);
    if (framing->overhang_bytes &&
        (framing->cut != HR_CUT_ROWS || framing->overhang_bytes != token_bytes))
        return false;
    switch (framing->cut) {
    case HR_CUT_ROWS:
    case HR_CUT_ASSUMED_ROWS:
    case HR_CUT_FIRST_AXIS:
        return framing->row_bytes > 0 && framing->row_bytes <= DECODED_BYTES_MAX &&
               framing->row_bytes % token_bytes == 0;
    case HR_CUT_LISTED:
        return framing->listed_count < sidecar_bytes / sizeof(int32_t);
    default:
        return framing->cut == HR_CUT_DOCUMENT_END;
    }
}

bool hr_index_summary_fits(const struct hr_index_summary *summary, const struct hr_shard *shard)
{
    struct hr_shard_kind kind = hr_index_summary_kind(summary);
    if (shard->tree)
        return summary->seekable && !kind.codec && summary->places == shard->tree->file_count;
    if (kind.format->table)
        return summary->seekable && !kind.codec;
    uint64_t size = shard->size_bytes;
    uint64_t decoded_max = hr_min(hr_multiply_saturating(size, EXPANSION_MAX), DECODED_BYTES_MAX);
    uint64_t sidecar_bytes = shard->sidecar ? shard->sidecar->size_bytes : 0;
    if (kind.codec ? summary->decoded_bytes > decoded_max : summary->decoded_bytes != size)
        return false;
    bool may_seek = hr_shard_kind_may_seek(&kind);
    /* A place takes a byte or an entry in the sidecar, except for damage at the end. */
    if (summary->places > summary->decoded_bytes + sidecar_bytes + 1 ||
        summary->frame_bytes_max > size ||
        (summary->seekable ? !may_seek : may_seek && !kind.codec))
        return false;
    /* A shard that is one bad place has no framing, and is only ever scanned. */
    if (summary->places == 1 && summary->first_damage == 0)
        return true;
    if (kind.format->open && !kind.format->is_text)
        return cuts_tokens(&kind.framing, sidecar_bytes);
    return kind.framing.cut == HR_CUT_NONE && !kind.framing.overhang_bytes;
}

bool hr_span_fits(const struct hr_seek_span *span, const struct hr_index_summary *summary,
                  const struct hr_shard *shard)
{
    return span->frame.offset <= span->offset && span->offset <= span->end_offset &&
           span->end_offset <= summary->decoded_bytes &&
           span->frame.stored_offset <= span->stored_end && span->stored_end <= shard->size_bytes;
}
