/*
 * One attempt to reach a server, without blocking: look its name up, try each address, start TLS,
 * and have the credentials fetched.
 */
#ifndef L1_REDIS_DIAL_H
#define L1_REDIS_DIAL_H

#include "base/resolver.h"
#include "base/socket.h"
#include "redis/hub.h"
#include "redis/stream.h"

struct dial_plan {
    struct hub *hub;
    const struct address *address;
    uint64_t patience;
    bool secure, fetches_login;
};

enum dial_stage {
    DIAL_LOOKING_UP,
    DIAL_CONNECTING,
    DIAL_SECURING,
    DIAL_FETCHING_LOGIN,
    DIAL_CONNECTED,
    DIAL_FAILED
};

struct dial {
    struct dial_plan plan;
    enum dial_stage stage;
    struct resolver *resolver;
    const struct addrinfo *untried;
    struct peer pinned; /* for the next attempt alone, in place of a lookup */
    struct stream stream;
    int failure;       /* the latest negated errno */
    uint64_t deadline; /* for the address being tried */
    uint64_t login_ticket;
};

/* Progress wakes the poller with no owner. */
void dial_init(struct dial *dial, struct dial_plan plan);

/*
 * Call after every wake-up, and at dial->deadline. With DIAL_CONNECTED it gives the stream, and
 * with DIAL_FAILED the cause, and is then ready for another attempt.
 */
enum dial_stage dial_step(struct dial *dial, uint64_t now, struct stream *stream,
                          struct error *error);

/* Abandons the attempt, if there is one. */
void dial_reset(struct dial *dial);

#endif
