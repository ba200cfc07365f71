/*
 * engine/run/recovery.c: a run is found stalled only if its oldest job cannot fit by itself, and
 * otherwise every job retires. No retry is lost, so nothing is evicted while there is room.
 *
 * Every job takes SIZE units of memory, which its batch keeps until the consumer has retired it, and
 * the first takes FIRST_SIZE. Lanes and windows wait and are retried just as jobs are.
 */
#define WORKERS 2
#ifndef JOBS
#define JOBS 2 /* 3 takes many minutes, and gigabytes. */
#endif
#define LIMIT (2 * (JOBS - 1))
#define SIZE 1
#ifndef FIRST_SIZE
#define FIRST_SIZE LIMIT
#endif

#define size(job) (job == 0 -> FIRST_SIZE : SIZE)
#define is_frugal (retired < frugal_until)
#define generation (reconsidered + retired)

mtype = { READY, RUNNING, WAITING, BUILT, RETIRED };
mtype state[JOBS] = READY;

byte used, retired, frugal_until, evicted_for, idle, event;
byte reconsidered; /* With the announcements of room. */
byte retried_at = 255;
bool has_waiting, wants_eviction, is_stalled;

inline retry_all()
{
    has_waiting = false;
    for (i : 0 .. JOBS - 1) {
        d_step { if :: state[i] == WAITING -> state[i] = READY; event++ :: else fi }
    };
    i = 0
}

inline wait(job)
{
    state[job] = WAITING;
    has_waiting = true;
#ifndef BROKEN_SKIPS_SECOND_LOOK
    if :: generation != tried_at -> retry_all() :: else fi;
#endif
    tried_at = 0
}

inline evict()
{
    oldest = retired;
    for (job : 1 .. JOBS - 1) {
        if
        :: d_step { job > oldest && state[job] == BUILT -> state[job] = RUNNING };
            used = used - size(job);
            tried_at = generation;
            wait(job)
        :: else
        fi
    };
    job = 0;
#ifdef BROKEN_NOTES_EVICTION_EARLY
    evicted_for = oldest + 1;
#endif
#ifndef BROKEN_EVICTS_SILENTLY
    reconsidered++;
#endif
    event++;
    d_step { evicted_for = oldest + 1; oldest = 0 }
}

inline run_job()
{
    tried_at = generation;
    share = (job == retired -> LIMIT : (is_frugal -> 0 : LIMIT / 2));
    if
    :: d_step { used + size(job) <= share -> used = used + size(job); tried_at = 0; share = 0 };
        state[job] = BUILT
    :: else -> share = 0; wait(job)
    fi;
    job = 0
}

inline on_idle()
{
    job = retired;
    if
#ifndef BROKEN_MISSES_RETIREMENT
    :: has_waiting && retried_at != generation -> seen = 255
#define has_retried (retried_at == generation)
#else
#define has_retried true
#endif
    :: has_waiting && has_retried && job < JOBS && state[job] != BUILT && state[job] != RETIRED &&
        !wants_eviction && event == seen ->
        if
        :: evicted_for == job + 1 ->
            /* A consumer believes it only while the event has not moved. */
            d_step { if :: event == seen -> assert(size(job) > LIMIT); is_stalled = true :: else fi }
        :: else ->
            assert(idle < WORKERS || event != seen || job != retired || used + size(job) > LIMIT);
#ifndef BROKEN_IS_NEVER_FRUGAL
            frugal_until = 2 * job + 1;
#endif
            if :: event == seen -> wants_eviction = true :: else fi;
            seen = 255 /* It does not sleep. */
        fi
    :: else
    fi;
    job = 0
}

active [WORKERS] proctype worker()
{
    byte seen, job, i, tried_at, share, oldest;
    bool is_last;
    do
    :: seen = event;
        if :: d_step { wants_eviction -> wants_eviction = false }; evict() :: else fi;
        if
        :: has_waiting ->
            i = generation;
            if
            :: d_step { retried_at != i -> retried_at = i }; retry_all()
            :: else -> i = 0
            fi
        :: else
        fi;
        if
        :: d_step { state[0] == READY -> state[0] = RUNNING; job = 0 }; run_job()
        :: d_step { state[1] == READY -> state[1] = RUNNING; job = 1 }; run_job()
#if JOBS > 2
        :: d_step { state[2] == READY -> state[2] = RUNNING; job = 2 }; run_job()
#endif
        :: else ->
            d_step { idle++; is_last = (idle == WORKERS) };
            if :: is_last -> on_idle() :: else fi;
end_asleep: event != seen;
            d_step { idle--; is_last = false; seen = 0 }
        fi
    od
}

/* It releases each batch, and announces the room, before it takes the next. */
active proctype consumer()
{
    do
    :: d_step {
            retired < JOBS && state[retired] == BUILT ->
            state[retired] = RETIRED;
            used = used - size(retired);
            retired++
        };
        event++
    :: retired == JOBS || is_stalled -> break
    od
}
