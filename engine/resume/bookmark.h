/* The position after the latest batch that any consumer has taken. */
#ifndef HR_ENGINE_RESUME_BOOKMARK_H
#define HR_ENGINE_RESUME_BOOKMARK_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/resume/position.h"

/* Moving it takes the lock only when the epoch changes, or if it has cursors. */
struct hr_bookmark {
    uint64_t step_rows; /* What a rank has of each step. */
    uint64_t
        first_step; /* The pipeline's. Rows are counted from it, so that they cannot overflow. */
    size_t cursor_words; /* Of all its splits. */

    /* Edge BOOKMARK, seq_cst: rows moves before epoch does, so rows is never behind the epoch
     * that a mover or a reader finds. */
    _Atomic uint64_t rows;
    _Atomic uint64_t epoch;

    pthread_mutex_t lock;
    uint64_t epoch_first_step;
    uint64_t *cursors;
};

/* It takes over the start's cursors, which the caller frees in the end. */
void hr_bookmark_init(struct hr_bookmark *bookmark, const struct hr_layout *layout,
                      const struct hr_identity *identity, struct hr_start start);

/* It never moves back. */
void hr_bookmark_move(struct hr_bookmark *bookmark, struct hr_progress progress,
                      const uint64_t *cursors);

/* As hr_position_write(). */
size_t hr_bookmark_write(struct hr_bookmark *bookmark, const struct hr_identity *identity,
                         char *text, size_t capacity);

#endif
