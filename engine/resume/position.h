/*
 * A position as text: where a run stands, and what its order was made from.
 * docs/internals/positions.md has the format. If records are grouped, a line follows for each of
 * the rank's splits.
 *
 *     headrace-position version=2 step=40 ... shuffle=blocks seed=1 ... checksum=9a2f01c4
 *     headrace-cursor split=3 step=40 ... record=20000 group=17 checksum=5be0d213
 */
#ifndef HR_ENGINE_RESUME_POSITION_H
#define HR_ENGINE_RESUME_POSITION_H

#include "engine/options/changes.h"
#include "engine/resume/identity.h"
#include "engine/resume/position_line.h"

#define HR_POSITION_HEADING "headrace-position"
#define HR_CURSOR_HEADING "headrace-cursor"
#define HR_POSITION_VERSION 2

/* As snprintf(). */
size_t hr_position_write(const struct hr_identity *identity, struct hr_progress progress,
                         const uint64_t *cursors, char *text, size_t capacity);

/* The steps of some epochs, which every rank has counted alike. With none, each epoch ends by
 * itself. */
struct hr_step_counts {
    uint64_t first_epoch;
    uint64_t count;
    uint64_t *steps;
};

/* Where a run begins. Its owner frees the arrays. */
struct hr_start {
    struct hr_progress progress;
    uint64_t *cursors; /* For each of this rank's splits, if records are grouped. */
    struct hr_step_counts counts;

    /* Whether steps lend rows to later ones. Reading then begins with the first that may. */
    bool lends_back;
    struct hr_progress earlier;
    uint64_t *earlier_cursors; /* NULL if they are the same as cursors. */
};

/* One position, or those of several ranks one after another. It borrows their text. */
struct hr_saved {
    const char *text;
    struct hr_position_line head; /* The one that has got furthest. */
    struct hr_progress progress;
    uint32_t slot_count;

    /* For each of this run's sources: its number in the saved run, or HR_NO_SOURCE. */
    uint32_t numbers[HR_SOURCES_MAX];
    unsigned changes; /* A bit for each enum hr_change by which this run differs. */
};

/* Check that the text is a whole position, and find its head. */
HR_MUST_CHECK enum hr_status hr_position_read(const char *text, struct hr_saved *saved,
                                              struct hr_error *error);

/* Check that this layout can go on from it, and give the layout its splits. */
HR_MUST_CHECK enum hr_status hr_position_check_layout(struct hr_saved *saved,
                                                      const struct hr_start_settings *settings,
                                                      struct hr_layout *layout,
                                                      struct hr_error *error);

/* Check that it was saved under the same order, but for its changes. */
HR_MUST_CHECK enum hr_status hr_position_check_order(const struct hr_saved *saved,
                                                     const struct hr_start_settings *settings,
                                                     const struct hr_identity *identity,
                                                     struct hr_error *error);

/* What stands in for a position whose count of records no longer holds. */
void hr_position_advise_restart(const struct hr_saved *saved, struct hr_error *error);

static inline bool hr_saved_has_change(const struct hr_saved *saved, enum hr_change change)
{
    return saved->changes >> change & 1;
}

/* Whether it stands inside an epoch, by the count of a version that read some files otherwise. */
bool hr_position_has_old_places(const struct hr_saved *saved);

/* Once the sources are planned: check that its version found the same records in them. */
HR_MUST_CHECK enum hr_status hr_position_check_places(const struct hr_saved *saved,
                                                      const struct hr_sources *sources,
                                                      struct hr_error *error);

#endif
