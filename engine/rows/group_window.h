/* A window of groups: what its stream notes when it cuts one, and the task of arranging it. */
#ifndef HR_ENGINE_ROWS_GROUP_WINDOW_H
#define HR_ENGINE_ROWS_GROUP_WINDOW_H

#include "engine/rows/carry.h"
#include "engine/rows/stream.h"

/* It lies after the window's rows. */
struct hr_group_notes {
    const struct hr_layout *layout;
    uint64_t key;
    uint32_t capacity;     /* The pack_length that the run had at this window's first group. */
    uint64_t kept_max;     /* The groups after so many had another pack_length, and stay open. */
    uint32_t carried_rows; /* The first ones. */
    uint32_t places;       /* The input's rows, which follow those. */
    bool leaves_open;
    bool shuffles_split;
    bool is_shuffled;
    bool has_stand_ins;
    bool is_chained;      /* The next window cannot be cut before this one is arranged. */
    struct hr_cursor end; /* Of the input, after its rows. */

    /* Set by the arranging. */
    uint32_t records;  /* The rows that there are, after any filter and map. */
    uint32_t filtered; /* Of the places. */
    bool is_cut_short; /* By kept_max. */

    /* The mark of its start, and the one to resume it from. Their groups count from the first. */
    uint64_t *start;
    uint64_t *oldest;
};

static inline struct hr_group_notes *hr_group_notes(const struct hr_window *window)
{
    return (struct hr_group_notes *)(window->rows + window->row_count);
}

/*
 * Make a window of the carry's rows and then the gathered ones, and empty both lists. Of its notes,
 * only what the carry tells is set. Statuses are those of hr_memory_take().
 */
HR_MUST_CHECK enum hr_status hr_group_window_create(struct hr_memory *memory,
                                                    struct hr_carry *carry,
                                                    struct hr_slices *gathered, enum hr_need need,
                                                    struct hr_window **window);

/* The arrange() of a stream of groups. */
bool hr_group_window_arrange(struct hr_window *window, enum hr_need need);

#endif
