/* One attempt to reach a server, without blocking: look its name up, then try each address. */
#ifndef L1_REDIS_DIAL_H
#define L1_REDIS_DIAL_H

#include "base/error.h"
#include "base/resolver.h"
#include "redis/url.h"

struct dial {
    const struct redis_url *url;
    struct poller *poller;
    uint64_t patience;
    struct resolver *resolver;
    const struct addrinfo *untried;
    bool started;
    int fd;
    int failure;       /* the latest negated errno */
    uint64_t deadline; /* for the address being tried */
};

enum dial_progress {
    DIAL_PENDING,
    DIAL_CONNECTED,
    DIAL_FAILED
};

/* Progress wakes the poller with no owner. */
void dial_init(struct dial *dial, const struct redis_url *url, struct poller *poller,
               uint64_t patience);

/*
 * Call after every wake-up, and at dial->deadline. Gives the connected socket or the cause of the
 * failure, and is then ready for another attempt.
 */
enum dial_progress dial_step(struct dial *dial, uint64_t now, int *fd, struct error *error);

/* Abandons the attempt, if there is one. */
void dial_reset(struct dial *dial);

#endif
