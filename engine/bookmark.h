/* The progress after the latest batch that any consumer has taken. */
#ifndef HR_ENGINE_BOOKMARK_H
#define HR_ENGINE_BOOKMARK_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/layout.h"

/* Moving it takes the lock only when the epoch changes. */
struct hr_bookmark {
    uint64_t step_rows; /* What a rank has of each step. */

    /* Edge BOOKMARK, seq_cst: rows moves before epoch does, so rows is never behind the epoch
     * that a mover or a reader finds. */
    _Atomic uint64_t rows;
    _Atomic uint64_t epoch;

    pthread_mutex_t lock;
    uint64_t epoch_first_step;
};

void hr_bookmark_init(struct hr_bookmark *bookmark, const struct hr_layout *layout,
                      struct hr_progress start);

/* It never moves back. */
void hr_bookmark_move(struct hr_bookmark *bookmark, struct hr_progress progress);

struct hr_progress hr_bookmark_read(struct hr_bookmark *bookmark);

#endif
