/*
 * Times the plan alone at the scale of a large cluster: from the shards' counts to knowing what a
 * rank reads first, in the middle of an epoch. Prints Markdown.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "engine/order/walk.h"

enum { SHARDS = 100000, RANKS = 4096, STRANDS = 16, WINDOW_RECORDS = 100000, SHARD_BLOCKS = 40 };

#define RECORDS 10000000000U

/* Uneven shards, which the plan cannot treat as alike. */
static void count_shards(uint64_t *starts)
{
    struct hr_random random = {1};
    starts[0] = 0;
    for (uint64_t shard = 1; shard < SHARDS; shard++)
        starts[shard] = shard * (RECORDS / SHARDS) + hr_random_below(&random, RECORDS / SHARDS);
    starts[SHARDS] = RECORDS;
}

/* About as many as the largest data is cut into. */
static bool cut_blocks(const uint64_t *shard_starts, struct hr_blocks *blocks)
{
    *blocks = (struct hr_blocks){.count = (uint64_t)SHARDS * SHARD_BLOCKS};
    blocks->starts = calloc(blocks->count + 1, sizeof *blocks->starts);
    for (uint64_t i = 0; blocks->starts && i <= blocks->count; i++) {
        const uint64_t *shard = &shard_starts[i / SHARD_BLOCKS];
        uint64_t number = i % SHARD_BLOCKS;
        blocks->starts[i] = shard[0] + (number ? (shard[1] - shard[0]) * number / SHARD_BLOCKS : 0);
    }
    return blocks->starts != NULL;
}

/* Returns the records in the rank's first window. */
static uint64_t get_ready(const struct hr_plan *plan, struct hr_part part)
{
    struct hr_entrance entry = hr_plan_enter(plan, part, RECORDS / RANKS / 2);
    uint64_t records = 0;
    for (uint32_t strand = 0; strand < plan->strands; strand++) {
        struct hr_walk walk =
            hr_walk_start(plan, part, strand, hr_entrance_records(&entry, strand));
        uint64_t wanted = WINDOW_RECORDS / plan->strands;
        for (struct hr_range range; wanted > 0 && hr_walk_next(&walk, HR_TO_THE_END, &range);
             wanted -= hr_min(wanted, range.count))
            records += range.count;
    }
    return records;
}

int main(void)
{
    static uint64_t starts[SHARDS + 1];
    count_shards(starts);
    printf("| `shuffle` | The last rank is ready after | Records located | Peak memory |\n");
    printf("|---|---|---|---|\n");
    /* The peak only rises, so the one that holds most comes last. */
    const enum hr_shuffle shuffles[] = {HR_SHUFFLE_STREAM, HR_SHUFFLE_FULL, HR_SHUFFLE_BLOCKS};
    for (size_t i = 0; i < HR_COUNT_OF(shuffles); i++) {
        enum hr_shuffle shuffle = shuffles[i];
        struct hr_plan plan = {
            .shuffle = shuffle,
            .shard_count = SHARDS,
            .splits = RANKS,
            .sizes = {WINDOW_RECORDS, .block_records = 1},
            .strands = shuffle == HR_SHUFFLE_STREAM ? STRANDS : 1,
            .turn_records = WINDOW_RECORDS / STRANDS / 2,
            .shard_starts = starts,
        };
        struct hr_blocks blocks = {0};
        if (shuffle == HR_SHUFFLE_BLOCKS && !cut_blocks(starts, &blocks))
            return EXIT_FAILURE;
        uint64_t start_ns = hr_now_ns();
        plan.blocks = blocks.starts && hr_blocks_bundle(&blocks) ? &blocks : NULL;
        uint64_t records = get_ready(&plan, (struct hr_part){.epoch = 3, .split = RANKS - 1});
        double ms = (double)(hr_now_ns() - start_ns) / HR_MILLISECOND_NS;
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("| `%s` | %.1f ms | %lu | %.1f MiB |\n", hr_shuffle_name(shuffle), ms, records,
               (double)usage.ru_maxrss / 1024);
        hr_blocks_free(&blocks);
    }
    return EXIT_SUCCESS;
}
