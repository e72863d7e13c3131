/*
 * A cached reply that depends on two keys, and their anchors: store/result.h and result.c.
 *
 * No hit is older than its deadline vouches for, although an invalidation removes only an anchor
 * and a reader meets the result, the deadline and each anchor at different times. readers.pml shows
 * that each can be read safely.
 */
#define CHANGES 2
#define ANCHORS 4

byte anchor[2], anchors_made;

/* Time counts in changes to either key, and `changed_at` is the latest that L1 has heard of. */
byte changed_at, deadline;

/* A stamp of 0 is no result. */
byte stamp, read_at;

/* For this reply or any other of the key's. */
inline make_anchor(key) {
    atomic {
        anchor[key] == 0 && anchors_made < ANCHORS ->
        anchors_made++;
#ifdef WITHOUT_GROWING_NUMBERS
        select(number : 1 .. ANCHORS); anchor[key] = number; number = 0
#else
        anchor[key] = anchors_made
#endif
    }
}

/* Each option holds the cache's lock. */
active proctype writer() {
    byte asked_stamp, asked_at, number;
end:
    do
    :: make_anchor(0)
    :: make_anchor(1)
    :: d_step {
           anchor[0] != 0 && anchor[1] != 0 ->
           asked_stamp = anchor[0] + anchor[1]; asked_at = changed_at
       }
    :: d_step {
           asked_stamp != 0 ->
#ifdef WITHOUT_STAMP_BEFORE_ASKING
           asked_stamp = anchor[0] + anchor[1];
#endif
           stamp = asked_stamp; read_at = asked_at; asked_stamp = 0; asked_at = 0
       }
    :: changed_at < CHANGES -> if :: anchor[0] = 0 :: anchor[1] = 0 fi; changed_at++
    :: anchor[0] = 0 /* evictions */
    :: anchor[1] = 0
    :: deadline = changed_at
    od
}

inline add_anchor(key) {
    atomic {
#ifndef WITHOUT_REFUSAL_OF_A_MISSING_ANCHOR
        if :: anchor[key] == 0 -> goto miss :: else fi;
#endif
        sum = sum + anchor[key]
    }
}

inline check_deadline() {
    atomic { select(now : 0 .. CHANGES); if :: deadline < now -> goto miss :: else fi }
}

active proctype reader() {
    byte my_stamp, my_read_at, now, sum;
end:
    do
    :: d_step { stamp != 0 -> my_stamp = stamp; my_read_at = read_at }
#ifndef WITHOUT_ANCHORS_AFTER_DEADLINE
       check_deadline();
#endif
       add_anchor(0);
       add_anchor(1);
#ifdef WITHOUT_ANCHORS_AFTER_DEADLINE
       check_deadline();
#endif
       assert(sum != my_stamp || my_read_at >= now);
miss:  atomic { my_stamp = 0; my_read_at = 0; now = 0; sum = 0 }
    od
}
