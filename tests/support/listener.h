/* Accepts connections on a free loopback port, and serves each on a thread of its own. */
#ifndef SUPPORT_LISTENER_H
#define SUPPORT_LISTENER_H

#include <stddef.h>

typedef struct listener listener;

/* Must return once `fd` reports its end. The listener closes it. */
typedef void (*serve_fn)(void *context, int fd);

listener *listener_start(serve_fn serve, void *context);

/* redis://127.0.0.1:PORT */
const char *listener_url(const listener *self);
int listener_port(const listener *self);
size_t listener_count_accepted(const listener *self);

/* Ends every connection and waits for its thread. */
void listener_stop(listener *self);

#endif
