/*
 * Finding the nth value in a run of varints. A long document is cut into many packed rows, which
 * are built far apart. Its landmarks, noted once, spare each of those rows a pass over all of it.
 */
#ifndef HR_OPS_FIELDS_EXAMPLE_LANDMARKS_H
#define HR_OPS_FIELDS_EXAMPLE_LANDMARKS_H

#include "base/arena.h"
#include "ops/fields/example/varint.h"

enum {
    HR_LANDMARK_SPACING_BYTES = 1024,
    HR_LANDMARKED_BYTES_MIN = 16 * 1024 /* Counting a shorter run costs less than building a row. */
};

struct hr_landmarks {
    const struct hr_landmarks *next;
    struct hr_bytes run;
    uint64_t count;    /* Of the run's values. */
    uint64_t before[]; /* For each multiple of the spacing, the values that end before that byte. */
};

/* The landmarks of some runs. Set the arena's memory, pool and need, and zero the rest. */
struct hr_landmark_list {
    const struct hr_landmarks *first;
    struct hr_arena arena;
};

/* Landmarks only save time, so a run for which there is no memory goes without. */
void hr_landmarks_add(struct hr_landmark_list *list, const struct hr_varint_kernels *varints,
                      struct hr_bytes run);

/* Those of that run, among first and the ones after it; or NULL. */
const struct hr_landmarks *hr_landmarks_find(const struct hr_landmarks *first, struct hr_bytes run);

/* Where the value of that index starts. The run has at least so many. landmarks may be NULL. */
const uint8_t *hr_varint_seek(const struct hr_varint_kernels *varints, const uint8_t *run,
                              const struct hr_landmarks *landmarks, uint64_t index);

#endif
