#include "engine/start/jump.h"

#include <inttypes.h>

#include "engine/start/changes.h"
#include "engine/start/counts.h"

enum hr_status hr_jump_check(const struct hr_start_settings *settings,
                             const struct hr_layout *layout, struct hr_error *error)
{
    if (settings->epoch != HR_COORDINATE_UNSET && settings->step)
        return hr_fail(error, HR_INVALID, "set start_step or start_epoch, not both");
    if (settings->epoch != HR_COORDINATE_UNSET && settings->epoch && layout->span_epochs)
        return hr_fail(
            error, HR_INVALID,
            "with span_epochs, or with epochs=0 and packing, buckets, a token budget, a filter or "
            "a map, an epoch does not begin at a step; use start_step");
    return HR_OK;
}

/* start_epoch takes none for the current epoch, nor with groups, where the steps just go on. */
bool hr_jump_counts(const struct hr_opening *opening)
{
    const struct hr_start_settings *settings = opening->settings;
    return settings->step || (hr_jumps(settings) && !hr_layout_needs_lengths(opening->layout) &&
                              settings->epoch != opening->saved.progress.epoch);
}

/* The first epoch from which on all have the same steps, if the index tells them. */
static uint64_t first_even_epoch(const struct hr_opening *opening)
{
    const struct hr_batch_change *change = &opening->layout->batch_change;
    const struct hr_sources *sources = opening->sources;
    return hr_max(change->epoch_step ? change->point.epoch + 1 : 0,
                  hr_sources_mix(sources) ? sources->first_epoch
                                          : sources->items->plan.first_epoch);
}

static enum hr_status count_epoch_steps(struct hr_opening *opening, uint64_t epoch, uint64_t *steps,
                                        struct hr_error *error)
{
    const struct hr_layout *layout = opening->layout;
    enum hr_status status = HR_OK;
    if (hr_layout_needs_lengths(layout))
        status = hr_count_steps(opening, epoch, steps, error);
    else
        *steps =
            hr_layout_epoch_steps(layout, epoch, hr_sources_epoch_rows(opening->sources, epoch));
    /* Before a change, it may have been padded to the length of the others. */
    if (hr_layout_needs_lengths(layout) && epoch == opening->start->progress.epoch)
        *steps = hr_max(*steps, opening->start->progress.epoch_step);
    return status;
}

/* Go on from the start of an epoch to the one that is asked for, or that holds the step. */
static enum hr_status pass_epochs(struct hr_opening *opening, struct hr_progress *at,
                                  struct hr_error *error)
{
    uint64_t step = opening->settings->step;
    bool replays = hr_layout_needs_lengths(opening->layout);
    for (uint64_t counted = 0; step || at->epoch < opening->settings->epoch; counted++) {
        bool has_counted_enough = replays && counted == HR_COUNTED_EPOCHS_MAX;
        if (has_counted_enough && hr_is_past_last_epoch(opening->layout, at->epoch))
            break;
        if (has_counted_enough)
            return hr_fail(error, HR_LIMIT, "start_step is %" PRIu64 ", which is over %d epochs in",
                           step, HR_COUNTED_EPOCHS_MAX);
        uint64_t steps = 0;
        enum hr_status status = count_epoch_steps(opening, at->epoch, &steps, error);
        if (status != HR_OK || (step && step - at->step < steps))
            return status;
        bool is_even = !replays && at->epoch >= first_even_epoch(opening);
        if (step && steps == 0 && is_even)
            return hr_fail(error, HR_MISMATCH,
                           "start_step is %" PRIu64 ", but an epoch has no step", step);
        uint64_t epochs = !is_even ? 1
                          : step   ? (step - at->step) / steps
                                   : opening->settings->epoch - at->epoch;
        at->epoch += epochs;
        at->step = hr_add_saturating(at->step, hr_multiply_saturating(epochs, steps));
    }
    return HR_OK;
}

/* Whether earlier epochs had steps that cannot be worked out from what the run is now. */
static bool has_lost_its_past(const struct hr_opening *opening)
{
    const struct hr_layout *layout = opening->layout;
    /* Counted epochs are made equally long, so their steps hang on the weights of later ones. */
    bool has_other_counts =
        hr_counts_are_needed(layout) && !layout->span_epochs && opening->identity->era_count > 1;
    return hr_layout_batch_has_changed(layout) || layout->former_count > 0 ||
           first_even_epoch(opening) > 0 || has_other_counts;
}

enum hr_status hr_jump(struct hr_opening *opening, struct hr_error *error)
{
    const struct hr_start_settings *settings = opening->settings;
    struct hr_progress *progress = &opening->start->progress;
    bool goes_back =
        settings->step ? settings->step < progress->step : settings->epoch < progress->epoch;
    bool can_count = !goes_back || !has_lost_its_past(opening);
    if (!can_count && (settings->step || settings->epoch < opening->sources->first_epoch))
        return hr_fail(
            error, HR_MISMATCH,
            "resume: the run has been changed since it began, so it cannot go back that far");
    /* The start of the epoch to jump to. If none is counted, the steps go on from here for a later
     * epoch, and from the current one's start for any other. */
    struct hr_progress at = {.step = progress->step - progress->epoch_step,
                             .epoch = progress->epoch};
    enum hr_status status = HR_OK;
    if (can_count && hr_jump_counts(opening)) {
        at = goes_back ? (struct hr_progress){0} : at;
        status = opening->layout->span_epochs ? HR_OK : pass_epochs(opening, &at, error);
    } else {
        at.step = settings->epoch > progress->epoch ? progress->step : at.step;
        at.epoch = settings->epoch;
    }
    *progress = settings->step
                    ? (struct hr_progress){settings->step, at.epoch, settings->step - at.step, 0}
                    : at;
    hr_changes_cut_back(opening);
    return status;
}
