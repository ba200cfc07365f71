/* Skippable frames, which zstd and LZ4 define alike, so that they do not tell the two apart. */
#ifndef HR_IO_CODEC_SKIPPABLE_H
#define HR_IO_CODEC_SKIPPABLE_H

#include <headrace.h>

#include "base/numbers.h"

#define HR_LZ4_MAGIC 0x184d2204U

static inline bool hr_is_skippable(struct hr_bytes head)
{
    return head.size >= 4 && hr_load32(head.data) >> 4 == 0x184d2a5;
}

/* What follows the skippable frames at the start of head. It is empty if they reach past head. */
static inline struct hr_bytes hr_after_skippable(struct hr_bytes head)
{
    while (hr_is_skippable(head)) {
        uint64_t frame_bytes = 8 + (uint64_t)(head.size < 8 ? 0 : hr_load32(head.data + 4));
        size_t skipped = hr_min(frame_bytes, head.size);
        head = (struct hr_bytes){head.data + skipped, head.size - skipped};
    }
    return head;
}

#endif
