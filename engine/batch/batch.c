#include "engine/batch/batch.h"

#include <stdlib.h>

void hr_shared_state_release(struct hr_shared_state *shared)
{
    if (!shared || !hr_drop(&shared->references))
        return;
    hr_schema_release(shared->schema);
    hr_identity_free(&shared->identity);
    hr_memory_close(shared->memory);
    free(shared);
}

enum hr_status hr_batch_create(struct hr_shared_state *shared,
                               const struct hr_assignment *assignment, uint64_t rows,
                               enum hr_need need, struct hr_batch **batch)
{
    struct hr_buffer *home;
    size_t windows = assignment->slices.count + assignment->spares.count;
    size_t cursors_at = sizeof **batch + windows * sizeof(struct hr_window *);
    size_t cursors_bytes =
        shared->identity.cursor_count * shared->identity.cursor_words * sizeof *assignment->cursors;
    enum hr_status status =
        hr_memory_take(shared->memory, HR_POOL_WORK, cursors_at + cursors_bytes, need, &home);
    if (status != HR_OK)
        return status;
    hr_retain(&shared->references);
    *batch = (struct hr_batch *)home->data;
    **batch = (struct hr_batch){
        .info = {.rows = rows,
                 .epoch = assignment->epoch,
                 .step = assignment->step,
                 .seed = hr_derive(assignment->step_key, assignment->first_row)},
        .references = 1,
        .is_dropped = assignment->is_dropped,
        .after = assignment->after,
        .cursors = memcpy(home->data + cursors_at, assignment->cursors, cursors_bytes),
        .shared = shared,
        .home = home,
    };
    return HR_OK;
}

static void keep_windows(struct hr_batch *batch, const struct hr_slices *slices)
{
    for (size_t i = 0; i < slices->count; i++) {
        struct hr_window *window = slices->items[i].window;
        if (window) {
            hr_retain(&window->references);
            batch->windows[batch->window_count++] = window;
        }
    }
}

void hr_batch_finish(struct hr_batch *batch, const struct hr_assignment *assignment,
                     bool has_spares)
{
    batch->info.valid_rows = batch->built.valid_rows;
    batch->info.column_count = batch->built.column_count;
    batch->info.columns = batch->built.columns;
    if (batch->built.borrows_records)
        keep_windows(batch, &assignment->slices);
    if (batch->built.borrows_records && has_spares)
        keep_windows(batch, &assignment->spares);
}

const struct hr_batch_info *hr_batch_info(const struct hr_batch *batch)
{
    return batch ? &batch->info : NULL;
}

const struct hr_column *hr_batch_column(const struct hr_batch *batch, const char *name)
{
    for (size_t i = 0; batch && name && i < batch->info.column_count; i++) {
        if (strcmp(batch->info.columns[i].name, name) == 0)
            return &batch->info.columns[i];
    }
    return NULL;
}

size_t hr_batch_position(const struct hr_batch *batch, char *text, size_t capacity)
{
    return batch ? hr_position_write(&batch->shared->identity, batch->after, batch->cursors, text,
                                     capacity)
                 : 0;
}

/* Returns the batch's reference to its shared. */
static struct hr_shared_state *free_buffers(struct hr_batch *batch)
{
    struct hr_shared_state *shared = batch->shared;
    for (size_t i = 0; i < batch->window_count; i++)
        hr_window_release(batch->windows[i]);
    for (size_t i = 0; i < HR_BUILT_BUFFERS_MAX; i++)
        hr_buffer_release(batch->built.buffers[i]);
    hr_arena_release(&batch->built.strings);
    hr_arena_release(&batch->added);
    hr_buffer_release(batch->tallies.home);
    hr_buffer_release(batch->home);
    return shared;
}

void hr_batch_discard(struct hr_batch *batch)
{
    if (batch && hr_drop(&batch->references))
        hr_shared_state_release(free_buffers(batch));
}

void hr_batch_retain(struct hr_batch *batch)
{
    hr_retain(&batch->references);
}

void hr_batch_release(struct hr_batch *batch)
{
    if (!batch || !hr_drop(&batch->references))
        return;
    struct hr_shared_state *shared = free_buffers(batch);
    hr_memory_announce_room(shared->memory);
    hr_shared_state_release(shared);
}
