/* libcurl's multi handle on epoll, so that a turn costs nothing for connections that are quiet. */
#ifndef HR_IO_REMOTE_SOCKETS_H
#define HR_IO_REMOTE_SOCKETS_H

#include "io/remote/curl.h"

struct hr_sockets {
    const struct hr_curl *curl;
    CURLM *multi;
    int epoll;
    int wakeup;
    uint64_t timer_at_ns;
    uint32_t tickets;
    uint32_t turns;
};

/* It must stay where it is. wakeup is a borrowed eventfd that ends a wait. Close it in any case. */
HR_MUST_CHECK enum hr_status hr_sockets_open(struct hr_sockets *sockets, const struct hr_curl *curl,
                                             int wakeup, size_t connections_max,
                                             struct hr_error *error);

/*
 * Sleep until the deadline at most, and let libcurl work on whatever is ready. If answers are long,
 * the oldest are served first.
 */
void hr_sockets_turn(struct hr_sockets *sockets, uint64_t deadline_ns, bool answers_are_long);

/* It may be called twice. */
void hr_sockets_close(struct hr_sockets *sockets);

#endif
