#include "engine/source/shard_sets.h"

#include <stdlib.h>

#include "engine/order/balance.h"
#include "engine/source/block_list.h"

uint64_t hr_digest_shard(const struct hr_source *source, uint64_t number)
{
    const struct hr_shard *shard = &source->shards.items[number];
    const char *name = hr_shard_lasting_name(shard);
    uint64_t cut = hr_format_derive(0, source->scan.usual, &source->scan.options);
    return hr_derive_bytes(hr_derive(cut, shard->size_bytes), name, strlen(name));
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Its index in the first set that has it, after the shards of the sets before that one. */
uint64_t hr_lasting_shard_number(const struct hr_source *source, uint64_t number)
{
    uint64_t before = 0;
    for (const struct hr_shard_set *set = source->sets; set->numbers; before += set++->count) {
        const uint64_t *found =
            bsearch(&number, set->numbers, set->count, sizeof number, compare_numbers);
        if (found)
            return before + (uint64_t)(found - set->numbers);
    }
    return before + number;
}

static uint64_t digest_set(const struct hr_source *source, const struct hr_shard_set *set)
{
    uint64_t digest = 0;
    for (uint64_t i = 0; i < set->count; i++)
        digest += hr_digest_shard(source, hr_set_shard(set, i));
    return digest;
}

bool hr_source_open_sets(struct hr_source *source)
{
    if (!(source->sets = malloc(sizeof *source->sets)))
        return false;
    source->set_count = 1;
    *source->sets = (struct hr_shard_set){.count = source->shards.count, .until_epoch = UINT64_MAX};
    source->sets->digest = digest_set(source, source->sets);
    return true;
}

void hr_source_close_sets(struct hr_source *source)
{
    for (size_t i = 0; i < source->set_count; i++) {
        struct hr_shard_set *set = &source->sets[i];
        hr_set_free_blocks(set, source);
        hr_balance_destroy(set->plan.balance);
        free(set->numbers);
        free(set->record_starts);
        free(set->byte_starts);
        free(set->classes.of_shard);
    }
    free(source->sets);
}

bool hr_source_finds_former_set(const struct hr_source *source, uint64_t count, uint64_t digest,
                                uint64_t *gap)
{
    const struct hr_shard_set *set = source->sets;
    if (count == 0 || count >= set->count)
        return false;
    /* The run slides from the end, where new shards most often sort, to the start. */
    uint64_t kept = 0;
    for (uint64_t i = 0; i < count; i++)
        kept += hr_digest_shard(source, hr_set_shard(set, i));
    for (*gap = count; kept != digest && *gap > 0;) {
        --*gap;
        kept += hr_digest_shard(source, hr_set_shard(set, *gap + set->count - count)) -
                hr_digest_shard(source, hr_set_shard(set, *gap));
    }
    return kept == digest;
}

bool hr_source_add_former_set(struct hr_source *source, uint64_t count, uint64_t gap,
                              uint64_t until_epoch)
{
    struct hr_shard_set *sets = reallocarray(source->sets, source->set_count + 1, sizeof *sets);
    if (!sets)
        return false;
    source->sets = sets;
    memmove(sets + 1, sets, source->set_count++ * sizeof *sets);
    *sets = (struct hr_shard_set){.count = count,
                                  .numbers = calloc(count, sizeof *sets->numbers),
                                  .until_epoch = until_epoch};
    if (!sets->numbers)
        return false;
    for (uint64_t i = 0; i < count; i++)
        sets->numbers[i] = hr_set_shard(sets + 1, i < gap ? i : i + sets[1].count - count);
    sets->digest = digest_set(source, sets);
    return true;
}

bool hr_set_count(struct hr_shard_set *set, const struct hr_source *source)
{
    set->record_starts = calloc(set->count + 1, sizeof *set->record_starts);
    set->byte_starts = calloc(set->count + 1, sizeof *set->byte_starts);
    if (!set->record_starts || !set->byte_starts)
        return false;
    for (uint64_t i = 0; i < set->count; i++) {
        const struct hr_index_summary *summary = &source->index.summaries[hr_set_shard(set, i)];
        set->record_starts[i + 1] = set->record_starts[i] + summary->places;
        set->byte_starts[i + 1] = hr_add_saturating(set->byte_starts[i], summary->decoded_bytes);
    }
    return true;
}
