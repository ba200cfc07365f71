/*
 * A position as text: where a run stands, and what its order was made from.
 *
 *     headrace-position version=1 step=40 ... shuffle=blocks seed=1 ... checksum=9a2f01c4
 */
#ifndef HR_ENGINE_POSITION_H
#define HR_ENGINE_POSITION_H

#include "engine/layout.h"
#include "engine/source.h"

/* The words of a position that stay the same all through a run. */
struct hr_identity {
    char text[640];
    uint64_t world_size; /* It matters only in the middle of a step. */
};

/* The source must be planned. */
void hr_identity_make(struct hr_identity *identity, const struct hr_source *source,
                      const struct hr_layout *layout);

/* As snprintf(). */
size_t hr_position_write(const struct hr_identity *identity, struct hr_progress progress,
                         char *text, size_t capacity);

/*
 * Check that the text is a whole position that this layout and these shards can go on from, and
 * give the layout its splits. It comes before the plan, which may have an index to build.
 */
HR_MUST_CHECK enum hr_status hr_position_read(const char *text, const struct hr_source *source,
                                              struct hr_layout *layout,
                                              struct hr_progress *progress, struct hr_error *error);

/* Check that a position which has been read was saved under the same order. */
HR_MUST_CHECK enum hr_status hr_position_check_order(const char *text,
                                                     const struct hr_identity *identity,
                                                     struct hr_error *error);

#endif
