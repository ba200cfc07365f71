#include "engine/rows/slices.h"

#include <stdlib.h>

#include "base/numbers.h"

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
        struct hr_slice *rest = &from->items[emptied];
        struct hr_slice front = {rest->window, rest->first, (uint32_t)hr_min(rows, rest->count)};
        rest->first += front.count;
        rest->count -= front.count;
        from->rows -= front.count;
        rows -= front.count;
        if (rest->count == 0)
            emptied++;
        else if (rest->window)
            hr_retain(&rest->window->references);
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

void hr_slices_become_parents(struct hr_slices *slices, struct hr_window *drawn)
{
    for (size_t i = 0; i < slices->count; i++)
        drawn->parents[drawn->parent_count++] = slices->items[i].window;
    slices->count = slices->rows = 0;
}

struct hr_slice hr_group_slice(struct hr_window *window, uint32_t number)
{
    const struct hr_group *group = hr_window_group(window, number);
    hr_retain(&window->references);
    return (struct hr_slice){window, group->first_piece, group->piece_count};
}

struct hr_row hr_slices_row(const struct hr_slices *slices, uint64_t row)
{
    const struct hr_slice *slice = slices->items;
    for (; row >= slice->count; slice++)
        row -= slice->count;
    return hr_window_row(slice->window, slice->first + (uint32_t)row);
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
