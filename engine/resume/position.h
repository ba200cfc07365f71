/*
 * A position as text: where a run stands, and what its order was made from. docs/order.md has the
 * format. If records are grouped, a line follows for each of the rank's splits.
 *
 *     headrace-position version=2 step=40 ... shuffle=blocks seed=1 ... checksum=9a2f01c4
 *     headrace-cursor split=3 step=40 ... record=20000 group=17 checksum=5be0d213
 */
#ifndef HR_ENGINE_RESUME_POSITION_H
#define HR_ENGINE_RESUME_POSITION_H

#include "engine/resume/identity.h"
#include "engine/resume/position_line.h"

#define HR_POSITION_HEADING "headrace-position"
#define HR_CURSOR_HEADING "headrace-cursor"
#define HR_POSITION_VERSION 2

/* As snprintf(). */
size_t hr_position_write(const struct hr_identity *identity, struct hr_progress progress,
                         const struct hr_cursor *cursors, char *text, size_t capacity);

/* Ties a cursor to the order that it was saved under. */
uint64_t hr_position_order_digest(const struct hr_identity *identity);

/* One position, or those of several ranks one after another. It borrows their text. */
struct hr_saved {
    const char *text;
    struct hr_position_line head; /* The one that has got furthest. */
    struct hr_progress progress;
};

/*
 * Check that the text to resume from is a whole position that this layout and these shards can go
 * on from, and give the layout its splits. It comes before the plan, which may have an index to
 * build.
 */
HR_MUST_CHECK enum hr_status hr_position_read(const struct hr_start_settings *settings,
                                              const struct hr_sources *sources,
                                              struct hr_layout *layout, struct hr_saved *saved,
                                              struct hr_error *error);

/* Have the sources go on with the sizes of windows and blocks that it was saved with. */
HR_MUST_CHECK enum hr_status hr_position_give_sizes(const struct hr_saved *saved,
                                                    struct hr_sources *sources,
                                                    struct hr_error *error);

/* Whether it stands inside an epoch, by the count of a version that read some files otherwise. */
bool hr_position_has_old_places(const struct hr_saved *saved);

/* Once the sources are planned: check that its version found the same records in them. */
HR_MUST_CHECK enum hr_status hr_position_check_places(const struct hr_saved *saved,
                                                      const struct hr_sources *sources,
                                                      struct hr_error *error);

/*
 * Check that it was saved under the same order, and read the rest: the cursors, if the identity
 * has any, and the eras, with room for one more.
 */
HR_MUST_CHECK enum hr_status hr_position_restore(const struct hr_saved *saved,
                                                 struct hr_identity *identity,
                                                 struct hr_cursor *cursors, struct hr_error *error);

#endif
