/* The changing state that all parts of a topology share. */
#ifndef L1_REDIS_HUB_H
#define L1_REDIS_HUB_H

#include <stdatomic.h>

#include "base/poller.h"
#include "redis/settings.h"

enum deployment {
    DEPLOYMENT_UNKNOWN, /* until the URL's one host has answered; then it never changes again */
    DEPLOYMENT_STANDALONE,
    DEPLOYMENT_SENTINEL,
    DEPLOYMENT_CLUSTER
};

/*
 * The atomics are sequentially consistent. They are off the path of a hit, and `vouched` needs it:
 * see node_confirm.
 */
struct hub {
    const struct redis_settings *settings;
    struct poller poller;
    struct logins *logins; /* NULL without a login callback */
    _Atomic enum deployment deployment;
    /* The owners of the slots were right at this time. NEVER where nobody could say otherwise. */
    _Atomic uint64_t vouched;
    atomic_bool suspicious;         /* something hints that they have changed */
    atomic_bool lacks_transactions; /* the ACL refuses MULTI */
    _Atomic uint64_t version;       /* see topology_version */
};

static inline void hub_suspect(struct hub *hub)
{
    if (!atomic_exchange(&hub->suspicious, true))
        poller_wake(&hub->poller);
}

#endif
