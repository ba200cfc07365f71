/* What the parts of finding a run's start work on. */
#ifndef HR_ENGINE_START_OPENING_H
#define HR_ENGINE_START_OPENING_H

#include "engine/resume/position.h"
#include "engine/start/replay.h"

/* Trainers take every epoch to be as long as the first, so up to this many are made so. */
#define HR_EVEN_EPOCHS_MAX 16

struct hr_counted_epoch {
    uint64_t key;
    uint64_t *groups; /* Of each split; NULL until they are counted. */
};

struct hr_opening {
    const struct hr_start_settings *settings;
    struct hr_sources *sources;
    struct hr_layout *layout;
    struct hr_identity *identity;
    struct hr_start *start;
    struct hr_saved saved; /* Zero for a new run. */
    bool *has_cursor;      /* For each of this rank's splits: whether the position gave it. */
    struct hr_replay replay;
    struct hr_counted_epoch counted[HR_EVEN_EPOCHS_MAX];
};

static inline struct hr_point hr_opening_point(const struct hr_opening *opening)
{
    return hr_layout_point(opening->layout, opening->start->progress);
}

/* In a mix whose rows the step counts: the row of every split at a point. */
static inline uint64_t hr_opening_mixed_row(const struct hr_opening *opening, struct hr_point point)
{
    return opening->layout->span_epochs
               ? point.row
               : hr_sources_mixed_row(opening->sources, point.epoch, point.row);
}

static inline bool hr_point_precedes(struct hr_point point, struct hr_point other)
{
    return point.epoch != other.epoch ? point.epoch < other.epoch : point.row < other.row;
}

#endif
