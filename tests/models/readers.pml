/*
 * Readers against the writer and reclaimer: store/readers.h, lookup.h, lookup.c and limbo.c.
 *
 * No block is freed while a reader uses it, and no hit is older than its deadline vouches for. A
 * reader's stores wait in a buffer, so its loads can overtake them. Other reorderings are not
 * modelled: the code rules them out with acquire and release.
 */
#define READERS 2
#define BLOCKS 2
#define CHANGES 2

mtype = { FREE, LIVE, RETIRED, HELD };

/* Block 0 is no block. */
mtype place[BLOCKS + 1] = FREE;
byte version[BLOCKS + 1], holds[BLOCKS + 1];
byte indexed;
byte slot[READERS];
chan buffer[READERS] = [2] of { byte };

/* Time counts in changes to the key. The deadline is how many a heartbeat has vouched for. */
byte applied, deadline;

byte users[BLOCKS + 1]; /* only for the assertions */

inline drain(reader) {
    do
    :: buffer[reader] ? slot[reader]
    :: empty(buffer[reader]) -> break
    od
}

active [READERS] proctype reader() {
    byte me = _pid, ref, now;
end:
    do
    :: d_step { indexed != 0 -> ref = indexed }
       buffer[me] ! ref;
#ifdef WITH_READERS_THAT_FENCE
       atomic { drain(me) };
#endif
       if
#ifdef WITHOUT_CHECK_AFTER_PUBLISHING
       :: d_step { assert(place[ref] != FREE); users[ref]++ }
#else
       :: d_step { indexed != ref -> ref = 0 }
          goto release
       :: d_step { indexed == ref -> users[ref]++ }
#endif
       fi;
       atomic { select(now : 0 .. CHANGES); if :: deadline < now -> goto leave :: else fi };
#ifndef WITHOUT_CHECK_AFTER_DEADLINE
       if :: indexed != ref -> goto leave :: else fi;
#endif
       d_step { assert(version[ref] >= now); now = 0 }
       if
       :: skip
       :: /* The slot is the spare, so the entry counts the hold. */
#ifdef WITHOUT_HOLD_BEFORE_CLEARING
          buffer[me] ! 0;
          holds[ref]++;
#else
          holds[ref]++;
          buffer[me] ! 0;
#endif
          d_step { users[ref]--; holds[ref]--; ref = 0 }
       fi;
leave:
       atomic { if :: ref != 0 -> users[ref]-- :: else fi; ref = 0; now = 0 }
release:
       buffer[me] ! 0
    od
}

active proctype memory() {
end:
    do
    :: buffer[0] ? slot[0]
    :: buffer[1] ? slot[1]
    od
}

inline retire() {
    d_step { if :: indexed != 0 -> place[indexed] = RETIRED :: else fi; indexed = 0 }
}

/* A new entry, or a copy that takes the place of one that is in the way. */
inline put(block) {
    d_step { place[block] == FREE -> place[block] = LIVE; version[block] = applied }
    d_step { if :: indexed != 0 -> place[indexed] = RETIRED :: else fi; indexed = block }
}

inline look_at_holds(block) {
    in_use[block] = in_use[block] || holds[block] != 0
}

inline examine(block) {
    d_step {
        if
        :: place[block] == FREE || place[block] == LIVE
        :: else ->
#ifndef WITHOUT_SLOTS_BEFORE_HOLDS
           look_at_holds(block);
#endif
           if
           :: in_use[block] -> place[block] = HELD
           :: else -> assert(users[block] == 0); place[block] = FREE; version[block] = 0
           fi
        fi;
        in_use[block] = false
    }
}

inline reclaim() {
#if !defined(WITHOUT_FENCE) && !defined(WITH_READERS_THAT_FENCE)
    /* Entries that were only held have been fenced before. */
    if
    :: place[1] == RETIRED || place[2] == RETIRED -> atomic { drain(0) }; atomic { drain(1) }
    :: else
    fi;
#endif
#ifdef WITHOUT_SLOTS_BEFORE_HOLDS
    d_step { look_at_holds(1); look_at_holds(2) }
#endif
    d_step { in_use[slot[0]] = true; in_use[0] = false }
    d_step { in_use[slot[1]] = true; in_use[0] = false }
    examine(1);
    examine(2)
}

active proctype writer() {
    bool in_use[BLOCKS + 1];
    do
    :: put(1)
    :: put(2)
    :: retire()
    :: applied < CHANGES ->
#ifdef WITHOUT_REMOVAL_BEFORE_RENEWAL
       deadline = applied + 1;
#endif
       retire();
       applied++
    :: deadline = applied
    :: reclaim()
    od
}
