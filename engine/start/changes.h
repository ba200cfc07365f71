/* Making the changes by which a resumed run differs from its position, from that position on. */
#ifndef HR_ENGINE_START_CHANGES_H
#define HR_ENGINE_START_CHANGES_H

#include "engine/start/opening.h"

/* Refuse what this kind of run cannot change, and note the batch's and the rows' old sizes. Nothing
 * is planned yet. */
HR_MUST_CHECK enum hr_status hr_changes_begin(struct hr_opening *opening, struct hr_error *error);

/* Once the sources are planned and the eras read: settle when added shards begin, and the rest. */
HR_MUST_CHECK enum hr_status hr_changes_finish(struct hr_opening *opening, struct hr_error *error);

/* After a jump: forget the changes that lie ahead of the start. */
void hr_changes_cut_back(struct hr_opening *opening);

#endif
