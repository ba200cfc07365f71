/*
 * Waiting out a server's rate limit, as its RateLimit header says. Every request to that server
 * waits, and that time does not count against remote_timeout.
 */
#ifndef HR_IO_REMOTE_RATE_LIMIT_H
#define HR_IO_REMOTE_RATE_LIMIT_H

#include "io/remote/object.h"

/* How long until every quota that is used up starts anew; 0 if none is used up. */
uint64_t hr_rate_limit_parse(const char *header);

/* Under the remote's lock: start a wait. False if that is hopeless, which is added to error. */
bool hr_rate_limit_begin(const struct hr_object *refused, uint64_t wait_ns, struct hr_error *error);

/* Whether the server is being waited for. If so, error says that. It takes the lock. */
bool hr_rate_limit_explain(struct hr_remote *remote, const struct hr_server *server,
                           struct hr_error *error);

#endif
