#include "io/write/convert/shares.h"

#include "base/numbers.h"

/* Inputs or shards, from first up to but not including end. */
struct span {
    size_t first;
    size_t end;
};

static uint64_t sum(const uint64_t *units, struct span inputs)
{
    uint64_t total = 0;
    for (size_t input = inputs.first; input < inputs.end; input++)
        total += units[input];
    return total;
}

static uint64_t even_count(uint64_t total, struct span shards, size_t shard)
{
    size_t count = shards.end - shards.first;
    return total / count + (shard - shards.first < total % count);
}

/* Returns where the shares that it adds end. */
static struct hr_share *deal_evenly(const uint64_t *units, struct span inputs, struct span shards,
                                    struct hr_share *shares)
{
    uint64_t total = sum(units, inputs);
    size_t shard = shards.first;
    uint64_t room = even_count(total, shards, shard);
    for (size_t input = inputs.first; input < inputs.end; input++) {
        uint64_t first = 0;
        do {
            if (!room && first < units[input])
                room = even_count(total, shards, ++shard);
            uint64_t count = hr_min(units[input] - first, room);
            *shares++ = (struct hr_share){input, shard, first, count};
            first += count;
            room -= count;
        } while (first < units[input]);
    }
    while (++shard < shards.end)
        *shares++ = (struct hr_share){inputs.end - 1, shard, units[inputs.end - 1], 0};
    return shares;
}

size_t hr_shares_deal(const uint64_t *units, size_t input_count, size_t shard_count,
                      bool keeps_apart, struct hr_share *shares)
{
    struct span all_inputs = {0, input_count};
    if (!keeps_apart)
        return (size_t)(deal_evenly(units, all_inputs, (struct span){0, shard_count}, shares) -
                        shares);
    /* Each input's shards end where its part of all the units does, as near as one each allows. */
    double total = (double)hr_max(sum(units, all_inputs), 1);
    struct hr_share *end = shares;
    struct span shards = {0, 0};
    uint64_t dealt = 0;
    for (size_t input = 0; input < input_count; input++) {
        dealt += units[input];
        size_t later_inputs = input_count - input - 1;
        size_t fair_end = (size_t)((double)dealt / total * (double)shard_count + 0.5);
        shards.first = shards.end;
        shards.end = later_inputs ? hr_clamp(fair_end, shards.first + 1, shard_count - later_inputs)
                                  : shard_count;
        end = deal_evenly(units, (struct span){input, input + 1}, shards, end);
    }
    return (size_t)(end - shares);
}
