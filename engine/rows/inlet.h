/* Records that the program pushes. They take the place of the reads of a pipeline's one lane. */
#ifndef HR_ENGINE_ROWS_INLET_H
#define HR_ENGINE_ROWS_INLET_H

#include <pthread.h>

#include "engine/rows/lane.h"

struct hr_inlet {
    struct hr_event event; /* Notified when a push may find room, or should give up. */

    /* The lock makes the pushing threads one producer. Nobody waits while holding it. */
    pthread_mutex_t lock;
    struct hr_lane *lane;
    struct hr_parcel *parcel;
    struct hr_parcel *last_parcel; /* Set aside, so that finishing cannot fail; then NULL. */
    struct hr_buffer *chunk;
    size_t chunk_used;
    uint64_t records;
    uint64_t bytes;
};

/* Make a source with no shards, already planned. */
HR_MUST_CHECK enum hr_status hr_inlet_plan(struct hr_source *source,
                                           const struct hr_options *options,
                                           struct hr_memory *memory, struct hr_error *error);

/* Claims the lane for good. Close the inlet whether or not this succeeds. */
HR_MUST_CHECK enum hr_status hr_inlet_open(struct hr_inlet *inlet, struct hr_lane *lane,
                                           struct hr_error *error);
void hr_inlet_close(struct hr_inlet *inlet);

/* HR_TIMEOUT if there is no room at present. Sets *wake if the workers have cause to look. */
HR_MUST_CHECK enum hr_status hr_inlet_push(struct hr_inlet *inlet, struct hr_bytes record,
                                           bool *wake, struct hr_error *error);

void hr_inlet_finish(struct hr_inlet *inlet);

/* Whether the last push was refused memory that it needed, and no room has been made since. */
bool hr_inlet_is_hungry(const struct hr_inlet *inlet);

#endif
