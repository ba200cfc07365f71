#include "engine/bookmark.h"

void hr_bookmark_init(struct hr_bookmark *bookmark, const struct hr_layout *layout,
                      struct hr_progress start)
{
    *bookmark = (struct hr_bookmark){
        .step_rows = hr_layout_rank_rows(layout),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    hr_bookmark_move(bookmark, start);
}

static void raise_rows(struct hr_bookmark *bookmark, struct hr_progress progress)
{
    uint64_t rows = progress.step * bookmark->step_rows + progress.rank_rows;
    uint64_t old = atomic_load(&bookmark->rows);
    while (old < rows && !atomic_compare_exchange_weak(&bookmark->rows, &old, rows))
        continue;
}

void hr_bookmark_move(struct hr_bookmark *bookmark, struct hr_progress progress)
{
    if (progress.epoch <= atomic_load(&bookmark->epoch)) {
        raise_rows(bookmark, progress);
        return;
    }
    pthread_mutex_lock(&bookmark->lock);
    raise_rows(bookmark, progress);
    if (progress.epoch > atomic_load(&bookmark->epoch)) {
        bookmark->epoch_first_step = progress.step - progress.epoch_step;
        atomic_store(&bookmark->epoch, progress.epoch);
    }
    pthread_mutex_unlock(&bookmark->lock);
}

struct hr_progress hr_bookmark_read(struct hr_bookmark *bookmark)
{
    pthread_mutex_lock(&bookmark->lock);
    uint64_t rows = atomic_load(&bookmark->rows);
    uint64_t step = rows / bookmark->step_rows;
    struct hr_progress progress = {step, atomic_load(&bookmark->epoch),
                                   step - bookmark->epoch_first_step, rows % bookmark->step_rows};
    pthread_mutex_unlock(&bookmark->lock);
    return progress;
}
