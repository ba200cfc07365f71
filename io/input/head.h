/* A shard's head is its first bytes, from which its codec, encoding and format are told. */
#ifndef HR_IO_INPUT_HEAD_H
#define HR_IO_INPUT_HEAD_H

#include <headrace.h>

/* The size of a head, unless the shard is shorter. */
#define HR_FORMAT_HEAD_BYTES 512

/* Text has no control characters but the usual ones, or is UTF-8 with a few strays such as NUL. */
bool hr_is_text(struct hr_bytes head);
size_t hr_count_stray_controls(struct hr_bytes head);

#endif
