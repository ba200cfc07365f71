/*
 * How long an epoch of groups is. Splits differ in their groups, so every rank replays all of them,
 * and thus ends the epoch at the same step as the others. Counts are kept with the index.
 */
#ifndef HR_ENGINE_START_COUNTS_H
#define HR_ENGINE_START_COUNTS_H

#include "engine/start/opening.h"

/* Each takes a replay of every split. */
#define HR_COUNTED_EPOCHS_MAX 4096

/* Whether ranks would end an epoch at different steps unless they counted. */
bool hr_counts_are_needed(const struct hr_layout *layout);

/* The steps of an epoch, or of the whole run if its batches span epochs. */
HR_MUST_CHECK enum hr_status hr_count_steps(struct hr_opening *opening, uint64_t epoch,
                                            uint64_t *steps, struct hr_error *error);

/* This rank's batches in an epoch. */
HR_MUST_CHECK enum hr_status hr_count_batches(struct hr_opening *opening, uint64_t epoch,
                                              uint64_t *batches, struct hr_error *error);

/* Refuse other epochs than were saved, if some split may have had its last groups already. */
HR_MUST_CHECK enum hr_status hr_count_check_end(struct hr_opening *opening, struct hr_error *error);

/* Set the start's counts, for every epoch that the run will reach. */
HR_MUST_CHECK enum hr_status hr_count_run(struct hr_opening *opening, struct hr_error *error);

#endif
