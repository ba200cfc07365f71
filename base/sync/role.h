/*
 * Serial work that any thread may do, with no thread ever waiting for it: one that asks while
 * another is at it leaves at once, and the other goes round again.
 *
 *     for (uint32_t asked = hr_role_enter(role); asked; asked = hr_role_leave(role, asked))
 *         do_the_work();
 *
 * Edge ROLE: every request releases what it is about, and the holder's leaving acquires it.
 * The last holder's work passes to the next in the same way.
 */
#ifndef HR_BASE_SYNC_ROLE_H
#define HR_BASE_SYNC_ROLE_H

#include <stdatomic.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/counter.h"

typedef _Atomic uint32_t hr_role;

/* A role that is asked for again and again still wakes threads after so many rounds. */
#define HR_ROLE_ROUNDS_UNWOKEN 4

/* Returns the requests to serve; 0 if another thread holds the role. */
static inline uint32_t hr_role_enter(hr_role *role)
{
    return atomic_fetch_add(role, 1) == 0;
}

/* Returns the requests that came meanwhile; 0 once the role is given up. */
static inline uint32_t hr_role_leave(hr_role *role, uint32_t served)
{
    return atomic_fetch_sub(role, served) - served;
}

/*
 * The loop above, with the time in the role added to held_ns. serve() returns how many threads it
 * gave work; they are woken after leaving, since that takes longer than most serving does.
 */
static inline void hr_role_serve(hr_role *role, hr_counter *held_ns,
                                 unsigned (*serve)(void *context),
                                 void (*wake)(void *context, unsigned threads), void *context)
{
    uint32_t asked = hr_role_enter(role);
    uint64_t start_ns = asked ? hr_now_ns() : 0;
    for (unsigned threads = 0, rounds = 1; asked; rounds++) {
        threads += serve(context);
        uint64_t end_ns = hr_now_ns();
        hr_counter_add(held_ns, end_ns - start_ns);
        start_ns = end_ns;
        asked = hr_role_leave(role, asked);
        if (threads > 0 && (!asked || rounds % HR_ROLE_ROUNDS_UNWOKEN == 0)) {
            wake(context, threads);
            threads = 0;
        }
    }
}

#endif
