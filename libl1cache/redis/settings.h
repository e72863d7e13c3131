/* What every connection of one cache has in common. It does not change while they are open. */
#ifndef L1_REDIS_SETTINGS_H
#define L1_REDIS_SETTINGS_H

#include "base/log.h"
#include "redis/prefixes.h"
#include "redis/tls.h"

struct redis_settings {
    struct redis_url url;
    struct tls_context *tls; /* NULL if the URL asks for none */
    l1_login_fn login;
    void *login_context;
    struct prefixes prefixes;
    bool broadcast;
    bool fail_fast;
    bool trusts_last_primary;
    uint64_t timeout;
    uint64_t max_staleness;
    struct log *log;
    struct thread_hook thread_hook;
};

#endif
