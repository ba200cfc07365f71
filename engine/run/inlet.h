/* Records that the program pushes. They take the place of the reads of a pipeline's one lane. */
#ifndef HR_ENGINE_RUN_INLET_H
#define HR_ENGINE_RUN_INLET_H

#include <pthread.h>

#include "engine/rows/lane.h"

struct hr_inlet {
    struct hr_event event; /* Notified when a push may find room, or should give up. */

    /* The lock makes the pushing threads one producer. Nobody waits while holding it. */
    pthread_mutex_t lock;
    struct hr_lane *lane;
    uint64_t flush_records; /* A parcel ends after every so many, since a window or a batch does. */
    struct hr_window *filling;
    struct hr_window *last; /* Set aside, so that finishing cannot fail; then NULL. */
    struct hr_buffer *chunk;
    size_t chunk_used;
    uint64_t records;
    uint64_t bytes;
};

/* Plan a source that has only its settings, and gets no shards. */
void hr_inlet_plan(struct hr_source *source, uint64_t batch_size, struct hr_memory *memory);

/* Claims the lane for good. Close the inlet whether or not this succeeds. */
HR_MUST_CHECK enum hr_status hr_inlet_open(struct hr_inlet *inlet, struct hr_lane *lane,
                                           uint64_t batch_size, struct hr_error *error);
void hr_inlet_close(struct hr_inlet *inlet);

enum hr_push_result {
    HR_PUSH_STORED,
    HR_PUSH_COMPLETED, /* A parcel. */
    HR_PUSH_FULL,      /* Enough has been pushed ahead of need. */
    HR_PUSH_NO_ROOM,   /* The next batch needs the record, but memory_limit has no room for it. */
    HR_PUSH_FAILED
};

enum hr_push_result hr_inlet_push(struct hr_inlet *inlet, struct hr_bytes record,
                                  struct hr_error *error);

void hr_inlet_finish(struct hr_inlet *inlet);

#endif
