#include "engine/start/jump.h"

#include <inttypes.h>

#include "engine/start/changes.h"
#include "engine/start/counts.h"

/* Each takes a replay. */
#define COUNTED_EPOCHS_MAX 4096

enum hr_status hr_jump_check(const struct hr_start_settings *settings,
                             const struct hr_layout *layout, struct hr_error *error)
{
    if (settings->epoch != HR_COORDINATE_UNSET && settings->step)
        return hr_fail(error, HR_INVALID, "set start_step or start_epoch, not both");
    if (settings->epoch != HR_COORDINATE_UNSET && settings->epoch && layout->span_epochs)
        return hr_fail(
            error, HR_INVALID,
            "with span_epochs, or with epochs=0 and packing, buckets or a token budget, an "
            "epoch does not begin at a step; use start_step");
    return HR_OK;
}

/* An epoch's start takes no count if it is the current one; or with groups, whose steps just go on.
 */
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

/* Go on from the start of an epoch to the one that is asked for, or that holds the step. */
static enum hr_status pass_epochs(struct hr_opening *opening, struct hr_progress *at,
                                  struct hr_error *error)
{
    const struct hr_layout *layout = opening->layout;
    uint64_t step = opening->settings->step;
    bool replays = hr_layout_needs_lengths(layout);
    for (uint64_t counted = 0; step || at->epoch < opening->settings->epoch; counted++) {
        uint64_t steps = 0;
        if (counted == COUNTED_EPOCHS_MAX && replays)
            return hr_fail(error, HR_LIMIT, "start_step is %" PRIu64 ", which is over %d epochs in",
                           step, COUNTED_EPOCHS_MAX);
        enum hr_status status = replays ? hr_count_steps(opening, at->epoch, &steps, error) : HR_OK;
        if (status != HR_OK)
            return status;
        if (!replays)
            steps = hr_layout_epoch_steps(layout, at->epoch,
                                          hr_sources_epoch_rows(opening->sources, at->epoch));
        bool is_even = !replays && at->epoch >= first_even_epoch(opening);
        if (step && step - at->step < steps)
            break;
        if (step && steps == 0 && (is_even || replays))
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

enum hr_status hr_jump(struct hr_opening *opening, struct hr_error *error)
{
    const struct hr_start_settings *settings = opening->settings;
    const struct hr_layout *layout = opening->layout;
    struct hr_progress *progress = &opening->start->progress;
    struct hr_progress at = {.step = progress->step - progress->epoch_step,
                             .epoch = progress->epoch};
    /* Steps before a change cannot be worked out from the sizes that came after it. */
    bool has_changed = hr_layout_batch_has_changed(layout) || layout->former_count || first_even_epoch(opening);
    bool goes_back =
        settings->step ? settings->step < progress->step : settings->epoch < progress->epoch;
    if (has_changed &&
        (settings->step ? goes_back : settings->epoch < opening->sources->first_epoch))
        return hr_fail(
            error, HR_MISMATCH,
            "resume: the run has been changed since it began, so it cannot go back that far");
    enum hr_status status = HR_OK;
    if (!hr_jump_counts(opening) || (has_changed && goes_back)) {
        at.epoch = settings->epoch;
    } else {
        at = goes_back ? (struct hr_progress){0} : at;
        status = layout->span_epochs ? HR_OK : pass_epochs(opening, &at, error);
    }
    *progress = settings->step
                    ? (struct hr_progress){settings->step, at.epoch, settings->step - at.step, 0}
                    : at;
    hr_changes_cut_back(opening);
    return status;
}
