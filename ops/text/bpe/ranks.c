#include "ops/text/bpe/ranks.h"

#include <stdlib.h>

#include "ops/text/bpe/hash.h"

#define EMPTY UINT64_MAX
#define NO_PAIR UINT32_MAX

enum { GROUP_MEAN_MAX = 4, GROUP_SIZE_MAX = 32 };

/* Each group's pairs are a linked list of ranks. */
struct groups {
    const struct hr_bpe_merge *merges;
    uint64_t count;
    uint32_t *first;
    uint8_t *sizes;
    uint32_t *next; /* By rank. */
};

static uint64_t key_of(const struct groups *groups, uint32_t rank)
{
    return hr_pair_key(groups->merges[rank].left, groups->merges[rank].right);
}

/* Of a repeated pair, only the last joins its group. False if a group grows too large. */
static bool form_groups(const struct hr_ranks *ranks, struct groups *groups)
{
    memset(groups->first, 0xFF, groups->count * sizeof *groups->first);
    memset(groups->sizes, 0, groups->count);
    for (uint32_t rank = ranks->none; rank-- > 0;) {
        uint64_t key = key_of(groups, rank), group = hr_ranks_group(ranks, key);
        uint32_t other = groups->first[group];
        while (other != NO_PAIR && key_of(groups, other) != key)
            other = groups->next[other];
        if (other != NO_PAIR)
            continue;
        if (++groups->sizes[group] > GROUP_SIZE_MAX)
            return false;
        groups->next[rank] = groups->first[group];
        groups->first[group] = rank;
    }
    return true;
}

/* Enter all of the pairs, or none. */
static bool try_multiplier(struct hr_ranks *ranks, const uint64_t *keys, const uint32_t *members,
                           uint32_t size, uint64_t multiplier)
{
    for (uint32_t i = 0; i < size; i++) {
        uint64_t *entry = &ranks->entries[hr_ranks_index(ranks, keys[i], multiplier)];
        if (*entry != EMPTY) {
            while (i-- > 0)
                ranks->entries[hr_ranks_index(ranks, keys[i], multiplier)] = EMPTY;
            return false;
        }
        *entry = keys[i] | members[i];
    }
    return true;
}

static bool place_group(struct hr_ranks *ranks, const struct groups *groups, uint64_t group)
{
    uint64_t keys[GROUP_SIZE_MAX];
    uint32_t members[GROUP_SIZE_MAX], size = 0;
    for (uint32_t rank = groups->first[group]; rank != NO_PAIR; rank = groups->next[rank]) {
        keys[size] = key_of(groups, rank);
        members[size++] = rank;
    }
    for (uint32_t multiplier = 1; multiplier <= UINT16_MAX; multiplier += 2) {
        if (try_multiplier(ranks, keys, members, size, multiplier)) {
            ranks->multipliers[group] = (uint16_t)multiplier;
            return true;
        }
    }
    return false;
}

/* The largest go first, while the table is still empty. */
static bool place_groups(struct hr_ranks *ranks, const struct groups *groups)
{
    memset(ranks->entries, 0xFF, ranks->entry_count * sizeof *ranks->entries);
    for (int size = GROUP_SIZE_MAX; size > 0; size--) {
        const uint8_t *end = groups->sizes + groups->count;
        for (const uint8_t *at = groups->sizes; (at = memchr(at, size, (size_t)(end - at))); at++) {
            if (!place_group(ranks, groups, (uint64_t)(at - groups->sizes)))
                return false;
        }
    }
    return true;
}

bool hr_ranks_init(struct hr_ranks *ranks, const struct hr_bpe_merge *merges, uint32_t count)
{
    uint32_t group_bits = 1;
    while ((uint64_t)GROUP_MEAN_MAX << group_bits < count)
        group_bits++;
    struct groups groups = {.merges = merges, .count = (uint64_t)1 << group_bits};
    groups.first = malloc(groups.count * sizeof *groups.first);
    groups.sizes = malloc(groups.count);
    groups.next = malloc((count + 1) * sizeof *groups.next);
    *ranks = (struct hr_ranks){
        .entry_count = count + count / 4 + 1, .group_shift = 64 - group_bits, .none = count};
    ranks->entries = malloc(ranks->entry_count * sizeof *ranks->entries);
    ranks->multipliers = calloc(groups.count, sizeof *ranks->multipliers);
    bool has_memory =
        groups.first && groups.sizes && groups.next && ranks->entries && ranks->multipliers;

    /* The first seeds nearly always do, and each further pair of them is as likely to. */
    for (uint64_t attempt = 0; has_memory; attempt++) {
        ranks->group_seed = hr_hash_pair(attempt, 0) | 1;
        ranks->entry_seed = hr_hash_pair(attempt, 1) | 1;
        if (form_groups(ranks, &groups) && place_groups(ranks, &groups))
            break;
    }
    free(groups.first);
    free(groups.sizes);
    free(groups.next);
    return has_memory;
}

void hr_ranks_free(struct hr_ranks *ranks)
{
    free(ranks->entries);
    free(ranks->multipliers);
}
