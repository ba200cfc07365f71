/* The transfer thread: it turns reads into requests, and sees them through faults. */
#ifndef HR_IO_REMOTE_TRANSFERS_H
#define HR_IO_REMOTE_TRANSFERS_H

#include "io/remote/object.h"

HR_MUST_CHECK enum hr_status hr_transfers_create(struct hr_remote *remote,
                                                 struct hr_transfers **transfers,
                                                 struct hr_error *error);

/* The thread's life, until the remote closes. */
void *hr_transfers_run(void *argument);

/* Accepts NULL. */
void hr_transfers_destroy(struct hr_transfers *transfers);

#endif
