#include "engine/order/blocks.h"

#include <stdlib.h>

#include "base/numbers.h"

/* It bounds the steps that finding a row takes. It fixes the order. */
#define BUNDLES_MAX 16384

/* What each key is for. */
enum { KEY_BUNDLES, KEY_SHORT_BUNDLE, KEY_MEMBERS };

static uint64_t block_records(const struct hr_blocks *blocks, uint64_t block)
{
    return blocks->starts[block + 1] - blocks->starts[block];
}

/*
 * The data is cut into stretches, and a bundle has one block of each. Each stretch is dealt from
 * another point, or a bundle could hold the same part of every shard.
 */
static uint64_t member(const struct hr_blocks *blocks, uint64_t bundle, uint64_t stretch)
{
    return stretch * blocks->bundles +
           (bundle + (hr_scramble(stretch) >> 1)) % hr_max(blocks->bundles, 1);
}

static uint64_t bundled_blocks(const struct hr_blocks *blocks)
{
    return blocks->bundles * blocks->bundle_blocks;
}

bool hr_blocks_bundle(struct hr_blocks *blocks)
{
    blocks->bundle_blocks = hr_max(hr_divide_up(blocks->count, BUNDLES_MAX), 1);
    blocks->bundles = blocks->count / blocks->bundle_blocks;
    blocks->bundle_records = calloc(blocks->bundles + 1, sizeof *blocks->bundle_records);
    if (!blocks->bundle_records)
        return false;
    for (uint64_t stretch = 0; stretch < blocks->bundle_blocks; stretch++) {
        for (uint64_t bundle = 0; bundle < blocks->bundles; bundle++)
            blocks->bundle_records[bundle] +=
                block_records(blocks, member(blocks, bundle, stretch));
    }
    blocks->bundle_records[blocks->bundles] =
        blocks->starts[blocks->count] - blocks->starts[bundled_blocks(blocks)];
    return true;
}

void hr_blocks_free(struct hr_blocks *blocks)
{
    free(blocks->starts);
    free(blocks->bundle_records);
    *blocks = (struct hr_blocks){0};
}

/* How many bundles come before the short one. */
static uint64_t short_bundle_turn(const struct hr_blocks *blocks, uint64_t key)
{
    return hr_scale(hr_derive(key, KEY_SHORT_BUNDLE), blocks->bundles + 1);
}

uint64_t hr_blocks_at(const struct hr_blocks *blocks, uint64_t key, uint64_t slot)
{
    uint64_t size = blocks->bundle_blocks;
    uint64_t short_start = short_bundle_turn(blocks, key) * size;
    uint64_t short_size = blocks->count - bundled_blocks(blocks);
    if (slot >= short_start + short_size)
        slot -= short_size;
    else if (slot >= short_start)
        return bundled_blocks(blocks) + slot - short_start;
    struct hr_permutation bundles = hr_permutation(blocks->bundles, hr_derive(key, KEY_BUNDLES));
    uint64_t bundle = hr_permute(&bundles, slot / size);
    if (size == 1)
        return member(blocks, bundle, 0);
    struct hr_permutation members = hr_permutation(size, hr_derive(key, KEY_MEMBERS + bundle));
    return member(blocks, bundle, hr_permute(&members, slot % size));
}

/* A slot, and the rows before it. */
struct stop {
    uint64_t slot;
    uint64_t rows;
};

/* The last stop that passes neither of the limit's two numbers. */
static struct stop advance(const struct hr_blocks *blocks, uint64_t key, struct stop limit)
{
    struct hr_permutation bundles = hr_permutation(blocks->bundles, hr_derive(key, KEY_BUNDLES));
    uint64_t short_turn = short_bundle_turn(blocks, key);
    struct stop stop = {0};
    for (uint64_t turn = 0; turn <= blocks->bundles; turn++) {
        bool is_short = turn == short_turn;
        uint64_t bundle =
            is_short ? blocks->bundles : hr_permute(&bundles, turn - (turn > short_turn));
        struct stop next = {
            stop.slot + (is_short ? blocks->count - bundled_blocks(blocks) : blocks->bundle_blocks),
            stop.rows + blocks->bundle_records[bundle]};
        if (next.slot > limit.slot || next.rows > limit.rows)
            break;
        stop = next;
    }
    for (; stop.slot < limit.slot; stop.slot++) {
        uint64_t rows = stop.rows + block_records(blocks, hr_blocks_at(blocks, key, stop.slot));
        if (rows > limit.rows)
            break;
        stop.rows = rows;
    }
    return stop;
}

uint64_t hr_blocks_rows_before(const struct hr_blocks *blocks, uint64_t key, uint64_t slot)
{
    return advance(blocks, key, (struct stop){slot, UINT64_MAX}).rows;
}

uint64_t hr_blocks_find(const struct hr_blocks *blocks, uint64_t key, uint64_t row, uint64_t *lead)
{
    struct stop stop = advance(blocks, key, (struct stop){blocks->count, row});
    *lead = row - stop.rows;
    return stop.slot;
}
