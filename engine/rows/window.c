#include "engine/rows/window.h"

#include <stdlib.h>

enum hr_status hr_window_create_parcel(struct hr_memory *memory, uint32_t capacity,
                                       enum hr_need need, struct hr_window **window)
{
    /* The parcel comes first, since it must start a page. */
    size_t window_at = hr_round_up(hr_parcel_bytes(capacity), HR_CACHE_LINE);
    struct hr_buffer *home;
    enum hr_status status =
        hr_memory_take(memory, HR_POOL_WORK, window_at + sizeof **window, need, &home);
    if (status != HR_OK)
        return status;
    *window = (struct hr_window *)(home->data + window_at);
    **window = (struct hr_window){.references = 1,
                                  .parcel = hr_parcel_init(home, capacity),
                                  .state = HR_WINDOW_ARRANGED,
                                  .home = home};
    (*window)->parcel->window = *window;
    return HR_OK;
}

enum hr_status hr_window_create(struct hr_memory *memory, uint32_t rows, size_t inputs,
                                size_t scratch_bytes, enum hr_need need, struct hr_window **window)
{
    size_t rows_at = sizeof **window + inputs * sizeof(struct hr_slice);
    struct hr_buffer *home;
    enum hr_status status = hr_memory_take(
        memory, HR_POOL_WORK, rows_at + rows * sizeof(hr_row) + scratch_bytes, need, &home);
    if (status != HR_OK)
        return status;
    *window = (struct hr_window *)home->data;
    **window = (struct hr_window){
        .references = 1, .row_count = rows, .rows = (hr_row *)(home->data + rows_at), .home = home};
    return HR_OK;
}

void hr_window_add_inputs(struct hr_window *window, struct hr_slices *slices)
{
    for (size_t i = 0; i < slices->count; i++)
        window->inputs[window->input_count++] = slices->items[i];
    slices->count = slices->rows = 0;
}

void hr_window_list_inputs(struct hr_window *window)
{
    hr_row *rows = window->rows;
    for (size_t i = 0; i < window->input_count; rows += window->inputs[i++].count) {
        struct hr_slice input = window->inputs[i];
        if (!input.window) {
            memset((void *)rows, 0, input.count * sizeof *rows);
            continue;
        }
        if (input.window->rows) {
            memcpy(rows, input.window->rows + input.first, input.count * sizeof *rows);
            continue;
        }
        hr_row first = hr_window_row(input.window, input.first);
#pragma GCC unroll 4
        for (size_t k = 0; k < input.count; k++)
            rows[k] = first + k;
    }
}

static void drop(struct hr_window *window, struct hr_window **dead)
{
    if (!window || !hr_drop(&window->references))
        return;
    window->next = *dead;
    *dead = window;
}

void hr_window_release(struct hr_window *window)
{
    struct hr_window *dead = NULL;
    for (drop(window, &dead); (window = dead);) {
        dead = window->next;
        for (size_t i = 0; i < window->input_count; i++)
            drop(window->inputs[i].window, &dead);
        if (window->parcel)
            hr_parcel_clear(window->parcel);
        hr_buffer_release(window->groups_home);
        hr_buffer_release(window->home);
    }
}

bool hr_slices_add(struct hr_slices *slices, struct hr_slice slice)
{
    if (slices->count == slices->capacity) {
        size_t capacity = hr_max(2 * slices->capacity, 8);
        struct hr_slice *items = reallocarray(slices->items, capacity, sizeof *items);
        if (!items) {
            hr_window_release(slice.window);
            return false;
        }
        slices->items = items;
        slices->capacity = capacity;
    }
    slices->items[slices->count++] = slice;
    slices->rows += slice.count;
    return true;
}

bool hr_slices_move(struct hr_slices *from, uint64_t rows, struct hr_slices *to)
{
    bool moved = true;
    size_t emptied = 0;
    while (moved && rows > 0 && emptied < from->count) {
        struct hr_slice front = hr_slice_take(&from->items[emptied], rows);
        from->rows -= front.count;
        rows -= front.count;
        emptied += from->items[emptied].count == 0;
        if (to)
            moved = hr_slices_add(to, front);
        else
            hr_window_release(front.window);
    }
    from->count -= emptied;
    if (emptied > 0)
        memmove(from->items, from->items + emptied, from->count * sizeof *from->items);
    return moved;
}

void hr_slices_clear(struct hr_slices *slices)
{
    for (size_t i = 0; i < slices->count; i++)
        hr_window_release(slices->items[i].window);
    slices->count = slices->rows = 0;
}

void hr_slices_destroy(struct hr_slices *slices)
{
    hr_slices_clear(slices);
    free(slices->items);
}
