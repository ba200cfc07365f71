#include "engine/start/changes.h"

#include "engine/resume/cursors.h"
#include "engine/source/planning.h"

#define IN_A_GROUPED_MIX "with buckets, a token budget or weight_unit=records, "

static bool becomes_mix(const struct hr_opening *opening)
{
    return opening->saved.slot_count == 1 && hr_sources_mix(opening->sources);
}

/* Why this run cannot go on from the position; NULL if it can. */
static const char *impossible_change(const struct hr_opening *opening)
{
    const struct hr_saved *saved = &opening->saved;
    const struct hr_sources *sources = opening->sources;
    const struct hr_layout *layout = opening->layout;
    if (saved->changes && saved->progress.rank_rows > 0)
        return "the position was saved in the middle of a step, so nothing can change; it can with "
               "one saved between steps";
    bool is_inside = saved->progress.epoch_step > 0 && !layout->span_epochs;
    if (becomes_mix(opening) && layout->packs_each_source && is_inside && layout->splits > 1 &&
        layout->remainder != HR_REMAINDER_DROP)
        return "some splits may have ended this epoch, so a second source can be added only at the "
               "start of one";
    if (!hr_sources_mix(sources) || !hr_layout_needs_lengths(layout))
        return NULL;
    /* A grouped mix's open windows hold records of every source, in an order that all their lengths
     * made. */
    if (becomes_mix(opening))
        return IN_A_GROUPED_MIX "only a run that began as a mix can have a source added";
    if (sources->count < sources->slot_count)
        return IN_A_GROUPED_MIX "a source cannot be removed; give it weight=0";
    for (size_t i = 0; i < sources->count; i++) {
        if (sources->items[i].set_count > 1)
            return IN_A_GROUPED_MIX
                "shards cannot be added to a source of a mix; add them as a new source";
    }
    return NULL;
}

/* The point that the position stands at, by the batch that it was saved with. */
static struct hr_point saved_point(const struct hr_opening *opening)
{
    struct hr_layout saved = *opening->layout;
    saved.global_batch_size = hr_position_number(opening->saved.head, "global_batch_size");
    saved.splits = hr_position_number(opening->saved.head, "splits");
    return hr_layout_point(&saved, opening->saved.progress);
}

enum hr_status hr_changes_begin(struct hr_opening *opening, struct hr_error *error)
{
    const char *impossible = impossible_change(opening);
    if (impossible)
        return hr_fail(error, HR_MISMATCH, "resume: %s", impossible);
    if (hr_saved_has_change(&opening->saved, HR_CHANGE_BATCH))
        opening->layout->batch_change =
            (struct hr_batch_change){saved_point(opening), opening->saved.progress.epoch_step};
    for (size_t i = 0; hr_saved_has_change(&opening->saved, HR_CHANGE_PACK_LENGTH) &&
                       opening->layout->packs_each_source && i < opening->sources->count;
         i++)
        opening->sources->items[i].group_sizes.unit_tokens = 0;
    return HR_OK;
}

/*
 * A second source joins. The first one's rows in this epoch become the first rows of the mix, and
 * the epoch goes on as the mix's first.
 */
static enum hr_status begin_mix(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_sources *sources = opening->sources;
    struct hr_layout *layout = opening->layout;
    struct hr_progress *progress = &opening->start->progress;
    if (layout->span_epochs)
        return HR_OK;
    const struct hr_plan *plan =
        sources->slots[0] == HR_NO_SOURCE ? NULL : &sources->items[sources->slots[0]].plan;
    uint64_t records = plan ? hr_plan_epoch_records(hr_plan_of(plan, progress->epoch)) : UINT64_MAX;
    if (records < layout->splits)
        return hr_fail(error, HR_MISMATCH,
                       "resume: the run has fewer records than splits, so no source can be added");
    sources->first_epoch = progress->epoch;
    sources->mixed_split_rows = hr_max(sources->mixed_split_rows, hr_opening_point(opening).row);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < layout->former_count; i++) {
        if (layout->former_lengths[i].until.epoch == progress->epoch)
            layout->former_lengths[kept++] = (struct hr_former_length){
                {0, layout->former_lengths[i].until.row}, layout->former_lengths[i].pack_length};
    }
    layout->former_count = kept;
    return HR_OK;
}

/* Whether the first source ran out in the last step, which then had fewer rows than it counts for.
 */
static enum hr_status find_short_step(struct hr_opening *opening, bool *was_short,
                                      struct hr_error *error)
{
    const struct hr_sources *sources = opening->sources;
    const struct hr_layout *layout = opening->layout;
    struct hr_point point = hr_opening_point(opening);
    *was_short = false;
    if (sources->slots[0] == HR_NO_SOURCE)
        return HR_OK;
    const struct hr_source *source = &sources->items[sources->slots[0]];
    if (!layout->packs_each_source) {
        uint64_t records = hr_plan_epoch_records(hr_plan_of(&source->plan, point.epoch));
        *was_short = point.row > records / layout->splits;
        return HR_OK;
    }
    if (opening->has_cursor[0] || layout->remainder == HR_REMAINDER_DROP) {
        *was_short = hr_cursors_have_ended(&opening->saved);
        return HR_OK;
    }
    /* Inside an epoch there is only one split, since impossible_change() refuses more. */
    uint64_t cursor[HR_CURSOR_MARKS + HR_MARK_OPEN + 1] = {0};
    struct hr_eras eras = hr_identity_eras(opening->identity, 0);
    struct hr_replayed stream = {.source = source,
                                 .eras = &eras,
                                 .epoch = point.epoch,
                                 .groups_max = point.row,
                                 .progress_to = 1,
                                 .cursor = cursor};
    enum hr_status status = hr_replay_groups(&opening->replay, &stream, error);
    *was_short = cursor[HR_CURSOR_EPOCH] > point.epoch;
    return status;
}

/* After a short step the mix begins with the next epoch instead, which has its own rows again. */
static enum hr_status pass_ended_epoch(struct hr_opening *opening, uint64_t mixed_split_rows,
                                       struct hr_error *error)
{
    struct hr_progress *progress = &opening->start->progress;
    bool was_short;
    enum hr_status status = find_short_step(opening, &was_short, error);
    if (status != HR_OK || !was_short)
        return status;
    *progress = (struct hr_progress){.step = progress->step, .epoch = progress->epoch + 1};
    memset(opening->has_cursor, 0,
           hr_layout_rank_splits(opening->layout) * sizeof *opening->has_cursor);
    opening->sources->first_epoch = progress->epoch;
    opening->sources->mixed_split_rows = mixed_split_rows;
    opening->layout->former_count = 0;
    return HR_OK;
}

/* The start, as former_lengths counts: in a mix of packed rows, by the mix's rows in all epochs. */
static struct hr_point packing_point(const struct hr_opening *opening)
{
    struct hr_point point = hr_opening_point(opening);
    return opening->layout->packs_each_source
               ? (struct hr_point){0, hr_opening_mixed_row(opening, point)}
               : point;
}

/* Rows of a former length are only ever passed over. They might not fit this run's batches. */
static enum hr_status check_former_lengths(const struct hr_opening *opening, struct hr_error *error)
{
    const struct hr_layout *layout = opening->layout;
    for (uint32_t i = 0; i < layout->former_count; i++) {
        if (hr_point_precedes(packing_point(opening), layout->former_lengths[i].until))
            return hr_fail(error, HR_DAMAGED,
                           "resume: the position's former_lengths lie ahead of it");
    }
    return HR_OK;
}

static enum hr_status note_former_length(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_layout *layout = opening->layout;
    uint64_t pack_length = hr_position_number(opening->saved.head, "pack_length");
    if (layout->former_count == HR_FORMER_LENGTHS_MAX || pack_length > INT32_MAX)
        return hr_fail(error, HR_LIMIT, "resume: a run's pack_length can change at most %d times",
                       HR_FORMER_LENGTHS_MAX);
    layout->former_lengths[layout->former_count++] =
        (struct hr_former_length){packing_point(opening), pack_length};
    return HR_OK;
}

/* The first of a source's epochs of which a split has had nothing, not even in an open window. */
static enum hr_status find_next_epoch(struct hr_opening *opening, const struct hr_source *source,
                                      uint64_t split, uint64_t *epoch, struct hr_error *error)
{
    const struct hr_sources *sources = opening->sources;
    const struct hr_layout *layout = opening->layout;
    struct hr_point point = hr_opening_point(opening);
    struct hr_eras eras = hr_identity_eras(opening->identity, 0);
    uint64_t rows = point.row;
    if (hr_sources_mix(sources)) {
        uint64_t counts[HR_SOURCES_MAX];
        hr_schedule_count(&eras, split, hr_opening_mixed_row(opening, point), counts);
        rows = counts[source->slot];
    } else if (!layout->span_epochs) {
        *epoch = point.epoch + (rows > 0);
        return HR_OK;
    }
    if (layout->grouping.kind == HR_GROUPING_NONE) {
        struct hr_cursor at = hr_sources_locate_in(sources, source, split, rows);
        *epoch = at.epoch + (at.record > 0);
        return HR_OK;
    }
    double splits = (double)layout->splits;
    struct hr_replayed stream = {.source = source,
                                 .eras = &eras,
                                 .split = split,
                                 .epoch = source->has_own_epochs ? sources->first_epoch : 0,
                                 .groups_max = rows,
                                 .progress_from = (double)split / splits,
                                 .progress_to = (double)(split + 1) / splits};
    enum hr_status status = hr_replay_groups(&opening->replay, &stream, error);
    *epoch = stream.input_epoch + (rows > 0);
    return status;
}

/* The first of a source's epochs that no split has begun. */
static enum hr_status find_untouched_epoch(struct hr_opening *opening,
                                           const struct hr_source *source, uint64_t *first,
                                           struct hr_error *error)
{
    *first = 0;
    for (uint64_t split = 0; split < opening->layout->splits; split++) {
        uint64_t epoch;
        enum hr_status status = find_next_epoch(opening, source, split, &epoch, error);
        if (status != HR_OK)
            return status;
        *first = hr_max(*first, epoch);
    }
    return HR_OK;
}

/*
 * The end of a run closes its last window early and pads its last row. In a mix the source has no
 * end, so a replay would not make those rows again.
 */
static enum hr_status check_end_is_ahead(struct hr_opening *opening, struct hr_error *error)
{
    const struct hr_sources *sources = opening->sources;
    const struct hr_layout *layout = opening->layout;
    if (!layout->packs_each_source || layout->epochs == 0 || sources->slots[0] == HR_NO_SOURCE)
        return HR_OK;
    uint64_t epoch;
    enum hr_status status =
        find_untouched_epoch(opening, &sources->items[sources->slots[0]], &epoch, error);
    if (status == HR_OK && epoch > layout->epochs)
        return hr_fail(error, HR_MISMATCH,
                       "resume: the run has begun to pack the end of its last epoch, so a second "
                       "source can be added only at an earlier position");
    return status;
}

/* Shards that this resume adds begin with the source's next epoch. */
static enum hr_status settle_growth(struct hr_opening *opening, struct hr_source *source,
                                    struct hr_error *error)
{
    struct hr_shard_set *former =
        source->set_count > 1 ? &source->sets[source->set_count - 2] : NULL;
    if (!former || former->until_epoch != UINT64_MAX)
        return HR_OK;
    uint64_t first;
    enum hr_status status = find_untouched_epoch(opening, source, &first, error);
    if (status != HR_OK)
        return status;
    former->until_epoch = hr_max(first, former->plan.first_epoch);
    hr_source_link_plans(source);
    return HR_OK;
}

enum hr_status hr_changes_finish(struct hr_opening *opening, struct hr_error *error)
{
    uint64_t mixed_split_rows = opening->sources->mixed_split_rows;
    enum hr_status status = becomes_mix(opening) ? begin_mix(opening, error) : HR_OK;
    if (status == HR_OK)
        status = check_former_lengths(opening, error);
    if (status == HR_OK && hr_saved_has_change(&opening->saved, HR_CHANGE_PACK_LENGTH))
        status = note_former_length(opening, error);
    if (status == HR_OK && becomes_mix(opening))
        status = opening->layout->span_epochs ? check_end_is_ahead(opening, error)
                                              : pass_ended_epoch(opening, mixed_split_rows, error);
    for (size_t i = 0; status == HR_OK && i < opening->sources->count; i++)
        status = settle_growth(opening, &opening->sources->items[i], error);
    return status;
}

void hr_changes_cut_back(struct hr_opening *opening)
{
    struct hr_layout *layout = opening->layout;
    struct hr_progress progress = opening->start->progress;
    if (hr_point_precedes(
            (struct hr_point){progress.epoch, progress.epoch_step},
            (struct hr_point){layout->batch_change.point.epoch, layout->batch_change.epoch_step}))
        layout->batch_change = (struct hr_batch_change){0};
    struct hr_point point = packing_point(opening);
    for (uint32_t i = 0; i < layout->former_count; i++) {
        if (hr_point_precedes(point, layout->former_lengths[i].until))
            layout->former_lengths[i].until = point;
    }
}
