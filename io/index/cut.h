/* Cutting a shard into blocks, from its index alone. docs/internals/windows.md has the rules. */
#ifndef HR_IO_INDEX_CUT_H
#define HR_IO_INDEX_CUT_H

#include "io/index/index.h"

/* Both fix the order. */
struct hr_block_rule {
    uint64_t stored_bytes; /* The least that a block takes of its shard. */
    uint64_t record_bytes; /* The mean of the whole data, after decompression. */
};

/* Is given the first place of each block, in order. False stops the cutting, with HR_NO_MEMORY. */
typedef bool hr_block_function(void *context, uint64_t place);

/* The shard can seek. It sleeps for its reads. */
HR_MUST_CHECK enum hr_status hr_index_cut_blocks(const struct hr_index *index, size_t shard,
                                                 struct hr_block_rule rule,
                                                 struct hr_reader *reader, hr_block_function *add,
                                                 void *context, struct hr_error *error);

#endif
