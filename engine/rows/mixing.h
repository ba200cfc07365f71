/*
 * Draws one split's rows from the feeds of all sources, as the schedule says. With one source it
 * is that feed. One thread at a time may use it.
 */
#ifndef HR_ENGINE_ROWS_MIXING_H
#define HR_ENGINE_ROWS_MIXING_H

#include "engine/order/schedule.h"
#include "engine/rows/stream.h"
#include "engine/source/sources.h"

struct hr_ingredient {
    struct hr_feed feed;
    uint64_t used; /* Rows that have gone into the mix. */
    struct hr_slices taken;
    size_t slice; /* Where the next of those is. */
    uint32_t row;
};

struct hr_mixer {
    const struct hr_sources *sources;
    struct hr_ingredient *ingredients;
    uint64_t *counts;
    struct hr_schedule schedule;
    uint64_t epoch_rows_left;
    uint32_t rows;  /* Of the take that is under way; or 0. */
    size_t current; /* The source that it was last asking. */
};

/* The lanes that one split has, of all sources. */
size_t hr_mixer_lane_count(const struct hr_sources *sources);

/* The mixer and the lanes are zeroed. Close it whether or not this succeeds. */
HR_MUST_CHECK enum hr_status hr_mixer_open(struct hr_mixer *mixer, const struct hr_sources *sources,
                                           const struct hr_eras *eras, struct hr_lane *lanes,
                                           uint64_t split, struct hr_cursor start,
                                           struct hr_error *error);
void hr_mixer_close(struct hr_mixer *mixer);

/* As hr_feed_take(). After waiting, rows_max must be no less than before. */
enum hr_feed_result hr_mixer_take(struct hr_mixer *mixer, uint64_t rows_max, enum hr_need need,
                                  struct hr_slice *slice);

/* After HR_FEED_FAILED. */
enum hr_status hr_mixer_failure(const struct hr_mixer *mixer, struct hr_error *error);

/*
 * hr_feed_grant() for every feed: enough that so many threads stay busy while rows_at_once are
 * taken. With no threads, nothing is read ahead.
 */
unsigned hr_mixer_grant(struct hr_mixer *mixer, uint64_t threads, uint64_t rows_at_once,
                        bool urgent);

#endif
