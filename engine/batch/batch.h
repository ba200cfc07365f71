/* A finished batch, and what it needs in order to outlive its pipeline. */
#ifndef HR_ENGINE_BATCH_BATCH_H
#define HR_ENGINE_BATCH_BATCH_H

#include "engine/batch/tallies.h"
#include "engine/resume/position.h"
#include "engine/rows/assigner.h"
#include "ops/build/builder.h"

/* What a pipeline and its batches share. Each holds one reference. */
struct hr_shared_state {
    hr_references references;
    struct hr_memory *memory;
    struct hr_schema *schema;
    struct hr_identity identity;
};

/* Accepts NULL. */
void hr_shared_state_release(struct hr_shared_state *shared);

struct hr_batch {
    struct hr_batch_info info;
    hr_references references;
    struct hr_progress after;
    uint64_t *cursors;
    struct hr_shared_state *shared;
    struct hr_buffer *home;
    struct hr_built built;
    struct hr_tallies tallies;
    /* It has only tallies, of dropped records. A consumer counts them in turn, and takes the next.
     */
    bool is_dropped;
    struct hr_arena added; /* The columns that transforms made. */
    /* While a transform runs: the first failure of its calls, which it might ignore. */
    struct hr_error *transform_fault;
    size_t window_count;
    struct hr_window *windows[]; /* Those that its bytes columns point into. */
};

/* A batch for these rows, with no columns yet. Statuses are those of hr_memory_take(). */
HR_MUST_CHECK enum hr_status hr_batch_create(struct hr_shared_state *shared,
                                             const struct hr_assignment *assignment, uint64_t rows,
                                             enum hr_need need, struct hr_batch **batch);

/* Call once batch->built is filled. */
void hr_batch_finish(struct hr_batch *batch, const struct hr_assignment *assignment,
                     bool has_spares);

/* One more reference, for one more hr_batch_release(). */
void hr_batch_retain(struct hr_batch *batch);

/* hr_batch_release() without announcing the room. Accepts NULL. */
void hr_batch_discard(struct hr_batch *batch);

#endif
