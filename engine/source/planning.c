#include "engine/source/planning.h"

#include "base/error.h"
#include "engine/source/block_list.h"
#include "engine/source/shard_sets.h"

bool hr_source_needs_totals(const struct hr_source *source)
{
    const struct hr_order_settings *order = &source->settings->order;
    return order->shuffle == HR_SHUFFLE_AUTO && order->buffer.value == 0 &&
           source->sizing == HR_SIZING_ANEW;
}

bool hr_source_shifts_rows(const struct hr_source *source)
{
    /* Rows that moved would take tokens from one subset into another. */
    if (source->filter && hr_filter_cuts(source->filter))
        return false;
    return hr_source_has_token_rows(source) && source->settings->order.shuffle != HR_SHUFFLE_NONE &&
           (source->sizing == HR_SIZING_ANEW || source->saved_sizes.shifts_rows);
}

static enum hr_shuffle settle_shuffle(const struct hr_source *source)
{
    enum hr_shuffle shuffle = source->settings->order.shuffle;
    /* A tree is sorted by class, and each file takes an open() wherever it lies. */
    if (hr_source_is_folder(source) && shuffle != HR_SHUFFLE_NONE)
        return HR_SHUFFLE_FULL;
    /* A row group can only be read front to back, and may be larger than any window. */
    if (hr_source_is_table(source) && (shuffle == HR_SHUFFLE_AUTO || shuffle == HR_SHUFFLE_BLOCKS))
        return HR_SHUFFLE_STREAM;
    if (shuffle != HR_SHUFFLE_AUTO)
        return shuffle;
    return source->unseekable ? HR_SHUFFLE_STREAM : HR_SHUFFLE_BLOCKS;
}

static bool has_frames(const struct hr_source *source)
{
    for (size_t i = 0; source->shard_starts && i < source->shards.count; i++) {
        if (source->index.summaries[i].codec)
            return true;
    }
    return false;
}

static bool is_balanced(const struct hr_source_use *use)
{
    const struct hr_layout *layout = use->layout;
    return layout->grouping.kind != HR_GROUPING_NONE && (layout->group_rules & HR_RULE_BALANCE) &&
           layout->splits > 1;
}

/* A mix of records finds each source's place by arithmetic, which takes splits of equal records. */
static bool is_grouped_alone(const struct hr_source_use *use)
{
    return use->layout->grouping.kind != HR_GROUPING_NONE &&
           (!use->is_mixed || use->layout->packs_each_source);
}

static bool deals_shards(const struct hr_source *source)
{
    enum hr_shuffle shuffle = settle_shuffle(source);
    return shuffle == HR_SHUFFLE_STREAM || shuffle == HR_SHUFFLE_NONE;
}

/* Whether the plan takes the row groups of tables for its shards. */
static bool deals_row_groups(const struct hr_source *source)
{
    return hr_source_is_table(source) && deals_shards(source);
}

/* Of all the data, and with all of a table's columns. */
static uint64_t mean_record_bytes(const struct hr_source *source)
{
    if (!hr_source_has_columns(source))
        return source->record_bytes;
    return source->shard_starts && hr_source_records(source)
               ? hr_max(source->decoded_bytes / hr_source_records(source), 1)
               : source->first_record_bytes;
}

/* An index that a run happens to have must not change its order, so only some runs see the totals.
 */
static struct hr_size_facts gather_facts(const struct hr_source *source,
                                         const struct hr_source_use *use)
{
    struct hr_amount buffer = source->settings->order.buffer;
    bool has_totals = settle_shuffle(source) == HR_SHUFFLE_BLOCKS ||
                      hr_source_needs_totals(source) || hr_source_is_table(source);
    struct hr_size_facts facts = {
        .splits = use->layout->splits,
        .share = use->share,
        .is_grouped = !use->is_mixed && use->layout->grouping.kind != HR_GROUPING_NONE,
        .is_tokenized = source->preparation && source->preparation->tokenizer &&
                        hr_groups_by_length(&use->layout->grouping),
        .shares_blocks = is_balanced(use) && is_grouped_alone(use),
        .records = has_totals ? hr_source_records(source) : 0,
        .record_bytes = has_totals ? mean_record_bytes(source) : source->first_record_bytes,
        .stored_bytes = source->shard_bytes,
        .has_frames = has_frames(source),
        .has_columns = hr_source_has_columns(source)};
    if (source->sizing == HR_SIZING_VERSION_1)
        facts.buffer_records = hr_source_buffer_records(source);
    else if (buffer.value)
        facts.buffer_records = hr_buffer_records(buffer, facts.record_bytes);
    return facts;
}

/* A position's sizes go on, unless the user now asks for another window. That is refused later. */
static bool keeps_saved_sizes(const struct hr_source *source, const struct hr_size_facts *facts)
{
    uint64_t saved = source->saved_sizes.window_records;
    /* Frames raise a given window, by as much as the weights and the shards of the time called for.
     */
    bool was_raised = facts->has_frames && settle_shuffle(source) == HR_SHUFFLE_BLOCKS &&
                      saved > facts->buffer_records;
    /* Added shards change the mean record, and so what a window in bytes comes to. */
    bool has_other_mean = source->set_count > 1 && source->settings->order.buffer.in_bytes;
    return source->sizing == HR_SIZING_SAVED &&
           (facts->buffer_records == 0 || saved == facts->buffer_records || was_raised ||
            has_other_mean || saved == hr_source_buffer_records(source));
}

static struct hr_sizes choose_sizes(const struct hr_source *source,
                                    const struct hr_size_facts *facts, uint64_t block_count)
{
    enum hr_shuffle shuffle = settle_shuffle(source);
    if (shuffle != HR_SHUFFLE_STREAM && shuffle != HR_SHUFFLE_BLOCKS)
        return (struct hr_sizes){.window_records = 1, .block_records = 1};
    if (keeps_saved_sizes(source, facts))
        return source->saved_sizes;
    if (shuffle == HR_SHUFFLE_STREAM)
        return hr_source_is_table(source) && facts->records ? hr_sizes_for_row_groups(facts)
                                                            : hr_sizes_for_stream(facts);
    return source->sizing == HR_SIZING_VERSION_1 ? hr_sizes_of_version_1(facts)
                                                 : hr_sizes_for_blocks(facts, block_count);
}

/* 0 if no unequal blocks are wanted. */
static uint64_t wanted_block_bytes(const struct hr_source *source,
                                   const struct hr_size_facts *facts)
{
    if (deals_row_groups(source))
        return source->sizing == HR_SIZING_SAVED && source->saved_sizes.block_bytes
                   ? source->saved_sizes.block_bytes
                   : hr_sizes_row_group_bytes(facts->stored_bytes);
    if (settle_shuffle(source) != HR_SHUFFLE_BLOCKS || source->sizing == HR_SIZING_VERSION_1 ||
        facts->records == 0)
        return 0;
    return keeps_saved_sizes(source, facts) ? source->saved_sizes.block_bytes
                                            : hr_sizes_block_bytes(facts);
}

static struct hr_plan plan_with(const struct hr_source *source, const struct hr_source_use *use,
                                const struct hr_shard_set *set, struct hr_sizes sizes)
{
    const struct hr_order_settings *order = &source->settings->order;
    struct hr_plan plan = {
        .shuffle = settle_shuffle(source),
        .seed = source->seed,
        .shard_count = set->count,
        .splits = use->layout->splits,
        .epochs = use->is_mixed ? 0 : use->layout->epochs,
        .span_epochs = use->is_mixed ? !source->has_own_epochs : use->layout->span_epochs,
        .sizes = sizes,
        .strands = 1,
        .turn_records = 1,
        .shard_starts = set->record_starts,
        .blocks = set->blocks.starts ? &set->blocks : NULL,
        .classes = set->classes.of_shard ? &set->classes : NULL,
        .splits_share_blocks = set->blocks.starts && is_balanced(use) && is_grouped_alone(use),
        .shard_numbers = set->numbers,
    };
    plan.sizes.shifts_rows = hr_source_shifts_rows(source);
    /* A set with no record has no blocks, whatever a position says. */
    if (!plan.blocks)
        plan.sizes.block_records = hr_max(sizes.block_records, 1);
    uint64_t strands = order->file_parallelism;
    if (plan.blocks && hr_source_is_table(source)) {
        plan.file_starts = plan.shard_starts;
        plan.file_count = plan.shard_count;
        plan.shard_starts = plan.blocks->starts;
        plan.shard_count = plan.blocks->count;
        plan.blocks = NULL;
        plan.splits_share_blocks = false;
        /* An open row group holds a page and a dictionary of each column, so splits share them. */
        strands = hr_divide_up(strands, plan.splits);
    }
    if (plan.shuffle != HR_SHUFFLE_STREAM)
        return plan;
    plan.shard_shift = (uint64_t)(order->file_shift_ratio * (double)plan.shard_count);
    plan.strands = (uint32_t)hr_clamp(plan.shard_count, 1, strands);
    /* A window draws equally on every strand, in as few turns as their greatest size allows. */
    uint64_t share = hr_divide_up(sizes.window_records, plan.strands);
    /* A row group may be sorted, so even a short first window must reach all that are open. */
    if (plan.file_starts && sizes.first_window_records)
        share = hr_divide_up(sizes.first_window_records, plan.strands);
    plan.turn_records = (uint32_t)hr_divide_up(share, hr_divide_up(share, HR_TURN_RECORDS_MAX));
    return plan;
}

static enum hr_status list_blocks(struct hr_shard_set *set, const struct hr_source *source,
                                  uint64_t block_bytes, struct hr_error *error)
{
    return block_bytes && set->record_starts[set->count]
               ? hr_set_list_blocks(set, source, block_bytes, error)
               : HR_OK;
}

/* Where there are classes, any blocks are the row groups that the plan deals. */
static bool make_classes(struct hr_shard_set *set)
{
    return hr_classes_make(&set->classes, set->count, set->record_starts, set->byte_starts) &&
           (!set->blocks.starts || hr_classes_divide(&set->classes, set->record_starts,
                                                     set->blocks.count, set->blocks.starts));
}

void hr_source_link_plans(struct hr_source *source)
{
    struct hr_shard_set *whole = hr_source_whole_set(source);
    for (struct hr_shard_set *set = source->sets; set < whole; set++) {
        set[1].plan.earlier = &set->plan;
        set[1].plan.first_epoch = set->until_epoch;
        /* The lanes are those of the last plan. Strands beyond a set's shards stay empty. */
        set->plan.strands = whole->plan.strands;
    }
    source->plan = whole->plan;
}

enum hr_status hr_source_make_plan(struct hr_source *source, const struct hr_source_use *use,
                                   struct hr_error *error)
{
    struct hr_size_facts facts = gather_facts(source, use);
    struct hr_shard_set *whole = hr_source_whole_set(source);
    uint64_t block_bytes = wanted_block_bytes(source, &facts);
    enum hr_status status = list_blocks(whole, source, block_bytes, error);
    if (status != HR_OK)
        return status;
    struct hr_sizes sizes = choose_sizes(source, &facts, whole->blocks.count);
    if (!sizes.block_bytes && !deals_row_groups(source))
        hr_set_free_blocks(whole, source);
    bool has_classes = is_balanced(use) && deals_shards(source);
    for (struct hr_shard_set *set = source->sets; status == HR_OK && set <= whole; set++) {
        if (set < whole && whole->blocks.starts)
            status = list_blocks(set, source, block_bytes, error);
        if (status == HR_OK && has_classes && !make_classes(set))
            status = hr_fail_no_memory(error);
        set->plan = plan_with(source, use, set, sizes);
    }
    if (status == HR_OK)
        hr_source_link_plans(source);
    return status;
}

enum hr_status hr_source_list_default_blocks(struct hr_source *source, struct hr_error *error)
{
    if (hr_source_is_folder(source))
        return HR_OK;
    uint64_t block_bytes = hr_source_is_table(source)
                               ? hr_sizes_row_group_bytes(source->shard_bytes)
                               : hr_sizes_block_bytes(&(struct hr_size_facts){
                                     .record_bytes = mean_record_bytes(source),
                                     .stored_bytes = source->shard_bytes,
                                     .has_frames = has_frames(source)});
    return list_blocks(hr_source_whole_set(source), source, block_bytes, error);
}

struct hr_plan hr_source_foresee_plan(const struct hr_source *source,
                                      const struct hr_source_use *use)
{
    if (source->plan.splits)
        return source->plan;
    struct hr_size_facts facts = gather_facts(source, use);
    uint64_t block_bytes = wanted_block_bytes(source, &facts);
    uint64_t block_count = block_bytes ? hr_divide_up(facts.stored_bytes, block_bytes) : 0;
    struct hr_shard_set unopened = {.count = source->shards.count};
    return plan_with(source, use, source->sets ? hr_source_whole_set(source) : &unopened,
                     choose_sizes(source, &facts, block_count));
}
