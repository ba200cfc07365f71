/*
 * A mix of rows that each source has packed by itself. Rows are alike in their tokens, so the
 * schedule gives each source its share of those, and new weights apply from the next row.
 */
#ifndef HR_ENGINE_ROWS_PACKED_MIX_H
#define HR_ENGINE_ROWS_PACKED_MIX_H

#include "engine/rows/group.h"

/* The cursor is that of the start. The other arguments are as for hr_mix_open(). */
struct hr_stream *hr_packed_mix_open(const struct hr_sources *sources,
                                     const struct hr_layout *layout, const struct hr_eras *eras,
                                     uint64_t split, struct hr_cursor start, const uint64_t *cursor,
                                     struct hr_lane_supply *supply);

#endif
