/*
 * The rank of each pair of ids that merges: its index in the model's list.
 *
 * It is a perfect hash table, so a lookup reads one entry and takes no branch. Pairs are hashed
 * into small groups, and each group has a multiplier that sends its pairs to entries of their own.
 */
#ifndef HR_OPS_TEXT_BPE_RANKS_H
#define HR_OPS_TEXT_BPE_RANKS_H

#include "ops/text/bpe/bpe.h"

#define HR_ID_BITS 21
#define HR_RANK_BITS 22

struct hr_ranks {
    uint64_t *entries; /* Two ids and a rank, from the high bits down. */
    uint64_t entry_count;
    uint16_t *multipliers;
    uint32_t group_shift;
    uint32_t none; /* What a pair that does not merge gets: the number of merges. */
    uint64_t group_seed;
    uint64_t entry_seed;
};

/* False if there is no memory. */
HR_MUST_CHECK bool hr_ranks_init(struct hr_ranks *ranks, const struct hr_bpe_merge *merges,
                                 uint32_t count);

/* Accepts a zeroed one. */
void hr_ranks_free(struct hr_ranks *ranks);

static inline uint64_t hr_pair_key(uint32_t left, uint32_t right)
{
    return ((uint64_t)left << HR_ID_BITS | right) << HR_RANK_BITS;
}

static inline uint64_t hr_ranks_group(const struct hr_ranks *ranks, uint64_t key)
{
    return key * ranks->group_seed >> ranks->group_shift;
}

static inline uint64_t hr_ranks_index(const struct hr_ranks *ranks, uint64_t key,
                                      uint64_t multiplier)
{
    return (uint64_t)((__uint128_t)(key * ranks->entry_seed * multiplier) * ranks->entry_count >>
                      64);
}

/* A lookup has two halves, so that the entry can be prefetched between them. */
static inline const uint64_t *hr_ranks_entry(const struct hr_ranks *ranks, uint64_t key)
{
    uint64_t multiplier = ranks->multipliers[hr_ranks_group(ranks, key)];
    return &ranks->entries[hr_ranks_index(ranks, key, multiplier)];
}

static inline uint32_t hr_ranks_read(const struct hr_ranks *ranks, const uint64_t *entry,
                                     uint64_t key)
{
    /* The key cancels out of its own entry, and leaves high bits in any other. */
    return (uint32_t)hr_min(*entry ^ key, ranks->none);
}

static inline uint32_t hr_rank_of(const struct hr_ranks *ranks, uint32_t left, uint32_t right)
{
    uint64_t key = hr_pair_key(left, right);
    return hr_ranks_read(ranks, hr_ranks_entry(ranks, key), key);
}

#endif
