#include "loop/timers.h"

#include "base/clock.h"

/* Both are roots, or NULL. */
static struct timer *meld(struct timer *one, struct timer *other)
{
    if (one == NULL || other == NULL)
        return one != NULL ? one : other;
    struct timer *parent = other->at < one->at ? other : one;
    struct timer *child = parent == one ? other : one;
    child->prev = parent;
    child->next = parent->child;
    if (child->next != NULL)
        child->next->prev = child;
    parent->child = child;
    return parent;
}

/* Makes a root of the first in a list. */
static struct timer *pop(struct timer **list)
{
    struct timer *timer = *list;
    if (timer != NULL) {
        *list = timer->next;
        timer->prev = timer->next = NULL;
    }
    return timer;
}

/* In pairs and then from the back, which keeps the cost of a removal logarithmic on average. */
static struct timer *meld_all(struct timer *siblings)
{
    struct timer *pairs = NULL;
    while (siblings != NULL) {
        struct timer *one = pop(&siblings);
        struct timer *pair = meld(one, pop(&siblings));
        pair->next = pairs;
        pairs = pair;
    }
    struct timer *root = NULL;
    while (pairs != NULL)
        root = meld(pop(&pairs), root);
    return root;
}

void timer_stop(struct timers *timers, struct timer *timer)
{
    if (timer == timers->first) {
        timers->first = NULL;
    } else if (timer->prev != NULL) {
        *(timer->prev->child == timer ? &timer->prev->child : &timer->prev->next) = timer->next;
        if (timer->next != NULL)
            timer->next->prev = timer->prev;
    }
    timers->first = meld(timers->first, meld_all(timer->child));
    timer->child = timer->prev = timer->next = NULL;
}

void timer_set(struct timers *timers, struct timer *timer, uint64_t at)
{
    timer_stop(timers, timer);
    timer->at = at;
    timers->first = meld(timers->first, timer);
}

uint64_t timers_next(const struct timers *timers)
{
    return timers->first != NULL ? timers->first->at : NEVER;
}

void timers_fire(struct timers *timers, uint64_t now)
{
    while (timers_next(timers) <= now) {
        struct timer *timer = timers->first;
        timer_stop(timers, timer);
        timer->fire(timer);
    }
}
