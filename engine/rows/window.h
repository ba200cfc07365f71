/*
 * Records in an order of their own, which is then fixed. A window is cut from parcels and shuffled;
 * or drawn from other windows, to mix or to group their rows.
 */
#ifndef HR_ENGINE_ROWS_WINDOW_H
#define HR_ENGINE_ROWS_WINDOW_H

#include "engine/rows/parcel.h"
#include "ops/group/grouping.h"

struct hr_row {
    const struct hr_parcel *parcel;
    uint32_t index;
};

enum hr_window_state {
    HR_WINDOW_READY,
    HR_WINDOW_UNSHUFFLED,
    HR_WINDOW_SHUFFLING,
    HR_WINDOW_AWAITED
};

struct hr_window {
    struct hr_buffer *home;
    hr_references references;
    uint32_t rows;

    struct hr_row *drawn; /* NULL if it is cut. */
    struct hr_window **parents;
    size_t parent_count;
    struct hr_groups groups;     /* If it has any, its rows are numbered as their pieces are. */
    struct hr_window *next_dead; /* While it is being freed. */

    /* Edge SHUFFLED: becoming ready releases the order to those who find it so. */
    _Atomic enum hr_window_state state;
    uint64_t key;
    uint32_t lead;
    uint32_t parcel_count;
    uint32_t index_bits; /* Just enough for the largest parcel's records. */
    uint32_t *order; /* For each row, its parcel's number above index_bits of its index there. */
    struct hr_parcel *parcels[];
};

/*
 * Make a window of so many records of a list of parcels, after lead records of the first. It
 * retains the parcels that it uses. With a key, its rows cannot be looked up until it has been
 * shuffled, which is left out of the serial work. Statuses are those of hr_memory_take().
 */
HR_MUST_CHECK enum hr_status hr_window_create(struct hr_parcel *parcels, uint32_t lead,
                                              uint32_t rows, const uint64_t *key, enum hr_need need,
                                              struct hr_window **window);

/*
 * Shuffle it, if that is still to do. SHUFFLING means that another thread is at it, which will then
 * get AWAITED in place of READY. Accepts NULL.
 */
enum hr_window_state hr_window_shuffle(struct hr_window *window);

/* Make one whose drawn rows, parents and groups are left to the caller. room may be NULL. */
HR_MUST_CHECK enum hr_status hr_window_draw(struct hr_memory *memory, uint32_t rows,
                                            size_t parents_max, const struct hr_grouping_room *room,
                                            enum hr_need need, struct hr_window **window);

/* Accepts NULL. */
void hr_window_release(struct hr_window *window);

static inline struct hr_row hr_window_row(const struct hr_window *window, uint32_t row)
{
    if (window->drawn)
        return window->drawn[window->groups.pieces ? window->groups.pieces[row].record : row];
    uint32_t entry = window->order[row];
    uint32_t parcel = entry >> window->index_bits;
    return (struct hr_row){window->parcels[parcel], entry - (parcel << window->index_bits)};
}

static inline const struct hr_group *hr_window_group(const struct hr_window *window,
                                                     uint32_t number)
{
    return &window->groups.groups[window->groups.order[number]];
}

#endif
