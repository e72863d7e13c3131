/* Carries invalidations to the user's callback, on a thread where it can hold nothing up. */
#ifndef L1_CACHE_LISTENER_H
#define L1_CACHE_LISTENER_H

#include "base/thread.h"

struct listener;

/* Without a callback *listener is NULL, which the other calls accept. */
l1_status listener_open(const struct thread_hook *hook, l1_listen_fn callback, void *context,
                        struct listener **listener);

/* Waits for a callback that is running, and drops what is queued and whatever comes later. */
void listener_stop(struct listener *listener);
void listener_free(struct listener *listener);

/* NULL means every key. Never waits: it is false if the queue was full and became a flush. */
bool listener_tell(struct listener *listener, const l1_bytes *key);

#endif
