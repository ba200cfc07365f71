/* The view of a record that formats hand to operators. */
#ifndef HR_BASE_RECORD_H
#define HR_BASE_RECORD_H

#include <headrace.h>

/* This many bytes after any record may be loaded and ignored, which spares kernels a tail loop. */
#define HR_RECORD_SLACK_BYTES 64

/* How features are found in a record. Each says so itself, since a batch may mix formats. */
enum hr_record_kind {
    HR_RECORD_MESSAGE, /* An Example, if features are asked of it. */
    HR_RECORD_LINE,
    HR_RECORD_SAMPLE, /* Whole tar members, with their headers, which have been checked. */
    HR_RECORD_TOKENS  /* Plus their enum hr_type, and HR_RECORD_BIG_ENDIAN if they are so. */
};

enum { HR_RECORD_BIG_ENDIAN = 32 };

static inline enum hr_type hr_record_token_type(unsigned kind)
{
    return (enum hr_type)(kind % HR_RECORD_BIG_ENDIAN - HR_RECORD_TOKENS);
}

/* A record's payload, where it was read. data is NULL for a place that holds no record. */
struct hr_record {
    const uint8_t *data;
    uint64_t size : 56;
    uint64_t kind : 8;
};

_Static_assert(sizeof(struct hr_record) == 16, "windows hold millions of them");

#endif
