#include "engine/resume/bookmark.h"

void hr_bookmark_init(struct hr_bookmark *bookmark, const struct hr_layout *layout,
                      const struct hr_identity *identity, struct hr_start start)
{
    *bookmark = (struct hr_bookmark){
        .step_rows = hr_layout_rank_rows(layout),
        .first_step = start.progress.step,
        .cursor_words = identity->cursor_count * identity->cursor_words,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .cursors = start.cursors,
    };
    hr_bookmark_move(bookmark, start.progress, start.cursors);
    bookmark->epoch_first_step = start.progress.step - start.progress.epoch_step;
}

/* False if it is further on already. */
static bool raise_rows(struct hr_bookmark *bookmark, struct hr_progress progress)
{
    uint64_t rows =
        (progress.step - bookmark->first_step) * bookmark->step_rows + progress.rank_rows;
    uint64_t old = atomic_load(&bookmark->rows);
    while (old < rows && !atomic_compare_exchange_weak(&bookmark->rows, &old, rows))
        continue;
    return old <= rows;
}

void hr_bookmark_move(struct hr_bookmark *bookmark, struct hr_progress progress,
                      const uint64_t *cursors)
{
    if (bookmark->cursor_words == 0 && progress.epoch <= atomic_load(&bookmark->epoch)) {
        raise_rows(bookmark, progress);
        return;
    }
    pthread_mutex_lock(&bookmark->lock);
    uint64_t epoch = atomic_load(&bookmark->epoch);
    if (raise_rows(bookmark, progress) && progress.epoch >= epoch) {
        for (size_t i = 0; i < bookmark->cursor_words; i++)
            bookmark->cursors[i] = cursors[i];
    }
    if (progress.epoch > epoch) {
        bookmark->epoch_first_step = progress.step - progress.epoch_step;
        atomic_store(&bookmark->epoch, progress.epoch);
    }
    pthread_mutex_unlock(&bookmark->lock);
}

size_t hr_bookmark_write(struct hr_bookmark *bookmark, const struct hr_identity *identity,
                         char *text, size_t capacity)
{
    pthread_mutex_lock(&bookmark->lock);
    uint64_t rows = atomic_load(&bookmark->rows);
    uint64_t step = bookmark->first_step + rows / bookmark->step_rows;
    struct hr_progress progress = {step, atomic_load(&bookmark->epoch),
                                   step - bookmark->epoch_first_step, rows % bookmark->step_rows};
    size_t size = hr_position_write(identity, progress, bookmark->cursors, text, capacity);
    pthread_mutex_unlock(&bookmark->lock);
    return size;
}
