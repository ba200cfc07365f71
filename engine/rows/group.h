/*
 * A stream of groups: packed rows, or batches of similar lengths. It gathers windows of records
 * from one source or from a mix, and what one window leaves open is carried into the next.
 */
#ifndef HR_ENGINE_ROWS_GROUP_H
#define HR_ENGINE_ROWS_GROUP_H

#include "engine/order/cursor.h"
#include "engine/rows/shuffle.h"

struct hr_group_stream_config {
    const struct hr_sources *sources;
    const struct hr_source *source; /* NULL if it groups their mix. */
    const struct hr_layout *layout;
    const struct hr_eras *eras;
    uint64_t split;
    struct hr_point point; /* The groups that it has given. */
    const uint64_t *mark;  /* Where that left it. */
};

/* NULL if memory is refused. The sources, the layout and the arrays of the eras are borrowed. */
struct hr_stream *hr_group_stream_open(const struct hr_group_stream_config *config,
                                       struct hr_lane_supply *supply);

void hr_group_stream_note_mark(const struct hr_stream *stream, uint64_t *mark);

bool hr_group_stream_saw_record(const struct hr_stream *stream);

/* The epoch of the last record that it has gathered. */
uint64_t hr_group_stream_input_epoch(const struct hr_stream *stream);

#endif
