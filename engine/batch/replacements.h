/* Under on_error=replace: which of an assignment's spares stand in for its bad rows. */
#ifndef HR_ENGINE_BATCH_REPLACEMENTS_H
#define HR_ENGINE_BATCH_REPLACEMENTS_H

#include "engine/rows/assigner.h"

struct hr_replacement {
    hr_row own;     /* NULL for a filler, which needs none. */
    hr_row spare;   /* NULL until one stands in. */
    uint32_t tried; /* Where the search for the next goes on. */
};

/* Zeroed, no row is replaced. */
struct hr_replacements {
    const struct hr_slices *spares;
    struct hr_replacement *rows;
    size_t count;
    bool is_any_used;
    struct hr_buffer *home;
};

/* It borrows the assignment. Statuses are those of hr_memory_take(). Release home afterwards. */
HR_MUST_CHECK enum hr_status hr_replacements_open(struct hr_replacements *replacements,
                                                  const struct hr_assignment *assignment,
                                                  struct hr_memory *memory, enum hr_need need);

/* Set a row's record to its next spare that is not known to be bad. False if it has none left. */
bool hr_replacements_take(struct hr_replacements *replacements, size_t row,
                          struct hr_record *record);

/* The spare that stands in a row, or NULL. */
static inline hr_row hr_replacements_spare(const struct hr_replacements *replacements, size_t row)
{
    return replacements->rows ? replacements->rows[row].spare : NULL;
}

#endif
