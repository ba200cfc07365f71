/* Which part of which input goes into each new shard. It is pure arithmetic. */
#ifndef HR_IO_WRITE_CONVERT_SHARES_H
#define HR_IO_WRITE_CONVERT_SHARES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Consecutive units of one input, in one shard. A unit is a record, or a document of Megatron. */
struct hr_share {
    size_t input;
    size_t shard;
    uint64_t first;
    uint64_t count;
};

/*
 * Deal out the units of the inputs, in order, and return the number of shares. shares needs room
 * for input_count + shard_count. Every input and every shard is in at least one, if only an empty.
 *
 * The shards' counts differ by one at most. With keeps_apart, which needs at least as many shards
 * as inputs, that holds only among the shards of each input, and no shard has two inputs.
 */
size_t hr_shares_deal(const uint64_t *units, size_t input_count, size_t shard_count,
                      bool keeps_apart, struct hr_share *shares);

#endif
