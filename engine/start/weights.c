#include "engine/start/weights.h"

#include "engine/source/group_sizes.h"
#include "engine/source/token_search.h"
#include "engine/start/yields.h"

/* An epoch's last window may reach into the next epoch. Among so many, that changes little. */
#define SPLIT_WINDOWS_MIN 16

enum hr_status hr_weights_settle_unit(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_layout *layout = opening->layout;
    enum hr_weight_unit unit = opening->settings->weight_unit;
    bool packs = hr_groups_rows(&layout->grouping);
    layout->weighs_tokens = unit == HR_WEIGHT_AUTO ? packs : unit == HR_WEIGHT_TOKENS;
    if (opening->saved.slot_count > 1 && layout->grouping.kind != HR_GROUPING_NONE) {
        bool had_tokens = *hr_position_word(opening->saved.head, "weight_unit") == 't';
        if (unit != HR_WEIGHT_AUTO && had_tokens != layout->weighs_tokens)
            return hr_fail(error, HR_MISMATCH,
                           "resume: the position belongs to another order; it has weight_unit=%s",
                           had_tokens ? "tokens" : "records");
        layout->weighs_tokens = had_tokens;
    }
    layout->packs_each_source =
        hr_sources_mix(opening->sources) &&
        (packs ? layout->weighs_tokens : layout->grouping.kind == HR_GROUPING_SINGLE);
    return HR_OK;
}

/*
 * An epoch of the mix is as many rows as the sources' tokens fill. In an endless run that only
 * numbers the epochs, so a guess from a sample is enough.
 */
static enum hr_status count_packed_rows(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_sources *sources = opening->sources;
    const struct hr_layout *layout = opening->layout;
    double rows = 0;
    for (const struct hr_source *source = sources->items; source < sources->items + sources->count;
         source++) {
        struct hr_yield yield = {0};
        enum hr_status status = layout->epochs
                                    ? hr_count_yield(&opening->replay, source, &yield, error)
                                    : hr_source_guess_tokens(source, &yield.tokens, error);
        if (status != HR_OK)
            return status;
        rows += yield.tokens * HR_UNIT_TOKENS_ONE / (double)source->group_sizes.unit_tokens;
    }
    /* Tokens leave a last row that is not full, and whole records do not. */
    uint64_t whole_rows = (uint64_t)rows + hr_groups_rows(&layout->grouping);
    sources->mixed_split_rows = hr_divide_up(hr_max(whole_rows, 1), layout->splits);
    return HR_OK;
}

/*
 * How full best_fit makes the rows of a small window depends on how many of its records are kept.
 * No sample shows whether those lie together.
 */
static bool needs_counted_rows(const struct hr_opening *opening, const struct hr_source *source)
{
    const struct hr_layout *layout = opening->layout;
    uint64_t window = hr_plan_shuffles_windows(&source->plan) ? source->plan.sizes.window_records
                                                              : hr_source_group_window(source);
    return layout->packs_each_source && layout->grouping.kind == HR_GROUPING_BEST_FIT &&
           !opening->settings->resume && source->settings->condition_count > 0 &&
           source->settings->order.buffer.value && hr_preparation_is_named(source->preparation) &&
           opening->sources->settings.weights[source->number] > 0 &&
           window < HR_USUAL_WINDOW_RECORDS &&
           window * SPLIT_WINDOWS_MIN <= hr_source_records(source) / layout->splits;
}

/* Pack the lengths of its first epoch as the run will. */
static enum hr_status count_row_tokens(struct hr_opening *opening, struct hr_source *source,
                                       struct hr_error *error)
{
    struct hr_yield yield = {0};
    enum hr_status status = hr_count_yield(&opening->replay, source, &yield, error);
    uint64_t splits = opening->layout->splits;
    uint64_t rows = 0;
    for (uint64_t split = 0; status == HR_OK && yield.tokens > 0 && split < splits; split++) {
        struct hr_replayed stream = {.source = source,
                                     .split = split,
                                     .groups_max = UINT64_MAX,
                                     .stops_at_epochs_end = true,
                                     .progress_from = (double)split / (double)splits,
                                     .progress_to = (double)(split + 1) / (double)splits};
        status = hr_replay_groups(&opening->replay, &stream, error);
        rows += stream.groups;
    }
    if (status == HR_OK && rows > 0)
        source->group_sizes.unit_tokens =
            hr_max((uint64_t)(yield.tokens * HR_UNIT_TOKENS_ONE / (double)rows), 1);
    return status;
}

/* Where records are mixed first, the schedule deals stored ones. Weights count what they yield. */
static enum hr_status measure_unit(struct hr_opening *opening, struct hr_source *source,
                                   double *kept, struct hr_error *error)
{
    struct hr_yield yield = {0};
    enum hr_status status = hr_count_yield(&opening->replay, source, &yield, error);
    *kept = yield.records;
    /* Only the sources' ratios matter, so a record counts for much and a small share keeps its
     * digits. */
    double units =
        opening->layout->weighs_tokens ? yield.tokens : yield.records * HR_UNIT_TOKENS_ONE;
    if (status == HR_OK && yield.records == 0 && opening->sources->settings.weights[source->number])
        return hr_fail(
            error, HR_MISMATCH,
            "no record of the source with \"%s\" is kept; remove it, or give it weight=0",
            source->shards.items->path);
    source->group_sizes.unit_tokens = hr_max(
        (uint64_t)(units * HR_UNIT_TOKENS_ONE / (double)hr_max(hr_source_records(source), 1)), 1);
    return status;
}

/* An epoch is as many dealt records as leave, after the filters, what the sources keep together. */
static void count_dealt_records(struct hr_opening *opening, const double *kept)
{
    struct hr_sources *sources = opening->sources;
    double all_kept = 0;
    double dealt = 0;
    double dealt_and_kept = 0;
    for (size_t i = 0; i < sources->count; i++) {
        const struct hr_source *source = &sources->items[i];
        double weight = sources->settings.weights[i] / (double)source->group_sizes.unit_tokens;
        all_kept += kept[i];
        dealt += weight;
        dealt_and_kept += weight * kept[i] / (double)hr_max(hr_source_records(source), 1);
    }
    sources->mixed_split_rows =
        hr_divide_up((uint64_t)(all_kept * dealt / dealt_and_kept + 0.5), opening->layout->splits);
}

/* Where records are mixed and then packed, one source with tokens is enough to fill rows. */
static enum hr_status check_mixed_tokens(const struct hr_sources *sources, struct hr_error *error)
{
    const struct hr_source *source = NULL;
    bool is_empty = true;
    enum hr_status status = HR_OK;
    for (size_t i = 0; is_empty && i < sources->count; i++) {
        if (sources->settings.weights[i] == 0)
            continue;
        source = &sources->items[i];
        status = hr_source_search_for_token(source, &is_empty, error);
    }
    return source && is_empty ? hr_source_refuse_padding(source, error) : status;
}

static bool weighs_yields(const struct hr_layout *layout)
{
    return layout->weighs_tokens || layout->selects;
}

enum hr_status hr_weights_measure(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_sources *sources = opening->sources;
    const struct hr_layout *layout = opening->layout;
    bool is_mixed = hr_sources_mix(sources);
    bool has_sized_windows =
        hr_groups_rows(&layout->grouping) || layout->grouping.kind == HR_GROUPING_SINGLE ||
        (layout->grouping.kind == HR_GROUPING_BUDGET && sources->items->filter);
    double kept[HR_SOURCES_MAX] = {0};
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < sources->count; i++) {
        struct hr_source *source = &sources->items[i];
        struct hr_source_use use = hr_sources_use(sources, layout, i);
        if (is_mixed ? layout->packs_each_source : has_sized_windows)
            status = hr_source_size_groups(source, &use, error);
        else if (is_mixed && weighs_yields(layout) && source->group_sizes.unit_tokens == 0)
            status = measure_unit(opening, source, &kept[i], error);
    }
    for (size_t i = 0; status == HR_OK && i < sources->count; i++) {
        if (needs_counted_rows(opening, &sources->items[i]))
            status = count_row_tokens(opening, &sources->items[i], error);
    }
    if (status == HR_OK && is_mixed && hr_groups_rows(&layout->grouping) &&
        !layout->packs_each_source && layout->epochs == 0 && !opening->settings->resume)
        status = check_mixed_tokens(sources, error);
    if (status == HR_OK && is_mixed && layout->selects && !layout->packs_each_source &&
        !opening->settings->resume)
        count_dealt_records(opening, kept);
    return status == HR_OK && layout->packs_each_source && sources->mixed_split_rows == 0
               ? count_packed_rows(opening, error)
               : status;
}

/* The schedule deals rows, so a source whose rows hold fewer tokens needs more of them. */
static void weigh_slots(const struct hr_opening *opening, uint32_t *weights)
{
    const struct hr_sources *sources = opening->sources;
    const uint32_t *given = sources->settings.weights;
    bool has_units = weighs_yields(opening->layout);
    double total = 0;
    for (size_t i = 0; has_units && i < sources->count; i++)
        total += given[i] / (double)sources->items[i].group_sizes.unit_tokens;
    for (size_t i = 0; i < sources->count; i++) {
        const struct hr_source *source = &sources->items[i];
        weights[source->slot] = given[i];
        if (has_units) {
            double share = given[i] / (double)source->group_sizes.unit_tokens / total;
            weights[source->slot] =
                (uint32_t)hr_max((uint64_t)(share * HR_WEIGHT_TOTAL), given[i] > 0);
        }
    }
}

static void begin_era(struct hr_opening *opening, uint32_t era)
{
    struct hr_identity *identity = opening->identity;
    struct hr_point point = hr_opening_point(opening);
    for (size_t i = 0; i < (identity->era_points ? identity->cursor_count : 1); i++) {
        uint64_t *starts = hr_identity_era_starts(identity, i);
        starts[era] =
            identity->era_points
                ? opening->start->cursors[i * identity->cursor_words + HR_CURSOR_MIXED_ROW]
                : hr_opening_mixed_row(opening, point);
        /* After going back, the eras ahead are cut away. */
        for (uint32_t earlier = 0; earlier < era; earlier++)
            starts[earlier] = hr_min(starts[earlier], starts[era]);
    }
    for (uint32_t i = 0; identity->era_points && i <= era; i++) {
        if (i == era || hr_point_precedes(point, identity->era_points[i]))
            identity->era_points[i] = point;
    }
}

/* Whether the start's era, or a later one, gives rows to a source that has been removed. */
static bool needs_removed_source(const struct hr_opening *opening)
{
    const struct hr_identity *identity = opening->identity;
    uint64_t row = hr_opening_mixed_row(opening, hr_opening_point(opening));
    for (uint32_t era = 0; era < identity->era_count; era++) {
        bool has_ended = era + 1 < identity->era_count && identity->era_starts[era + 1] <= row;
        for (uint32_t slot = 0; !has_ended && slot < identity->slot_count; slot++) {
            if (opening->sources->slots[slot] == HR_NO_SOURCE &&
                identity->weights[(size_t)era * identity->slot_count + slot])
                return true;
        }
    }
    return false;
}

enum hr_status hr_weights_apply(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_identity *identity = opening->identity;
    uint32_t era = identity->era_count;
    if (era == 0 && hr_identity_reserve_eras(identity, opening->layout, 1, error) != HR_OK)
        return HR_NO_MEMORY;
    uint32_t slots = identity->slot_count;
    uint32_t *weights = identity->weights + (size_t)era * slots;
    weigh_slots(opening, weights);
    identity->era_slots[era] = slots;
    bool is_same = era > 0 && identity->era_slots[era - 1] == slots &&
                   memcmp(weights - slots, weights, slots * sizeof *weights) == 0;
    /* Going back to before a source was removed needs a new era too, which cuts later ones away. */
    if (is_same && !needs_removed_source(opening))
        return HR_OK;
    if (era > 0 && opening->start->progress.rank_rows > 0)
        return hr_fail(error, HR_MISMATCH,
                       "resume: the position was saved in the middle of a step, so the weights "
                       "cannot change; they can with one saved between steps");
    identity->era_count++;
    if (era > 0)
        begin_era(opening, era);
    return HR_OK;
}
