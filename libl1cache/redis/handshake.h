/* The first request on a connection: protocol, login, database and tracking, in one round trip. */
#ifndef L1_REDIS_HANDSHAKE_H
#define L1_REDIS_HANDSHAKE_H

#include "redis/request.h"
#include "redis/settings.h"

/* `done` is called only if the server replied; `failure` is NULL if it accepted everything. */
struct request *handshake_new(const struct redis_settings *settings, bool tracking,
                              void (*done)(void *context, const struct error *failure),
                              void *context);

#endif
