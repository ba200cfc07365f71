#include "io/remote/sockets.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define EVENTS_PER_TURN 64
/*
 * Served equally, long requests end together, and their successors all wait for the server
 * together. So most turns serve only the oldest of the sockets that are ready.
 */
#define FAVOURED_SOCKETS 4
#define TURNS_PER_FULL_TURN 16

/* An event's data holds its socket in the low half, and in the high half a sequence number, by
 * which the sockets that have been watched longest sort first. */
static int socket_of(const struct epoll_event *event)
{
    return (int)(event->data.u64 & UINT32_MAX);
}

static int compare_ages(const void *a, const void *b)
{
    const struct epoll_event *one = a;
    const struct epoll_event *other = b;
    return (one->data.u64 > other->data.u64) - (one->data.u64 < other->data.u64);
}

/* A socket that cannot be watched shows as a stall, and its request is tried again. */
static int watch(CURL *handle, curl_socket_t socket, int wanted, void *context, void *unused)
{
    (void)handle;
    (void)unused;
    struct hr_sockets *sockets = context;
    struct epoll_event event = {.events = (wanted & CURL_POLL_IN ? EPOLLIN : 0U) |
                                          (wanted & CURL_POLL_OUT ? EPOLLOUT : 0U),
                                .data.u64 = (uint64_t)++sockets->tickets << 32 | (uint32_t)socket};
    if (!event.events)
        (void)epoll_ctl(sockets->epoll, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(sockets->epoll, EPOLL_CTL_ADD, socket, &event) != 0)
        (void)epoll_ctl(sockets->epoll, EPOLL_CTL_MOD, socket, &event);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct hr_sockets *sockets = context;
    sockets->timer_at_ns = hr_deadline_ns(
        milliseconds < 0 ? HR_WAIT_FOREVER : (uint64_t)milliseconds * HR_MILLISECOND_NS);
    return 0;
}

enum hr_status hr_sockets_open(struct hr_sockets *sockets, const struct hr_curl *curl, int wakeup,
                               size_t connections_max, struct hr_error *error)
{
    *sockets = (struct hr_sockets){.curl = curl,
                                   .epoll = epoll_create1(EPOLL_CLOEXEC),
                                   .wakeup = wakeup,
                                   .timer_at_ns = HR_WAIT_FOREVER};
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = (uint32_t)wakeup};
    if (sockets->epoll < 0 || epoll_ctl(sockets->epoll, EPOLL_CTL_ADD, wakeup, &event) != 0)
        return hr_fail(error, HR_IO, "cannot set up epoll: %m");
    CURLM *multi = sockets->multi = curl->multi_init();
    if (!multi)
        return hr_fail_no_memory(error);
    curl->multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl->multi_setopt(multi, CURLMOPT_SOCKETDATA, sockets);
    curl->multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl->multi_setopt(multi, CURLMOPT_TIMERDATA, sockets);
    /* By default idle connections are closed whenever few requests are running. */
    curl->multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)connections_max);
    return HR_OK;
}

void hr_sockets_turn(struct hr_sockets *sockets, uint64_t deadline_ns, bool answers_are_long)
{
    deadline_ns = hr_min(deadline_ns, sockets->timer_at_ns);
    uint64_t wait_ms =
        hr_divide_up(deadline_ns - hr_min(deadline_ns, hr_now_ns()), HR_MILLISECOND_NS);
    struct epoll_event events[EVENTS_PER_TURN];
    int count =
        epoll_wait(sockets->epoll, events, EVENTS_PER_TURN, (int)hr_min(wait_ms, INT32_MAX));
    if (answers_are_long && count > FAVOURED_SOCKETS && ++sockets->turns % TURNS_PER_FULL_TURN) {
        qsort(events, (size_t)count, sizeof *events, compare_ages);
        count = FAVOURED_SOCKETS;
    }
    int running;
    for (int i = 0; i < count; i++) {
        eventfd_t rings;
        uint32_t ready = events[i].events;
        if (socket_of(&events[i]) == sockets->wakeup)
            (void)eventfd_read(sockets->wakeup, &rings);
        else
            sockets->curl->multi_socket_action(sockets->multi, socket_of(&events[i]),
                                               (ready & ~EPOLLOUT ? CURL_CSELECT_IN : 0) |
                                                   (ready & EPOLLOUT ? CURL_CSELECT_OUT : 0),
                                               &running);
    }
    uint64_t now_ns = hr_now_ns();
    if (now_ns < sockets->timer_at_ns)
        return;
    /* libcurl does not repeat a time that it has given, though by its clock it may not have come.
     */
    long milliseconds = -1;
    sockets->curl->multi_socket_action(sockets->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    sockets->curl->multi_timeout(sockets->multi, &milliseconds);
    set_timer(sockets->multi, milliseconds, sockets);
}

void hr_sockets_close(struct hr_sockets *sockets)
{
    if (sockets->multi)
        sockets->curl->multi_cleanup(sockets->multi);
    if (sockets->epoll >= 0)
        close(sockets->epoll);
    sockets->multi = NULL;
    sockets->epoll = -1;
}
