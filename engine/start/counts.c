#include "engine/start/counts.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/source/warnings.h"
#include "io/index/words.h"

#define KIND "groups"

bool hr_counts_are_needed(const struct hr_layout *layout)
{
    return hr_layout_needs_lengths(layout) && layout->splits > 1 && layout->epochs > 0 &&
           layout->remainder != HR_REMAINDER_SHORT;
}

/* Of all that an epoch's groups depend on. */
static uint64_t digest_epoch(const struct hr_opening *opening, uint64_t epoch)
{
    const struct hr_identity *identity = opening->identity;
    const struct hr_layout *layout = opening->layout;
    uint64_t key = hr_derive(epoch, layout->span_epochs ? layout->epochs : 0);
    key = hr_derive_bytes(key, identity->words, strlen(identity->words));
    key = hr_derive_bytes(key, identity->history, strlen(identity->history));
    key = hr_derive_bytes(key, identity->weights,
                          (size_t)identity->era_count * identity->slot_count *
                              sizeof *identity->weights);
    key = hr_derive(key, layout->grouping.isolates_bad);
    for (size_t i = 0; i < opening->sources->count; i++)
        key = hr_derive(key, hr_lengths_digest(&opening->sources->items[i]));
    return key;
}

static enum hr_status replay_splits(struct hr_opening *opening, uint64_t epoch, uint64_t *groups,
                                    struct hr_error *error)
{
    const struct hr_identity *identity = opening->identity;
    if (identity->lacks_era_points)
        return hr_fail(error, HR_MISMATCH,
                       "resume: version 0.1 did not save when this run's weights changed, so its "
                       "batches cannot be counted");
    uint64_t *starts = calloc(identity->era_count + 1, sizeof *starts);
    struct hr_eras eras = hr_identity_eras(identity, 0);
    eras.starts = starts;
    double splits = (double)opening->layout->splits;
    enum hr_status status = starts ? HR_OK : hr_fail_no_memory(error);
    for (uint64_t split = 0; status == HR_OK && split < opening->layout->splits; split++) {
        struct hr_replayed stream = {.source =
                                         identity->era_points ? NULL : opening->sources->items,
                                     .eras = &eras,
                                     .split = split,
                                     .epoch = epoch,
                                     .groups_max = UINT64_MAX,
                                     .progress_from = (double)split / splits,
                                     .progress_to = (double)(split + 1) / splits};
        if (identity->era_points)
            status = hr_replay_find_eras(&opening->replay, eras, identity->era_points, split,
                                         starts, error);
        if (status == HR_OK)
            status = hr_replay_groups(&opening->replay, &stream, error);
        groups[split] = stream.groups;
    }
    free(starts);
    return status;
}

/* An epoch is asked for several times. A map with no version has its counts kept only here. */
static enum hr_status find_counted(struct hr_opening *opening, uint64_t epoch,
                                   const uint64_t **groups, struct hr_error *error)
{
    uint64_t key = digest_epoch(opening, epoch);
    struct hr_counted_epoch *known = &opening->counted[epoch % HR_COUNT_OF(opening->counted)];
    *groups = known->groups;
    if (known->groups && known->key == key)
        return HR_OK;
    free(known->groups);
    *known = (struct hr_counted_epoch){.key = key};
    const struct hr_source *first = opening->sources->items;
    bool is_stored = hr_preparation_is_named(first->preparation);
    uint64_t splits = opening->layout->splits;
    uint64_t count = 0;
    enum hr_status status = HR_OK;
    if (!is_stored || !hr_index_load_words(&first->index, KIND, key, &known->groups, &count) ||
        count != splits) {
        free(known->groups);
        known->groups = calloc(hr_max(splits, 1), sizeof *known->groups);
        status = known->groups ? replay_splits(opening, epoch, known->groups, error)
                               : hr_fail_no_memory(error);
        if (status == HR_OK && is_stored)
            hr_index_save_words(&first->index, KIND, key, known->groups, splits);
    }
    *groups = known->groups;
    return status;
}

/* Each split's groups in an epoch, after any change of batch. The caller frees them. */
static enum hr_status count_groups(struct hr_opening *opening, uint64_t epoch, uint64_t **groups,
                                   struct hr_error *error)
{
    uint64_t splits = opening->layout->splits;
    const uint64_t *counted;
    *groups = NULL;
    enum hr_status status = find_counted(opening, epoch, &counted, error);
    if (status != HR_OK)
        return status;
    if (!(*groups = calloc(hr_max(splits, 1), sizeof **groups)))
        return hr_fail_no_memory(error);
    for (uint64_t i = 0; i < splits; i++)
        (*groups)[i] = counted[i] -
                       hr_min(counted[i], hr_layout_batch_change(opening->layout, epoch).point.row);
    return HR_OK;
}

/* Dropping ends with the shortest, and anything else with the longest. */
static uint64_t agree(const struct hr_layout *layout, uint64_t count, uint64_t other)
{
    return layout->remainder == HR_REMAINDER_DROP ? hr_min(count, other) : hr_max(count, other);
}

/* Some loss is the price of remainder=drop, but not more than a few steps and a tenth of the epoch.
 */
static void watch_loss(const struct hr_opening *opening, const uint64_t *groups, uint64_t shortest)
{
    const struct hr_layout *layout = opening->layout;
    uint64_t all = 0;
    for (uint64_t i = 0; i < layout->splits; i++)
        all += groups[i];
    uint64_t lost = all - shortest * layout->splits;
    if (lost > 4 * layout->global_batch_size && lost > all / 10)
        hr_warn_of_unequal_splits(opening->sources->items, (double)lost / (double)all);
}

static enum hr_status count_own_steps(struct hr_opening *opening, uint64_t epoch, uint64_t *steps,
                                      struct hr_error *error)
{
    const struct hr_layout *layout = opening->layout;
    uint64_t *groups;
    enum hr_status status = count_groups(opening, epoch, &groups, error);
    if (status == HR_OK) {
        uint64_t rows = groups[0];
        for (uint64_t i = 1; i < layout->splits; i++)
            rows = agree(layout, rows, groups[i]);
        if (layout->selects && layout->remainder == HR_REMAINDER_DROP)
            watch_loss(opening, groups, rows);
        rows += hr_layout_batch_change(layout, epoch).point.row;
        *steps = hr_layout_epoch_steps(layout, epoch, rows * layout->splits);
    }
    free(groups);
    return status;
}

/* The first epoch that has no change in it or after it. */
static uint64_t first_steady_epoch(const struct hr_opening *opening)
{
    const struct hr_layout *layout = opening->layout;
    const struct hr_identity *identity = opening->identity;
    struct hr_point last = layout->batch_change.point;
    for (uint32_t i = 0; i < layout->former_count; i++)
        last = hr_point_precedes(last, layout->former_lengths[i].until)
                   ? layout->former_lengths[i].until
                   : last;
    for (uint32_t i = 0; identity->era_points && i < identity->era_count; i++)
        last = hr_point_precedes(last, identity->era_points[i]) ? identity->era_points[i] : last;
    return hr_max(last.epoch + (last.row > 0), opening->sources->items->plan.first_epoch);
}

enum hr_status hr_count_steps(struct hr_opening *opening, uint64_t epoch, uint64_t *steps,
                              struct hr_error *error)
{
    const struct hr_layout *layout = opening->layout;
    enum hr_status status = count_own_steps(opening, epoch, steps, error);
    uint64_t first = first_steady_epoch(opening);
    if (!hr_counts_are_needed(layout) || layout->span_epochs || epoch < first)
        return status;
    /* After the last epoch, count as for a program that goes on by as many epochs at a time. */
    uint64_t end = hr_multiply_saturating(epoch / layout->epochs + 1, layout->epochs);
    for (uint64_t other = first; status == HR_OK && other < hr_min(end, first + HR_EVEN_EPOCHS_MAX);
         other++) {
        uint64_t own = *steps;
        status = other == epoch ? HR_OK : count_own_steps(opening, other, &own, error);
        *steps = agree(layout, *steps, own);
    }
    return status;
}

/* This rank's rows of a step in which a split may run out. */
static uint64_t own_rows(const struct hr_layout *layout, const uint64_t *groups, uint64_t step)
{
    uint64_t share = hr_layout_split_rows(layout);
    uint64_t own_first = layout->rank * hr_layout_rank_rows(layout);
    uint64_t rows = 0;
    for (uint64_t i = 0; i < hr_layout_rank_splits(layout); i++) {
        uint64_t split = hr_layout_first_split(layout) + i;
        uint64_t end =
            split * share + hr_min(groups[split] - hr_min(groups[split], step * share), share);
        end = hr_min(end, own_first + hr_layout_rank_rows(layout));
        rows += end - hr_min(end, hr_max(split * share, own_first));
    }
    return rows;
}

enum hr_status hr_count_batches(struct hr_opening *opening, uint64_t epoch, uint64_t *batches,
                                struct hr_error *error)
{
    const struct hr_layout *layout = opening->layout;
    uint64_t step_batches = hr_layout_rank_rows(layout) / layout->batch_size;
    uint64_t steps = 0;
    enum hr_status status = hr_count_steps(opening, epoch, &steps, error);
    *batches = steps * step_batches;
    if (status != HR_OK || layout->remainder != HR_REMAINDER_SHORT)
        return status;
    uint64_t *groups;
    status = count_groups(opening, epoch, &groups, error);
    uint64_t before = hr_layout_batch_change(layout, epoch).epoch_step;
    *batches = before * step_batches;
    for (uint64_t step = 0; status == HR_OK && before + step < steps; step++)
        *batches += hr_divide_up(own_rows(layout, groups, step), layout->batch_size);
    free(groups);
    return status;
}

enum hr_status hr_count_check_end(struct hr_opening *opening, struct hr_error *error)
{
    struct hr_layout *layout = opening->layout;
    uint64_t epochs = layout->epochs;
    uint64_t saved_epochs = hr_position_number(opening->saved.head, "end_epoch");
    if (saved_epochs == 0 || saved_epochs == epochs || saved_epochs > HR_COUNTED_EPOCHS_MAX ||
        !hr_layout_needs_lengths(layout) || !layout->span_epochs)
        return HR_OK;
    uint64_t *groups;
    layout->epochs = saved_epochs;
    enum hr_status status = count_groups(opening, 0, &groups, error);
    layout->epochs = epochs;
    uint64_t given = hr_opening_point(opening).row - layout->batch_change.point.row;
    for (uint64_t i = 0; status == HR_OK && i < layout->splits; i++) {
        if (given > 0 && given + hr_open_groups_max(layout) > groups[i])
            status = hr_fail(error, HR_MISMATCH,
                             "resume: the run has begun to finish its last groups, so with "
                             "span_epochs it must keep "
                             "epochs=%" PRIu64 "; resume from an earlier position to change that",
                             saved_epochs);
    }
    free(groups);
    return status;
}

enum hr_status hr_count_run(struct hr_opening *opening, struct hr_error *error)
{
    const struct hr_layout *layout = opening->layout;
    struct hr_progress progress = opening->start->progress;
    struct hr_step_counts *counts = &opening->start->counts;
    uint64_t epochs =
        layout->span_epochs ? 1 : layout->epochs - hr_min(layout->epochs, progress.epoch);
    if (layout->epochs - hr_min(layout->epochs, progress.epoch) > HR_COUNTED_EPOCHS_MAX &&
        (!layout->steps || layout->span_epochs))
        return hr_fail(error, HR_LIMIT,
                       "with packing, buckets, a token budget, a filter or a map on several ranks, "
                       "each epoch is counted "
                       "at the start, so there can be at most %d; set epochs=0 for an endless run",
                       HR_COUNTED_EPOCHS_MAX);
    *counts = (struct hr_step_counts){
        progress.epoch, 0,
        calloc(hr_min(epochs, HR_COUNTED_EPOCHS_MAX) + 1, sizeof *counts->steps)};
    if (!counts->steps)
        return hr_fail_no_memory(error);
    for (uint64_t step = progress.step - progress.epoch_step;
         counts->count < epochs && (!layout->steps || step < layout->steps);
         step += counts->steps[counts->count++]) {
        if (counts->count == HR_COUNTED_EPOCHS_MAX)
            return hr_fail(error, HR_LIMIT,
                           "steps=%" PRIu64 " is over %d epochs; set epochs=0 for an endless run",
                           layout->steps, HR_COUNTED_EPOCHS_MAX);
        enum hr_status status = hr_count_steps(opening, progress.epoch + counts->count,
                                               &counts->steps[counts->count], error);
        if (status != HR_OK)
            return status;
    }
    return HR_OK;
}
