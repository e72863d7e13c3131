/* A loop's timers, as a pairing heap: nothing is allocated, so setting one cannot fail. */
#ifndef L1_LOOP_TIMERS_H
#define L1_LOOP_TIMERS_H

#include <stdbool.h>
#include <stdint.h>

/* All but `fire` starts as zero. */
struct timer {
    void (*fire)(struct timer *timer);
    uint64_t at;
    struct timer *child, *next;
    struct timer *prev; /* of a first child, its parent */
};

struct timers {
    struct timer *first;
};

/* It may be set already. */
void timer_set(struct timers *timers, struct timer *timer, uint64_t at);

/* It need not be set. */
void timer_stop(struct timers *timers, struct timer *timer);

/* NEVER if there is none. */
uint64_t timers_next(const struct timers *timers);

/* Stops and fires each one that is due. */
void timers_fire(struct timers *timers, uint64_t now);

#endif
