/* Asks a Sentinel, or a node of a cluster, for its view. */
#ifndef L1_REDIS_QUESTION_H
#define L1_REDIS_QUESTION_H

#include "redis/connection.h"
#include "redis/view.h"

struct question;

/* Both are for the I/O thread, which the answer wakes. NULL if memory ran out. */
struct question *question_ask(struct connection *connection);

/*
 * L1_NOT_CACHED until the answer is in. Otherwise it fills in the zeroed view, or fails with
 * *error.
 */
l1_status question_answer(struct question *question, struct view *view, struct error *error);

/* NULL is ignored. */
void question_release(struct question *question);

#endif
