/*
 * What happens when memory_limit is reached. The aim is that a run succeeds or fails by what its
 * next batch needs, and not by how far the threads happened to have run ahead.
 *
 * 1. Work for the oldest job may use the whole limit, and work ahead of need only half.
 *
 * 2. A task that is refused memory undoes its step and *waits*. It is retried once the *generation*
 *    has changed, which happens when memory is freed for good, when a job retires, and when a lane
 * or a window becomes urgent. Cleaning up after a refusal changes nothing, so no task spins.
 *
 * 3. When the last worker falls idle and the oldest job is still not done, it has lanes *evict* the
 *    parcels that this job does not need, and later jobs their batches. They are made again later.
 *    For a while the run is then *frugal*, and does nothing ahead of need.
 *
 * 4. One job may need many lanes, and the limit not hold a decoder for each. So lanes that restart
 *    cheaply take turns: they are evicted each time that the workers fall idle, even halfway
 *    through a needed parcel. One needed lane is spared and *favored*, and no other opens a reader
 *    until that one has pushed a parcel.
 *
 * 5. A lane inside a long shard would have to read it again from the start. Unless it has read
 *    ahead, it keeps its reader until an eviction brings no progress. Then it is evicted as a *last
 *    resort*, once for each job.
 *
 * 6. If that brings no progress either, the run is *stalled*. The consumers are told, and it goes
 *    on if they release batches.
 *
 * Assigned rows and cut windows cannot be evicted. So jobs are assigned ahead only while the
 * largest batch so far would still fit, and other such work is done only while memory is
 * *plentiful*.
 *
 * Edge RETRY, all seq_cst: a task reads the generation, tries, joins the waiting and reads the
 * generation again. Whoever changes it then has a worker look at the waiting. So one of the two
 * retries the task. tests/models/recovery.pml checks the protocol, but for steps 4 and 5.
 */
#ifndef HR_ENGINE_RUN_RECOVERY_H
#define HR_ENGINE_RUN_RECOVERY_H

#include "engine/run/pipeline.h"

enum hr_task_kind { HR_TASK_LANE, HR_TASK_WINDOW, HR_TASK_JOB, HR_TASK_ASSIGNER };

/* Once the assigner is open and the jobs are counted. False if memory is refused. */
HR_MUST_CHECK bool hr_recovery_open(struct hr_pipeline *pipeline);
void hr_recovery_close(struct hr_pipeline *pipeline);

uint64_t hr_recovery_generation(const struct hr_pipeline *pipeline);

/* Raise the generation, since something has become urgent. The caller is a worker. */
void hr_recovery_reconsider(struct hr_pipeline *pipeline);

/* A task was refused memory in a try that began at that generation. id is the one that it is queued
 * by. */
void hr_recovery_wait(struct hr_pipeline *pipeline, enum hr_task_kind kind, uint32_t id,
                      uint64_t generation);

/* After each push, which began at that generation. A refused one waits as a task does. */
void hr_recovery_note_push(struct hr_pipeline *pipeline, bool was_refused, uint64_t generation);

/* Queue the waiting tasks again, if the generation has changed. */
void hr_recovery_retry(struct hr_pipeline *pipeline);

/* How much may be done ahead of need. Each level allows what those before it do. */
enum hr_headroom {
    HR_HEADROOM_FRUGAL,
    HR_HEADROOM_READ, /* Lanes may read, and assigned jobs be built. */
    HR_HEADROOM_ASSIGN,
    HR_HEADROOM_PLENTY
};

enum hr_headroom hr_recovery_headroom(const struct hr_pipeline *pipeline);

/* Learn how much room a batch needs. */
void hr_recovery_note_batch(struct hr_pipeline *pipeline, const struct hr_batch *batch);

/* For step 4: a lane has pushed a parcel, or a lane or a window has become urgent. */
void hr_recovery_note_progress(struct hr_pipeline *pipeline);

/* For a lane's owner: whether it must wait for the favored lane, as if it were refused memory. */
bool hr_recovery_holds_back(const struct hr_pipeline *pipeline, const struct hr_lane *lane);

/* For a lane's owner, with what came of advancing it. */
void hr_recovery_note_lane(struct hr_pipeline *pipeline, const struct hr_lane *lane,
                           enum hr_lane_result result);

/*
 * Steps 3 to 6, for the last worker to fall idle, with the event count at which it found no work.
 * True if it should look for work again, and not sleep.
 */
bool hr_recovery_on_idle(struct hr_pipeline *pipeline, uint32_t seen);

/* For the dispatch: whether that was asked. It then takes back its grants, and evicts. */
bool hr_recovery_take_eviction(struct hr_pipeline *pipeline);
void hr_recovery_evict(struct hr_pipeline *pipeline);

/* Whether the run is stalled now, and since when. */
bool hr_recovery_is_stalled(const struct hr_pipeline *pipeline, uint64_t *since_ns);

#endif
