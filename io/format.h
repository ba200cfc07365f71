/*
 * How records lie in a shard's bytes, after decompression. A format is one file and one row in
 * the table in format.c. It keeps no state, so any place can be read once its offset is known.
 */
#ifndef HR_IO_FORMAT_H
#define HR_IO_FORMAT_H

#include <headrace.h>

#include "base/cpu.h"
#include "base/record.h"

/* How much of a shard's start detection sees, unless the shard is shorter. */
#define HR_FORMAT_HEAD_BYTES 512

/* Bytes of a shard. HR_RECORD_SLACK_BYTES more may be loaded after them. */
struct hr_view {
    const uint8_t *data;
    size_t size;
    bool ends; /* Nothing follows them in the shard. */
};

/* What the start of a view says of the place that begins there. */
struct hr_place {
    uint64_t extent_bytes; /* With its framing; or the least that must be seen to say more. */
    uint64_t record_bytes; /* 0 until it is known. */
    const char *fault;     /* NULL if nothing is wrong so far. */
    bool lost;             /* The fault hides where the next place starts: search from extent on. */
};

struct hr_format {
    const char *name;
    const char *title; /* As a sentence spells it. */

    bool (*detect)(const uint8_t *head, size_t size);

    /*
     * Check and yield the whole, good records at the start of the view, and advance it past
     * them. Stops at capacity, or before any other place or a record above size_limit.
     */
    uint32_t (*take)(struct hr_view *view, enum hr_cpu_level level, uint64_t size_limit,
                     struct hr_record *records, uint32_t capacity);

    /* Say why take() stopped where it did. */
    struct hr_place (*examine)(const struct hr_view *view);

    /*
     * Advance the view to where a record starts, and return true. Otherwise leave in it only
     * the bytes that cannot be judged without more.
     */
    bool (*search)(struct hr_view *view);
};

extern const struct hr_format hr_format_tfrecord;

/* The table's row at index; NULL past the last. */
const struct hr_format *hr_format_at(size_t index);

/* Look a name up. "auto" gives NULL and HR_OK. */
HR_MUST_CHECK enum hr_status hr_format_find(const char *name, const struct hr_format **format,
                                            struct hr_error *error);

/* The format of a shard that starts with these bytes; NULL if none claims it. */
const struct hr_format *hr_format_detect(const uint8_t *head, size_t size);

/* What a file that starts so is, as in "it is ...", with the way out. NULL if unknown. */
const char *hr_format_describe_foreign(const uint8_t *head, size_t size);

#endif
