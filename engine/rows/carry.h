/*
 * What one window of groups hands on to the next: the records in the groups that it left open, and
 * for each such group the mark from which it could be made again.
 */
#ifndef HR_ENGINE_ROWS_CARRY_H
#define HR_ENGINE_ROWS_CARRY_H

#include "engine/order/cursor.h"
#include "engine/rows/window.h"

struct hr_carry {
    const struct hr_layout *layout;

    /*
     * A slice of its parcel for each piece, so that the rest of the old window can go. After a
     * resume, a slice with no window stands for a piece that has been delivered.
     */
    struct hr_slices rows;
    struct hr_piece
        *pieces; /* The record of each is its part of the row, which only a map makes above 0. */
    size_t capacity;
    bool has_stand_ins;

    uint64_t *open;  /* For each group that can be open, as a mark has it. */
    uint64_t *since; /* And the mark of the window that began it. */
};

/* It starts with stand-ins for what the mark says was open. False if memory is refused. */
bool hr_carry_open(struct hr_carry *carry, const struct hr_layout *layout, const uint64_t *mark);
void hr_carry_close(struct hr_carry *carry);

/*
 * Replace it with the groups that a window has neither kept nor dropped. The window's first rows
 * were the last carry, and mark is that of its start. False if memory is refused.
 */
bool hr_carry_take(struct hr_carry *carry, const struct hr_window *window, uint32_t carried_rows,
                   const uint64_t *mark);

/* Say that all of it can be made again from that mark. */
void hr_carry_set_since(struct hr_carry *carry, const uint64_t *mark);

/* The oldest mark of an open group, or NULL if none is open. */
const uint64_t *hr_carry_oldest(const struct hr_carry *carry);

#endif
