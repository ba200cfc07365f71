/*
 * A window is rows in a fixed order. The simplest holds one parcel, as it was stored. Every other
 * is arranged from slices of windows, which it keeps alive: shuffled, mixed or grouped. Only
 * references move, and a record stays where it was read until the last window that leads to it is
 * released.
 */
#ifndef HR_ENGINE_ROWS_WINDOW_H
#define HR_ENGINE_ROWS_WINDOW_H

#include "engine/rows/parcel.h"
#include "ops/group/grouping.h"

struct hr_stream;

/* Consecutive rows of a window, or groups if it has any. With no window, they are fillers. */
struct hr_slice {
    struct hr_window *window;
    uint32_t first;
    uint32_t count;
};

enum hr_window_state { HR_WINDOW_CUT, HR_WINDOW_AWAITED, HR_WINDOW_ARRANGED };

struct hr_window {
    hr_references references;
    uint32_t row_count;
    hr_row *rows;             /* NULL if they are the parcel's. */
    struct hr_parcel *parcel; /* Or else NULL. */
    struct hr_groups
        groups; /* Zero unless it is grouped. Single records have only the count kept. */
    uint32_t
        *parts; /* If it is grouped under a map: for each row, which of its records is meant. */

    /* Edge ARRANGED, seq_cst: the exchange to that state releases rows and groups to the stream. */
    _Atomic enum hr_window_state state;
    /* The next batch is waiting for it. See edge RETRY in engine/run/recovery.h. */
    _Atomic bool is_urgent;

    /* Set by the stream that cuts it. */
    const struct hr_stream *stream;
    uint64_t epoch;
    uint64_t number;        /* What the arranging goes by: its number, or that of its first row. */
    struct hr_window *next; /* In the stream's queue, and later among those being freed. */

    struct hr_buffer *home;
    struct hr_buffer *groups_home;
    size_t input_count;
    struct hr_slice inputs[];
};

/* Slices in order, each with a reference to its window. Zeroed, it is empty. */
struct hr_slices {
    struct hr_slice *items; /* Kept when it is cleared, so that a steady state allocates nothing. */
    size_t count;
    size_t capacity;
    uint64_t rows;
};

/* A window with an empty parcel. Statuses here and below are those of hr_memory_take(). */
HR_MUST_CHECK enum hr_status hr_window_create_parcel(struct hr_memory *memory, uint32_t capacity,
                                                     enum hr_need need, struct hr_window **window);

/* A window to be arranged, with room for so many inputs, and for scratch_bytes after its rows. */
HR_MUST_CHECK enum hr_status hr_window_create(struct hr_memory *memory, uint32_t rows,
                                              size_t inputs, size_t scratch_bytes,
                                              enum hr_need need, struct hr_window **window);

/* Move a list's slices, with their references, to the end of the window's inputs. */
void hr_window_add_inputs(struct hr_window *window, struct hr_slices *slices);

/* Set its rows to those of its inputs, in their order. */
void hr_window_list_inputs(struct hr_window *window);

/* Whether it is arranged. If not, the thread that arranges it will ask for the serial work. */
static inline bool hr_window_await(struct hr_window *window)
{
    enum hr_window_state state = atomic_load(&window->state);
    if (state == HR_WINDOW_CUT)
        atomic_compare_exchange_strong(&window->state, &state, HR_WINDOW_AWAITED);
    return state == HR_WINDOW_ARRANGED;
}

/* Accepts NULL. */
void hr_window_release(struct hr_window *window);

static inline hr_row hr_window_row(const struct hr_window *window, uint32_t row)
{
    return window->rows ? window->rows[row] : (hr_row)window->parcel + row;
}

static inline uint32_t hr_window_part(const struct hr_window *window, uint32_t row)
{
    return window->parts ? window->parts[row] : 0;
}

static inline const struct hr_group *hr_window_group(const struct hr_window *window,
                                                     uint32_t number)
{
    return &window->groups.groups[window->groups.order[number]];
}

/* Cut up to count from the front of a slice. Its reference goes with the last of it. */
static inline struct hr_slice hr_slice_take(struct hr_slice *slice, uint64_t count)
{
    struct hr_slice front = {slice->window, slice->first, (uint32_t)hr_min(count, slice->count)};
    slice->first += front.count;
    slice->count -= front.count;
    if (slice->count == 0)
        slice->window = NULL;
    else if (slice->window)
        hr_retain(&slice->window->references);
    return front;
}

/* Takes over the slice's reference, even when it fails for want of memory. */
HR_MUST_CHECK bool hr_slices_add(struct hr_slices *slices, struct hr_slice slice);

/* Move rows from the front of one list to the end of another, or with no other, drop them. */
HR_MUST_CHECK bool hr_slices_move(struct hr_slices *from, uint64_t rows, struct hr_slices *to);

void hr_slices_clear(struct hr_slices *slices);
void hr_slices_destroy(struct hr_slices *slices);

#endif
