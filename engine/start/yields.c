#include "engine/start/yields.h"

#include <stdlib.h>

#include "base/error.h"
#include "engine/order/balance.h"
#include "engine/source/planning.h"
#include "engine/source/shard_sets.h"
#include "io/index/words.h"

#define KIND "yields"

/* With so many shards, row groups or blocks drawn at random, a split is like the others by chance.
 */
#define DRAWS_PER_SPLIT_MIN 256

/* What a whole batch of a bucket counts as. It fixes the order. */
#define BATCH_YIELD ((uint64_t)1 << 20)

static uint32_t good_length(const struct hr_grouping *grouping, struct hr_measure measure)
{
    bool is_good = measure.length <= grouping->length_max ||
                   (measure.is_rough && measure.length != HR_NO_LENGTH);
    return is_good ? measure.length : 0;
}

/* ---- In all ---- */

struct sum {
    const struct hr_grouping *grouping;
    uint64_t records;
    uint64_t tokens;
};

static void add_to_sum(void *context, struct hr_measure measure)
{
    struct sum *sum = context;
    sum->records += !measure.is_filtered;
    sum->tokens += good_length(sum->grouping, measure);
}

enum hr_status hr_count_yield(struct hr_replay *replay, const struct hr_source *source,
                              struct hr_yield *yield, struct hr_error *error)
{
    struct sum sum = {.grouping = &replay->layout->grouping};
    enum hr_status status = hr_replay_visit_measures(replay, source, hr_source_whole_set(source),
                                                     add_to_sum, &sum, error);
    *yield = (struct hr_yield){(double)sum.records, (double)sum.tokens};
    return status;
}

/* ---- Grain by grain ---- */

struct grains {
    const struct hr_grouping *grouping;
    uint64_t size;
    uint64_t left; /* Of the current one. */
    uint64_t *end; /* Its entry in the yield_starts that are being made. */
};

/* In proportion to the rows, or the batches, that a record fills. */
static uint64_t yield_of(const struct hr_grouping *grouping, struct hr_measure measure)
{
    if (measure.is_filtered || grouping->kind != HR_GROUPING_BUCKETS)
        return good_length(grouping, measure);
    uint32_t bucket = 0;
    while (bucket + 1 < grouping->bucket_count &&
           good_length(grouping, measure) >= grouping->boundaries[bucket])
        bucket++;
    return hr_divide_up(BATCH_YIELD, grouping->batch_sizes[bucket]);
}

static void add_to_grain(void *context, struct hr_measure measure)
{
    struct grains *grains = context;
    if (grains->left == 0) {
        grains->end[1] = grains->end[0];
        grains->end++;
        grains->left = grains->size;
    }
    grains->left--;
    *grains->end += yield_of(grains->grouping, measure);
}

static uint64_t digest_grains(const struct hr_source *source, const struct hr_shard_set *set)
{
    const struct hr_grouping *grouping = source->preparation->grouping;
    size_t size = grouping->bucket_count * sizeof *grouping->boundaries;
    uint64_t key =
        hr_derive(hr_derive(hr_lengths_digest(source), set->digest), grouping->length_max);
    return hr_derive_bytes(hr_derive_bytes(key, grouping->boundaries, size), grouping->batch_sizes,
                           size);
}

/* The caller frees them. They are kept with the index, which spares reading every length. */
static enum hr_status find_grains(struct hr_replay *replay, const struct hr_source *source,
                                  const struct hr_shard_set *set, uint64_t **starts,
                                  struct hr_error *error)
{
    uint64_t records = set->record_starts[set->count];
    uint64_t size = hr_balance_grain(records);
    uint64_t count = hr_divide_up(records, size) + 1;
    uint64_t key = digest_grains(source, set);
    bool is_stored = hr_preparation_is_named(source->preparation);
    uint64_t found = 0;
    *starts = NULL;
    if (is_stored && hr_index_load_words(&source->index, KIND, key, starts, &found) &&
        found == count)
        return HR_OK;
    free(*starts);
    if (!(*starts = calloc(count, sizeof **starts)))
        return hr_fail_no_memory(error);
    struct grains grains = {&replay->layout->grouping, size, 0, *starts};
    enum hr_status status =
        hr_replay_visit_measures(replay, source, set, add_to_grain, &grains, error);
    if (status == HR_OK && is_stored)
        hr_index_save_words(&source->index, KIND, key, *starts, count);
    return status;
}

static enum hr_status balance_set(struct hr_replay *replay, const struct hr_source *source,
                                  struct hr_shard_set *set, struct hr_error *error)
{
    uint64_t *starts;
    enum hr_status status = find_grains(replay, source, set, &starts, error);
    if (status != HR_OK) {
        free(starts);
        return status;
    }
    struct hr_plan *plan = &set->plan;
    plan->balance = hr_balance_create(starts, hr_plan_epoch_records(plan), plan->splits);
    plan->balanced_start = hr_balance_part_start;
    plan->classes = NULL;
    return plan->balance ? HR_OK : hr_fail_no_memory(error);
}

/* ---- When to balance ---- */

static bool selects(const struct hr_source *source)
{
    return source->filter || source->preparation->map.function;
}

static uint64_t count_draws(const struct hr_plan *plan)
{
    if (plan->shuffle == HR_SHUFFLE_NONE)
        return 0;
    if (plan->shuffle == HR_SHUFFLE_STREAM)
        return plan->shard_count;
    return plan->blocks ? plan->blocks->count
                        : hr_plan_epoch_records(plan) / plan->sizes.block_records;
}

/*
 * A finite run that keeps its ranks in step would drop or pad what its splits differ by, and it
 * measures every record anyway. In an endless run a poor split only comes to its next epoch sooner,
 * which is worth a pass unless chance evens it out. A subset is even by itself.
 */
static bool needs_balance(const struct hr_layout *layout, const struct hr_source *source)
{
    if (layout->epochs > 0)
        return selects(source) &&
               (layout->remainder != HR_REMAINDER_SHORT || layout->packs_each_source);
    return (source->settings->condition_count > 0 || source->preparation->map.function) &&
           hr_preparation_is_named(source->preparation) &&
           count_draws(&source->plan) < DRAWS_PER_SPLIT_MIN * layout->splits;
}

enum hr_status hr_balance_yields(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_layout *layout = opening->layout;
    struct hr_sources *sources = opening->sources;
    struct hr_source *end = sources->items + sources->count;
    /* A mix of records finds each source's place by arithmetic, which takes splits of equal
     * records. */
    if (!layout->selects || layout->splits == 1 ||
        (hr_sources_mix(sources) && !layout->packs_each_source))
        return HR_OK;
    for (struct hr_source *source = sources->items; !opening->settings->resume && source < end;
         source++)
        layout->group_rules |= needs_balance(layout, source) ? HR_RULE_BALANCE_YIELDS : 0;
    enum hr_status status = HR_OK;
    for (struct hr_source *source = sources->items; source < end; source++) {
        if (!(layout->group_rules & HR_RULE_BALANCE_YIELDS) || !selects(source))
            continue;
        for (size_t i = 0; status == HR_OK && i < source->set_count; i++)
            status = balance_set(&opening->replay, source, &source->sets[i], error);
        hr_source_link_plans(source);
    }
    return status;
}
