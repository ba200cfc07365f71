/* The view of a record that formats hand to operators. */
#ifndef HR_BASE_RECORD_H
#define HR_BASE_RECORD_H

#include <stdint.h>

/* This many bytes after any record may be loaded and ignored, which spares kernels a tail loop. */
#define HR_RECORD_SLACK_BYTES 64

/* A record's payload, where it was read. data is NULL for a place that holds no record. */
struct hr_record {
    const uint8_t *data;
    uint64_t size;
};

#endif
