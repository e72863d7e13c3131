/*
 * The setting of every case that talks to Redis. A suite is a file of CASE(name) { ... }, and
 * runner.c runs the cases in OPTIN and BCAST and on the topologies of settings.h.
 */
#ifndef SUPPORT_FIXTURE_H
#define SUPPORT_FIXTURE_H

#include "background.h"
#include "client.h"
#include "keys.h"
#include "log_recorder.h"
#include "mock.h"
#include "origin.h"
#include "outcome.h"
#include "proxy.h"
#include "settings.h"
#include "tls_front.h"

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    MAX_CACHES = 16,
    BRIEF_MS = 150, /* for limits that a case waits out */
    MINUTE_MS = 60 * 1000,
    HOUR_MS = 60 * MINUTE_MS
};

/* For one call that is to time out after BRIEF_MS. */
#define BRIEF_READ (&(l1_read_options){sizeof(l1_read_options), .timeout_us = BRIEF_MS * 1000})
#define BRIEF_WRITE (&(l1_write_options){sizeof(l1_write_options), .timeout_us = BRIEF_MS * 1000})

typedef struct fixture {
    redis_server server;    /* only ON_PLAIN */
    deployment *deployment; /* on every other setting */
    const char *url;        /* of either, with no proxy between */
    unsigned shard_count;
    redisContext *other; /* the other client */
    /*
     * For the next open. Timeout and staleness start out so long that they never explain a result,
     * and the flags hold the tracking mode.
     */
    l1_options options;
    log_recorder log;
    l1_cache *cache; /* the first that was opened */
    proxy *proxy;
    tls_front *tls_front; /* before the proxy */
    mock *mock;
    char proxy_url[URL_SIZE];
    const char *prefix;

    /* For the next source (see sources.h). Nothing is left to chance, and no timer is near. */
    l1_source_options source_options;
    origin origin;
    l1_source *source; /* the first that was opened */

    l1_cache *caches[MAX_CACHES];
    size_t cache_count;
    l1_source *sources[MAX_CACHES];
    size_t source_count;
} fixture;

typedef void (*case_fn)(fixture *t);
void register_case(const char *name, case_fn body, unsigned settings);

#define CASE(name) CASE_ON(EVERYWHERE, name)

/* For a case that makes sense only on some settings. */
#define CASE_ON(settings, name)                                                                    \
    static void name(fixture *t);                                                                  \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        register_case(#name, name, settings);                                                      \
    }                                                                                              \
    static void name(fixture *t)

/* For a case that neither the topology nor the tracking mode bears on. */
#define CASE_ONCE(name) CASE_ON(ON_PLAIN | IN_ONE_MODE, name)

/* At the top of a suite whose cases also run in the other tracking modes, and with REDIRECT. */
#define IN_EVERY_MODE const bool is_for_every_mode = true
extern const bool is_for_every_mode __attribute__((weak));

/* Beside a case's settings. */
enum {
    IN_ONE_MODE = 1 << SETTING_COUNT, /* it is slow, and the mode hardly matters */
    UNSAMPLED = IN_ONE_MODE << 1,     /* it runs in each of its suite's modes */
    NO_REDIRECT = IN_ONE_MODE << 2
};

fixture *fixture_create(uint32_t tracking_mode, unsigned setting);
void fixture_destroy(fixture *t);

bool is_bcast(const fixture *t);
bool is_redirected(const fixture *t);

/* These point options.url at a new mock, or at a new proxy in front of the mock or servers. */
void use_proxy(fixture *t);
void use_mock(fixture *t);

/* The proxy drops every connection, and turns new ones away. */
void cut_off(fixture *t);

/* Only keys that start with this enter the next cache's L1. The string must outlast the case. */
void use_prefix(fixture *t, const char *prefix);

/* The URL of the proxy, mock or servers with a login such as "app:secret", from formatted(). */
const char *login_url(const fixture *t, const char *login);

/* These four act on every server that holds keys. */
void kill_server(fixture *t);

/* Replaces the server with an empty one at the same address, and reconnects the other client. */
void restart_server(fixture *t);

/* A paused server keeps its sockets open, and neither reads nor answers. */
void pause_server(fixture *t);
void resume_server(fixture *t);

/* Opens a cache with t->options. The fixture closes it. */
l1_status try_open(fixture *t);
l1_cache *open_cache(fixture *t);
void open_through_proxy(fixture *t);

/* Opens a cache whose timeout is BRIEF_MS, however long connecting takes. */
void open_impatient_cache(fixture *t);

/* Sources go first. */
void close_caches(fixture *t);
void close_all_but_server(fixture *t);

/* The other client sets the key, or deletes it for ABSENT, and t->cache reads it into L1. */
void put_in_l1(fixture *t, const char *key, const char *value);

/* Waits until t->cache has reconnected `count` times in all, and is answered again. */
void await_reconnects(fixture *t, uint64_t count);

/* ---- What Redis holds ---- */

#define assert_stored(t, key, expected)                                                            \
    assert_string_equal(client_text((t)->other, "GET %s", key), expected)
#define await_stored(t, key, expected)                                                             \
    WAIT_UNTIL(strcmp(client_text((t)->other, "GET %s", key), expected) == 0)
#define NOTHING "(nil)"

/* The key's TTL was `ttl_ms` a moment ago. */
void assert_ttl(fixture *t, l1_bytes key, uint64_t ttl_ms);

#endif
