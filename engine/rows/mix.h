/* The stream of one split of a mix. It interleaves the sources' streams as the schedule says. */
#ifndef HR_ENGINE_ROWS_MIX_H
#define HR_ENGINE_ROWS_MIX_H

#include "engine/rows/shuffle.h"

/* What one takes, without the sources' streams. */
size_t hr_mix_bytes(const struct hr_sources *sources);

/* Opens a stream for each source too. The eras' arrays are borrowed. NULL if memory is refused. */
struct hr_stream *hr_mix_open(const struct hr_sources *sources, const struct hr_layout *layout,
                              const struct hr_eras *eras, uint64_t split, struct hr_cursor start,
                              struct hr_lane_supply *supply);

#endif
