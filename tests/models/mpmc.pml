/*
 * base/sync/mpmc.c: each call takes effect at one step, where it must agree with a plain queue, and
 * "full" and "empty" are true when they are concluded.
 *
 * Each thread makes a fixed number of calls, and the scheduler may stop any thread for ever. So a
 * run without end is a thread that waits for another, and finding none shows lock-freedom.
 */
#define CAPACITY 2
#define CALLS 2

/* A slot is one word. */
#define WORD(lap, value) ((lap) * 16 + (value))
#define LAPS_BEHIND(slot, index) ((index) / CAPACITY - (slot) / 16)
#define MOVE_ON(index, seen) index = (index == seen -> seen + 1 : index)

byte slots[CAPACITY];
byte head = CAPACITY, tail = CAPACITY;

chan plain = [CAPACITY] of { byte };

inline push(value)
{
    do
    ::  index = tail;
        slot = slots[index % CAPACITY];
        if
        :: LAPS_BEHIND(slot, index) == 0 ->
#ifndef BROKEN_WAITS_FOR_TAIL
            MOVE_ON(tail, index)
#else
            skip
#endif
        :: LAPS_BEHIND(slot, index) == 1 ->
            if
            :: d_step { head + CAPACITY <= index -> assert(len(plain) == CAPACITY) }; break
            :: head + CAPACITY > index
            fi;
            if
            :: d_step {
#ifndef BROKEN_WRITES_BLINDLY
                    slots[index % CAPACITY] == slot;
#endif
                    slots[index % CAPACITY] = WORD(index / CAPACITY, value);
                    assert(len(plain) < CAPACITY);
                    plain!value
                };
                MOVE_ON(tail, index);
                break
            :: slots[index % CAPACITY] != slot
            fi
        :: else
        fi
    od
}

inline pop()
{
    do
    ::  index = head;
        d_step {
            slot = slots[index % CAPACITY];
            assert(LAPS_BEHIND(slot, index) != 1 || len(plain) == 0)
        };
        if
        :: LAPS_BEHIND(slot, index) == 1 -> break
        :: LAPS_BEHIND(slot, index) == 0 ->
            if
            :: d_step {
                    head == index;
                    head = index + 1;
                    assert(plain?[eval(slot % 16)]);
                    plain?_
                };
                break
            :: head != index
            fi
        :: else
        fi
    od
}

/* Four values pass through two slots, so each slot can be rewritten under a stopped thread. */
active [2] proctype producer()
{
    byte call, index, slot;
    do
    :: call == CALLS -> break
    :: else -> push(1 + _pid * CALLS + call); atomic { call++; index = 0; slot = 0 }
    od
}

active [2] proctype consumer()
{
    byte call, index, slot;
    do
    :: call == CALLS -> break
    :: else -> pop(); atomic { call++; index = 0; slot = 0 }
    od
}
