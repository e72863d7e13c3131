/*
 * The part of a source's read that comes after L1 and Redis have failed to answer: the blocking
 * rounds, on a thread. A loop has one flight for a key, and the key's other readers wait for that.
 * They take its result only if they began before it did, and otherwise start again, together.
 */
#ifndef L1_LOOP_FLIGHT_H
#define L1_LOOP_FLIGHT_H

#include "loop/station.h"
#include "loop/task.h"
#include "source/want.h"

/* One key's read of a source. Its inputs are the key and the default value. */
struct reading {
    struct task task;
    struct station *station;
    l1_read_options how;
    struct call call;
    struct want want;
    l1_load *no_ticket;
    bool stops_at_redis; /* it ends with L1_NOT_CACHED instead of taking a flight */
    uint64_t asked_at;   /* Redis, last; 0 until it has started */
    struct flight *flight;
    struct reading *prev, *next;
};

/* For one whose want is done. */
void reading_end(struct reading *reading);

/* Ends the reading, now or later, or schedules it again. */
void flight_board(struct reading *reading);

/* Whether the key is being loaded already, or the reader is too impatient for a full station. */
bool flight_would_wait(const struct reading *reading);

/* For a read that may come from a loader, and may need the permit that its load holds. */
void flight_lend_permit(struct station *station);

/* Harmless if it is on none. */
void flight_leave(struct reading *reading);

/* Starts a flight without readers, unless the key has one or the source's loads are all taken. */
void flight_refresh(struct station *station, const struct want *want);

/* Calls the program for the first of loop->to_load. */
void flights_call_loader(l1_loop *loop);

/* For a close, once the tasks have ended: leaves each load that is out to its l1_load_finish. */
void flights_abandon_all(l1_loop *loop);

#endif
