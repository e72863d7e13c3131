/* Listens, and hands each request with its whole body to routes.h. */
#ifndef CATALOGUE_SERVER_H
#define CATALOGUE_SERVER_H

#include "catalogue.h"

#include <microhttpd.h>

struct server {
    struct MHD_Daemon *daemon;
    struct catalogue *catalogue;
    atomic_size_t open_requests;
};

/* Prints where it listens, or why it cannot. */
bool server_start(struct server *server, struct catalogue *catalogue,
                  const struct settings *settings);

/* Takes no more connections, gives open requests a few seconds, and ends its threads. */
void server_stop(struct server *server);

#endif
