/*
 * base/sync/event.c: no notification is lost. Each notifier adds one piece of work and wakes one
 * sleeper, and each waiter needs one piece, so a waiter that is left asleep has missed its own.
 */
#define PAIRS 2

byte count, sleepers;
byte work;
bool asleep[PAIRS];

/* The kernel compares and sleeps in one step, and may return for no reason. */
inline futex_wait(seen)
{
    if
    :: asleep[_pid] = (count == seen); !asleep[_pid]
    :: skip
    fi
}

inline futex_wake_one()
{
    atomic {
        if
        :: asleep[0] -> asleep[0] = false
        :: asleep[1] -> asleep[1] = false
        :: else
        fi
    }
}

active [PAIRS] proctype waiter()
{
    byte seen;
    do
    ::  seen = count;
        if
        :: d_step { work > 0 -> work-- }; break
        :: work == 0
        fi;
#ifdef BROKEN_READS_LATE
        seen = count;
#endif
        sleepers++;
        if
        :: count == seen -> futex_wait(seen)
        :: else
        fi;
        sleepers--
    od
}

active [PAIRS] proctype notifier()
{
    byte found;
    work++;
#ifdef BROKEN_LOOKS_FOR_SLEEPERS_EARLY
    found = sleepers;
    count++;
#else
    count++;
    found = sleepers;
#endif
    if
    :: found > 0 -> futex_wake_one()
    :: else
    fi
}
