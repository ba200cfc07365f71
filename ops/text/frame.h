/* All that a post-processor does to the ids of one text: it puts special tokens around them. */
#ifndef HR_OPS_TEXT_FRAME_H
#define HR_OPS_TEXT_FRAME_H

#include "ops/text/reading.h"

enum { HR_FRAME_IDS_MAX = 64 };

struct hr_frame {
    uint32_t ids[HR_FRAME_IDS_MAX];
    uint32_t count;
    uint32_t opening_count; /* So many of them come before the text. */
};

/* frame starts as zeros. json may be NULL. */
void hr_frame_read(struct hr_reading *reading, const json_t *json, struct hr_frame *frame);

#endif
