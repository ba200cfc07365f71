/* base/sync/ring.h: every item comes out once and in order. */
#define SLOTS 2
#define ITEMS 7

byte pushed, popped;
byte slots[SLOTS];

active proctype producer()
{
    byte item = 1, mine;
    do
    :: item > ITEMS -> break
    :: else ->
        mine = pushed;
        if
        :: mine - popped == SLOTS /* Full. */
        :: else ->
#ifdef BROKEN_PUBLISHES_EARLY
            pushed = mine + 1;
            slots[mine % SLOTS] = item;
#else
            slots[mine % SLOTS] = item;
            pushed = mine + 1;
#endif
            item++
        fi
    od
}

active proctype consumer()
{
    byte expected = 1, mine, item;
    do
    :: expected > ITEMS -> break
    :: else ->
        mine = popped;
        if
        :: mine == pushed /* Empty. */
        :: else ->
#ifdef BROKEN_VACATES_EARLY
            popped = mine + 1;
            item = slots[mine % SLOTS];
#else
            item = slots[mine % SLOTS];
            popped = mine + 1;
#endif
            assert(item == expected);
            expected++
        fi
    od
}
