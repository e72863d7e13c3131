/*
 * Which core runs what. A round trip costs several times more across cores than on one, so both
 * sides of a comparison must be placed alike. Cores are numbered from 0 among those that the
 * process was allowed at its start. A new thread, the library's included, inherits its creator's.
 */
#ifndef BENCH_PLACEMENT_H
#define BENCH_PLACEMENT_H

#include <stdbool.h>
#include <stddef.h>

enum {
    CACHE_LINE_PAIR = 128 /* processors fetch lines two at a time */
};

enum placement {
    UNPINNED,
    SAME_CORE, /* the calling thread and the server on core 0 */
    OTHER_CORE /* the calling thread on core 0 and the server on core 1 */
};

size_t core_count(void);

/* Pinning needs a private server, and OTHER_CORE a second core. */
bool placement_is_possible(enum placement placement);
void place(enum placement placement);

/*
 * Leaves core 0 to a thread that will spin there: the calling thread and a private server move to
 * core 1, if there is one.
 */
void place_all_but_observer(void);

/* Pins the calling thread alone. */
void pin_to_core(size_t core);

#endif
