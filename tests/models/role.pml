/* base/sync/role.h: one thread works at a time, none waits, and no request is left unserved. */
#define THREADS 3
#define REQUESTS 2

byte role;
byte unserved, working, finished;

active [THREADS] proctype thread()
{
    byte request, asked;
    do
    :: request == REQUESTS -> break
    :: else ->
        request++;
        unserved++;
        d_step { asked = (role == 0); role++ };
        do
        :: asked == 0 -> break
        :: else ->
            d_step { working++; assert(working == 1) };
            unserved = 0;
            working--;
#ifdef BROKEN_IGNORES_LATE_REQUESTS
            d_step { role = 0; asked = 0 }
#else
            d_step { role = role - asked; asked = role }
#endif
        od
    od;
    atomic { finished++; assert(finished < THREADS || (unserved == 0 && role == 0)) }
}
