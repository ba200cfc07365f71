/* The parcels that are shuffled together, and their records' order. It never changes. */
#ifndef HR_ENGINE_WINDOW_H
#define HR_ENGINE_WINDOW_H

#include "engine/parcel.h"

struct hr_window {
    struct hr_buffer *home;
    hr_references references;
    uint32_t rows;
    uint32_t parcel_count;
    uint32_t *order; /* For each row, a parcel's number above HR_PARCEL_BITS of index in it. */
    struct hr_parcel *parcels[];
};

struct hr_row {
    const struct hr_parcel *parcel;
    uint32_t index;
};

/*
 * Make a window, unshuffled, of so many records of a list of parcels, after lead records of the
 * first. It retains the parcels that it uses. Statuses are those of hr_memory_take().
 */
HR_MUST_CHECK enum hr_status hr_window_create(struct hr_parcel *parcels, uint32_t lead,
                                              uint32_t rows, enum hr_need need,
                                              struct hr_window **window);

/* Accepts NULL. */
void hr_window_release(struct hr_window *window);

static inline struct hr_row hr_window_row(const struct hr_window *window, uint32_t row)
{
    uint32_t entry = window->order[row];
    return (struct hr_row){window->parcels[entry >> HR_PARCEL_BITS], entry % HR_PARCEL_RECORDS_MAX};
}

#endif
