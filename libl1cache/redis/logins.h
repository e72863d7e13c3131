/* Gets credentials from the program's callback, on a thread where it can hold nothing up. */
#ifndef L1_REDIS_LOGINS_H
#define L1_REDIS_LOGINS_H

#include "redis/hub.h"

/* Sets hub->logins, if the settings have a callback. Each answer wakes the poller. */
l1_status logins_open(struct hub *hub);

/* Waits for a callback that is running. NULL is ignored. */
void logins_close(struct logins *logins);

/* ---- For the I/O thread ---- */

/* Asks for credentials that are newer than this call, and returns a ticket, which is never 0. */
uint64_t logins_ask(struct logins *logins);

/* L1_NOT_CACHED until the callback has answered the ticket, then L1_OK or a failure with *error. */
l1_status logins_answer(struct logins *logins, uint64_t ticket, struct error *error);

/*
 * The latest that the callback gave, until the next call. *renewals grows whenever connections that
 * are open should log in again.
 */
const struct credentials *logins_latest(struct logins *logins, uint64_t *renewals);

#endif
