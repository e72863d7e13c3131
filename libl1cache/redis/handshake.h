/* The first request on a connection: protocol, login, database and tracking, in one round trip. */
#ifndef L1_REDIS_HANDSHAKE_H
#define L1_REDIS_HANDSHAKE_H

#include "redis/hub.h"
#include "redis/request.h"

/* What a connection is for. */
enum purpose {
    FOR_COMMANDS,
    FOR_TRACKING,
    FOR_READS,    /* which are tracked, with their invalidations redirected */
    FOR_SCOUTING, /* any node of a cluster, to ask about the others */
    FOR_SENTINEL
};

#define HANDSHAKE_TARGET_GONE "the server no longer has the tracking connection"

/* What a server says of itself and of the connection. */
struct introduction {
    uint64_t client_id;
    bool has_field_ttls;
};

struct greeting {
    enum purpose purpose;
    const struct credentials *login;
    uint64_t redirect_id; /* for FOR_READS */
    /* Called only if the server replied. `failure` is NULL if it accepted everything. */
    void (*done)(void *context, const struct introduction *server, const struct error *failure);
    void *context;
};

/* The first reply settles hub->deployment, if that was unknown. A cluster then fails it. */
struct request *handshake_new(struct hub *hub, const struct greeting *greeting);

/* Logs in again on a connection that is open. A refusal is logged, and changes nothing. */
struct request *handshake_renewal_new(struct hub *hub, const struct credentials *login);

#endif
