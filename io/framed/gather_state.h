/* The inside of a gather. gather.c finds and reads ranges; gather_check.c takes their records. */
#ifndef HR_IO_FRAMED_GATHER_STATE_H
#define HR_IO_FRAMED_GATHER_STATE_H

#include "io/framed/scattered.h"

struct range {
    uint64_t shard;
    uint64_t first;
    struct hr_seek_span span;
    struct hr_read read;
    bool is_passed_on; /* It is not read here. */
    bool is_staged;    /* It is read elsewhere than where its records stay. */
    uint8_t *data;     /* Where its first place goes. */

    /* The first range of a group has its buffers and its length. */
    struct hr_buffer *chunk;
    struct hr_buffer *staging;
    size_t group_ranges;
};

struct hr_gather {
    struct hr_gather_config config;
    const struct hr_index *index;
    enum hr_cpu_level level;
    struct hr_kept_decoder decoder;
    unsigned slow_groups;
    struct hr_range stretch; /* What has not been looked up. */

    /* Counts of ranges, which sit in the ring by their number. */
    uint64_t given;
    uint64_t submitted;
    uint64_t found;
    uint64_t group; /* The first range of the group that is being given. */

    struct range ranges[];
};

static inline uint64_t bytes_of(const struct range *range)
{
    return range->span.reach_offset - range->span.offset;
}

/* False unless the range is exactly as many good records as the index says. */
bool hr_gather_check(struct hr_gather *gather, const struct range *range,
                     const struct hr_shard_kind *kind, struct hr_record *records,
                     struct hr_reader *reader);

#endif
