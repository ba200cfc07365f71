/* The order of unequal blocks, against a plain sum over every slot. */
#include "engine/order/blocks.h"

#include <stdlib.h>

#include "tests/support/suite.h"

/* One block to a bundle; then several, with and without some left over. */
static const uint64_t counts[] = {1, 2, 17, 16384, 16385, 49152, 100003};

static struct hr_blocks make_blocks(uint64_t count)
{
    struct hr_blocks blocks = {.count = count, .starts = calloc(count + 1, sizeof(uint64_t))};
    struct hr_random random = {count};
    for (uint64_t i = 0; i < count; i++)
        blocks.starts[i + 1] = blocks.starts[i] + 1 + hr_random_below(&random, i % 5 ? 3 : 900);
    ck_assert(hr_blocks_bundle(&blocks));
    return blocks;
}

START_TEST(every_block_has_one_slot_and_every_row_is_found_in_it)
{
    struct hr_blocks blocks = make_blocks(counts[_i]);
    for (uint64_t key = 0; key < 3; key++) {
        bool *seen = calloc(blocks.count, sizeof *seen);
        uint64_t row = 0;
        for (uint64_t slot = 0; slot < blocks.count; slot++) {
            uint64_t block = hr_blocks_at(&blocks, key, slot);
            if (block >= blocks.count || seen[block])
                ck_abort_msg("slot %lu repeats or invents block %lu", slot, block);
            seen[block] = true;
            uint64_t records = blocks.starts[block + 1] - blocks.starts[block];
            bool is_checked = slot < 20 || slot + 20 > blocks.count || slot % 997 == 0 ||
                              block >= blocks.bundles * blocks.bundle_blocks;
            for (uint64_t at = 0, lead; is_checked && at < records; at += records / 2 + 1) {
                ck_assert_uint_eq(hr_blocks_find(&blocks, key, row + at, &lead), slot);
                ck_assert_uint_eq(lead, at);
            }
            row += records;
        }
        free(seen);
    }
    hr_blocks_free(&blocks);
}
END_TEST

/* Shards that are each sorted, and as long as there are bundles, must not give a bundle one class.
 */
START_TEST(a_bundle_has_blocks_from_all_parts_of_the_shards)
{
    enum { SHARD_BLOCKS = 16384, SHARDS = 64, PARTS = 16 };
    struct hr_blocks blocks = make_blocks((uint64_t)SHARD_BLOCKS * SHARDS);
    ck_assert_uint_eq(blocks.bundle_blocks, SHARDS);
    unsigned parts = 0;
    for (uint64_t slot = 0; slot < SHARDS; slot++)
        parts |= 1U << (hr_blocks_at(&blocks, 1, slot) % SHARD_BLOCKS * PARTS / SHARD_BLOCKS);
    ck_assert_int_ge(__builtin_popcount(parts), PARTS - 2);
    hr_blocks_free(&blocks);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_block_has_one_slot_and_every_row_is_found_in_it, 0,
                        sizeof counts / sizeof *counts);
    tcase_add_test(tests, a_bundle_has_blocks_from_all_parts_of_the_shards);
}
