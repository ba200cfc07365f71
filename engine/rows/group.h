/*
 * The stream of one split's groups: packed rows, or batches of similar lengths. It gathers a window
 * of rows, groups them by the lengths that were noted as they were read, and gives the groups.
 */
#ifndef HR_ENGINE_ROWS_GROUP_H
#define HR_ENGINE_ROWS_GROUP_H

#include "engine/rows/stream.h"

/*
 * It takes over input, which stands at start's record, even when it returns NULL because memory is
 * refused. While the stream's dropped slice has groups, its take() gives HR_STREAM_WAITING.
 */
struct hr_stream *hr_group_stream_open(struct hr_stream *input, const struct hr_sources *sources,
                                       const struct hr_layout *layout, struct hr_cursor start);

#endif
