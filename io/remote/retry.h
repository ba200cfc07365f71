/* Seeing an event loop's requests through faults, one try after another. */
#ifndef HR_IO_REMOTE_RETRY_H
#define HR_IO_REMOTE_RETRY_H

#include "io/remote/event_loop.h"

/* Make the first try of a request that has been given reads. */
void hr_retry_begin(struct hr_event_loop *loop, struct hr_request *request);

/* Go on with a paused request that has been given another read. */
void hr_retry_resume(struct hr_event_loop *loop, struct hr_request *request);

/* Give its reads back, with cause as their failure, and leave it free. */
void hr_retry_end(struct hr_event_loop *loop, struct hr_request *request,
                  const struct hr_error *cause);

/* Judge the tries that libcurl has finished. */
void hr_retry_judge_finished(struct hr_event_loop *loop);

/* Start the tries that are due, and end those that have stalled. */
void hr_retry_check_timers(struct hr_event_loop *loop);

#endif
