/*
 * The order of blocks that differ in size, since they start where reading can.
 *
 * A split or a resumed run begins at a row, and finding a row in permuted blocks takes a sum over
 * all the blocks before it. So the blocks are dealt once into bundles, each from all over the data
 * and with a known total. An epoch permutes the bundles, and the blocks inside each. With few
 * blocks a bundle is one block.
 */
#ifndef HR_ENGINE_ORDER_BLOCKS_H
#define HR_ENGINE_ORDER_BLOCKS_H

#include <stdbool.h>

#include "base/random.h"

struct hr_blocks {
    uint64_t count;
    uint64_t *starts; /* The records before each block, and then their total. */
    uint64_t bundle_blocks;
    uint64_t bundles;         /* The blocks that are left over make one more, which is short. */
    uint64_t *bundle_records; /* For that one too. */
};

/* Fill in the rest of blocks that have their count and starts. False if memory is refused. */
bool hr_blocks_bundle(struct hr_blocks *blocks);

void hr_blocks_free(struct hr_blocks *blocks);

/* The block in a slot of the order that the key fixes. */
uint64_t hr_blocks_at(const struct hr_blocks *blocks, uint64_t key, uint64_t slot);

/* The rows of that order that come before a slot, which may be the count. */
uint64_t hr_blocks_rows_before(const struct hr_blocks *blocks, uint64_t key, uint64_t slot);

/* The slot that holds a row of that order; *lead gets the rows of that block that come before it.
 */
uint64_t hr_blocks_find(const struct hr_blocks *blocks, uint64_t key, uint64_t row, uint64_t *lead);

#endif
