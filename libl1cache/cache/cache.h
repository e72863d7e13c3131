/* The cache handle: a store, the servers behind it, and the fills in flight between the two. */
#ifndef L1_CACHE_CACHE_H
#define L1_CACHE_CACHE_H

#include "base/fork.h"
#include "redis/topology.h"
#include "store/store.h"

struct fill;
struct holding;
struct inquiry;
struct listener;
struct watch;

#define FEW_WATCH_LISTS 64

/* Lists by hash. A batch that loads without Redis watches each of its keys, so they can grow. */
struct watches {
    size_t count;
    unsigned doublings;
    struct watch **many; /* NULL while `few` will do */
    struct watch *few[FEW_WATCH_LISTS];
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps hits off busy lines. */
struct l1_cache {
    struct store store;
    struct redis_settings settings;
    uint64_t max_age, stale_if_down;
    bool keeps_own_writes;
    char *name;
    struct node_listener node_listener;
    struct topology *topology;
    struct heirloom heirloom;
    l1_log_fn log;
    void *log_context;
    l1_listen_fn listen;
    void *listen_context;
    struct listener *listener;

    /* Guards changes to the store and what follows. A hit never takes it, and it is held last. */
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct fill *fills;        /* by key: those that may still be joined and stored */
    struct inquiry *inquiries; /* likewise, by result key */
    struct watches watches;
    struct holding *holdings; /* those with absences that l1_sync must end */
    struct holding *unowned;  /* for private entries of slots without an owner */
    l1_source *sources;       /* those that are open */
    uint64_t random;
    l1_stats stats;                                 /* those that the cache itself counts */
    size_t unawaited;                               /* fills in flight that nobody asked to see */
    uint64_t refill_interval, refills_booked_until; /* the first is 0 if there are no refills */
    uint64_t next_warning_at;

    _Alignas(CACHE_LINE) _Atomic uint64_t stale_serves;
};

#endif
