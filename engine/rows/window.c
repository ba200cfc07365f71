#include "engine/rows/window.h"

#include "base/numbers.h"

/*
 * An entry of the order fits 32 bits. A full parcel uses over half of the numbers that index_bits
 * give it, and all parcels are full but each lane's last and the two at the window's edges.
 */
_Static_assert(2 * (HR_WINDOW_RECORDS_MAX + HR_WINDOW_RECORDS_MAX / 8) +
                       (HR_LANES_MAX + 2) * HR_PARCEL_RECORDS_MAX <=
                   UINT32_MAX,
               "a window's rows can be numbered");

static void list_in_order(struct hr_window *window)
{
    for (uint32_t i = 0, row = 0, lead = window->lead; i < window->parcel_count; i++, lead = 0) {
        uint32_t count = (uint32_t)hr_min(window->parcels[i]->count - lead, window->rows - row);
        hr_count_up(window->order + row, i << window->index_bits | lead, count);
        row += count;
    }
}

enum hr_window_state hr_window_shuffle(struct hr_window *window)
{
    enum hr_window_state state = window ? atomic_load(&window->state) : HR_WINDOW_READY;
    if (state == HR_WINDOW_UNSHUFFLED &&
        atomic_compare_exchange_strong(&window->state, &state, HR_WINDOW_SHUFFLING)) {
        list_in_order(window);
        hr_shuffle_items(window->order, window->rows, window->key);
        state = atomic_exchange(&window->state, HR_WINDOW_READY);
        return state == HR_WINDOW_AWAITED ? state : HR_WINDOW_READY;
    }
    if (state == HR_WINDOW_SHUFFLING)
        atomic_compare_exchange_strong(&window->state, &state, HR_WINDOW_AWAITED);
    return state == HR_WINDOW_READY ? state : HR_WINDOW_SHUFFLING;
}

enum hr_status hr_window_create(struct hr_parcel *parcels, uint32_t lead, uint32_t rows,
                                const uint64_t *key, enum hr_need need, struct hr_window **window)
{
    uint32_t parcel_count = 0;
    uint32_t index_bits = 0;
    uint64_t covered = 0;
    for (const struct hr_parcel *parcel = parcels; covered < lead + rows; parcel = parcel->next) {
        covered += parcel->count;
        parcel_count++;
        while (parcel->count > 1U << index_bits)
            index_bits++;
    }
    size_t order_at = sizeof **window + parcel_count * sizeof parcels;
    size_t size = order_at + ((size_t)rows + HR_COUNTED_AT_ONCE) * sizeof(uint32_t);
    struct hr_buffer *home;
    enum hr_status status = hr_memory_take(parcels->home->memory, HR_POOL_WORK, size, need, &home);
    if (status != HR_OK)
        return status;

    struct hr_window *made = (struct hr_window *)home->data;
    *made = (struct hr_window){.home = home,
                               .references = 1,
                               .rows = rows,
                               .state = key ? HR_WINDOW_UNSHUFFLED : HR_WINDOW_READY,
                               .key = key ? *key : 0,
                               .lead = lead,
                               .parcel_count = parcel_count,
                               .index_bits = index_bits,
                               .order = (uint32_t *)(home->data + order_at)};
    for (uint32_t i = 0; i < parcel_count; i++, parcels = parcels->next) {
        hr_retain(&parcels->references);
        made->parcels[i] = parcels;
    }
    if (!key)
        list_in_order(made);
    *window = made;
    return HR_OK;
}

enum hr_status hr_window_draw(struct hr_memory *memory, uint32_t rows, size_t parents_max,
                              const struct hr_grouping_room *room, enum hr_need need,
                              struct hr_window **window)
{
    uint64_t pieces = room ? room->pieces : 0;
    uint64_t groups = room ? room->groups : 0;
    /* Too many pieces to number are refused as too large to hold. */
    uint64_t size = pieces > INT32_MAX ? UINT64_MAX
                                       : sizeof **window + rows * sizeof(struct hr_row) +
                                             parents_max * sizeof(struct hr_window *) +
                                             pieces * sizeof(struct hr_piece) +
                                             groups * (sizeof(struct hr_group) + sizeof(uint32_t));
    struct hr_buffer *home;
    enum hr_status status = hr_memory_take(memory, HR_POOL_WORK, size, need, &home);
    if (status != HR_OK)
        return status;
    struct hr_window *made = *window = (struct hr_window *)home->data;
    *made = (struct hr_window){.home = home, .references = 1, .rows = rows};
    made->drawn = (struct hr_row *)(made + 1);
    made->parents = (struct hr_window **)(made->drawn + rows);
    if (room) {
        made->groups.pieces = (struct hr_piece *)(made->parents + parents_max);
        made->groups.groups = (struct hr_group *)(made->groups.pieces + pieces);
        made->groups.order = (uint32_t *)(made->groups.groups + groups);
    }
    return HR_OK;
}

static void drop(struct hr_window *window, struct hr_window **dead)
{
    if (!window || !hr_drop(&window->references))
        return;
    window->next_dead = *dead;
    *dead = window;
}

void hr_window_release(struct hr_window *window)
{
    struct hr_window *dead = NULL;
    for (drop(window, &dead); (window = dead);) {
        dead = window->next_dead;
        for (size_t i = 0; i < window->parent_count; i++)
            drop(window->parents[i], &dead);
        for (uint32_t i = 0; i < window->parcel_count; i++)
            hr_parcel_release(window->parcels[i]);
        hr_buffer_release(window->home);
    }
}
