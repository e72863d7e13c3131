/* What every connection of one cache has in common. It does not change while they are open. */
#ifndef L1_REDIS_SETTINGS_H
#define L1_REDIS_SETTINGS_H

#include "base/log.h"
#include "redis/prefixes.h"
#include "redis/tls.h"

enum tracking_mode {
    TRACKING_OPTIN,
    TRACKING_BCAST,
    TRACKING_ALL,
    TRACKING_OPTOUT
};

struct redis_settings {
    struct redis_url url;
    struct tls_context *tls; /* NULL if the URL asks for none */
    l1_login_fn login;
    void *login_context;
    struct prefixes prefixes;
    enum tracking_mode mode;
    bool redirects; /* reads have a connection of their own */
    bool fail_fast;
    bool trusts_last_primary;
    uint64_t timeout;
    uint64_t max_staleness;
    struct log *log;
    struct thread_hook thread_hook;
};

#endif
