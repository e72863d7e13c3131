/* The cache handle: a store, the servers behind it, and the fills in flight between the two. */
#ifndef L1_CACHE_CACHE_H
#define L1_CACHE_CACHE_H

#include "base/fork.h"
#include "redis/topology.h"
#include "store/store.h"

struct fill;
struct holding;
struct watch;

#define WATCH_LISTS 64

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps hits off busy lines. */
struct l1_cache {
    struct store store;
    struct redis_settings settings;
    uint64_t max_age;
    struct node_listener listener;
    struct topology *topology;
    struct heirloom heirloom;
    l1_log_fn log;
    void *log_context;

    /* Guards changes to the store and what follows. A hit never takes it, and it is held last. */
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct fill *fills;                 /* by key: those that may still be joined and stored */
    struct watch *watches[WATCH_LISTS]; /* by hash */
    struct holding *holdings;           /* those with absences that l1_sync must end */
    struct holding *unowned;            /* for private entries of slots without an owner */
    uint64_t random;
    uint64_t invalidations, fetches, flushes, reconnects;
    uint64_t next_warning_at;
};

#endif
