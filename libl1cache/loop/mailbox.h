/*
 * How other threads reach a loop. Letters that come together share one wake-up. The mailbox
 * outlives its loop until every letter that was expected has been posted.
 */
#ifndef L1_LOOP_MAILBOX_H
#define L1_LOOP_MAILBOX_H

#include "base/alarm.h"

struct mailbox;

struct letter {
    struct letter *next;
    struct mailbox *mailbox;
    /* Runs on the loop's thread, or, once the mailbox is closed, on the thread that posts it. */
    void (*open)(struct letter *letter);
};

/* For any thread, once for each mailbox_expect. */
void letter_post(struct letter *letter);

/* ---- For the loop's thread ---- */

/* NULL with the error set. */
struct mailbox *mailbox_open(void);

/* Opens the letters that have come, and closes the alarm. */
void mailbox_close(struct mailbox *mailbox);

struct alarm *mailbox_alarm(struct mailbox *mailbox);

/* Addresses a letter that some thread will post. */
void mailbox_expect(struct mailbox *mailbox, struct letter *letter);

/* Makes the descriptor readable, unless a mailbox_rest is still to come. */
void mailbox_ring(struct mailbox *mailbox);

/* Opens the letters that have come, in order. Until mailbox_rest, later ones wake nobody. */
void mailbox_collect(struct mailbox *mailbox);

/* Leaves the descriptor readable if there are letters, or if the loop has other work left. */
void mailbox_rest(struct mailbox *mailbox, bool has_work);

#endif
